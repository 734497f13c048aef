"""The predictor that every model has to beat."""

from functools import cached_property
from pathlib import Path
from typing import Self

import scipy
import torch
from torch import Tensor

from ..data.dataset import Dataset
from ..data.samples import Samples
from ..data.scaling import fit_scalers
from ..support.tensor_files import read_tensors, write_tensors


class TrainingMean:
    """The mean target at each point of a shared mesh; without one, a single mean for all points."""

    def __init__(self, pos: Tensor, values: Tensor) -> None:
        self.pos, self.values = pos, values

    @cached_property
    def _tree(self) -> scipy.spatial.KDTree:
        return scipy.spatial.KDTree(self.pos.numpy())

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        pos, total = train[[0]].output_pos, torch.zeros((), dtype=torch.float64)
        for batch in train.batches():
            if batch.real("y") is not None or not torch.equal(batch.output_pos, pos):
                overall = fit_scalers(train.batches())["y"].shift
                return cls(torch.zeros(1, pos.shape[-1]), overall[None])
            total = total + batch.y.nansum(0, dtype=torch.float64)
        return cls(pos[0], total / len(train))

    def predict(self, samples: Samples) -> Tensor:
        """The mean at the nearest training point, so that other meshes have one too."""
        if torch.equal(samples.output_pos, self.pos[None].to(samples.output_pos)):
            return self.values.expand(len(samples), -1, -1)
        _, nearest = self._tree.query(samples.output_pos.nan_to_num(0, 0, 0).numpy())
        return self.values[nearest].expand(len(samples), -1, -1)

    def save(self, path: Path) -> None:
        write_tensors(path, {"pos": self.pos, "values": self.values})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_tensors(path)[0])
