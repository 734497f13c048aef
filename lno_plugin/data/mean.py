"""The predictor that every model has to beat."""

from typing import NamedTuple, Self

import torch
from scipy.spatial import KDTree
from torch import Tensor

from .samples import Samples


class TrainingMean(NamedTuple):
    """The mean target at each point of a shared mesh; without one, a single mean for all points."""

    pos: Tensor
    values: Tensor

    @classmethod
    def fit(cls, train: Samples) -> Self:
        pos = train.output_pos
        if len(pos) == 1 and train.real("y") is None:
            return cls(pos[0].contiguous(), train.y.mean(0, dtype=torch.float64))
        mean = train.values("y").mean(0, keepdim=True, dtype=torch.float64)
        return cls(torch.zeros(1, pos.shape[-1]), mean)

    def predict(self, samples: Samples) -> Tensor:
        """The mean at the nearest training point, so that other meshes have one too."""
        _, nearest = KDTree(self.pos.numpy()).query(samples.output_pos.nan_to_num(0, 0, 0).numpy())
        return self.values[nearest].expand(len(samples), -1, -1)
