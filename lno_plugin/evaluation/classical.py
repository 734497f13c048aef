"""Predictors without a neural network, which a trained model has to beat."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
import torch
from scipy.interpolate import RBFInterpolator, griddata
from scipy.spatial import QhullError
from torch import Tensor

from ..baselines.inputs import UnsuitableError
from ..data import Dataset, Samples
from ..tasks import Predictor, Sensors, Task
from .linear import GappyPOD
from .snapshots import Snapshots, pod


def classical_predictors(task: Task, train: Dataset, val: Dataset) -> dict[str, Predictor]:
    """Those of the task's that suit the data."""

    @cache
    def snapshots() -> Snapshots:
        return Snapshots.of(task.examples(train))

    def between_sensors() -> Predictor:
        if not Sensors.of(task).observes_what_it_recovers(train.item(0).fields):
            raise UnsuitableError("it needs readings of all that is asked for")
        return interpolate

    makers: dict[str, Callable[[], Predictor]] = {
        "nearest_neighbour": lambda: NearestNeighbour(snapshots()),
        "pod_interpolation": lambda: PODInterpolation(snapshots()),
        "gappy_pod": lambda: GappyPOD.of(Sensors.of(task), train).tuned_on(task.cases(val)),
        "interpolation": between_sensors,
    }
    predictors = {}
    for name in task.classical:
        with suppress(UnsuitableError):
            predictors[name] = makers[name]()
    return predictors


class NearestNeighbour:
    """The targets of the training sample whose inputs are most alike."""

    def __init__(self, snapshots: Snapshots) -> None:
        self.snapshots, self.known = snapshots, snapshots.features(snapshots.tensors)

    def __call__(self, batch: Samples) -> Tensor:
        self.snapshots.check(batch)
        distances = torch.cdist(self.snapshots.features(batch.tensors), self.known)
        return self.snapshots.tensors["y"][distances.argmin(1)]


class PODInterpolation:
    """For parametric data: thin-plate splines through the targets' POD coefficients."""

    def __init__(self, snapshots: Snapshots) -> None:
        if snapshots.tensors.keys() != {"params", "y"}:
            raise UnsuitableError("it needs parameters and no other inputs")
        self.snapshots, y = snapshots, snapshots.tensors["y"].double()
        self.mean = y.mean(0)
        scores, self.modes = pod((y - self.mean).flatten(1))
        known = snapshots.features(snapshots.tensors)
        self.varying = known.std(0) > 0
        try:
            self.spline = RBFInterpolator(known[:, self.varying], scores, smoothing=1e-9)
        except (ValueError, np.linalg.LinAlgError) as error:
            raise UnsuitableError(f"the parameters are too few or collinear: {error}") from error

    def __call__(self, batch: Samples) -> Tensor:
        self.snapshots.check(batch)
        scores = self.spline(self.snapshots.features(batch.tensors)[:, self.varying])
        return self.mean + (torch.from_numpy(scores) @ self.modes).view(-1, *self.mean.shape)


def interpolate(batch: Samples) -> Tensor:
    """Linearly between the sensors, and the nearest reading beyond them."""
    answers = []
    for case in (batch[[i]] for i in range(len(batch))):
        varying = case.output_pos[0].std(0) > 0
        known = case.values("pos")[:, varying].numpy(), case.values("x").numpy()
        query = case.output_pos[0][:, varying].numpy()
        values = griddata(*known, query, "nearest", rescale=True)
        with suppress(QhullError):  # too few sensors, or all in a line
            linear = griddata(*known, query, "linear", rescale=True)
            values = np.where(np.isnan(linear), values, linear)
        answers.append(torch.from_numpy(values).reshape(len(query), -1))
    return torch.stack(answers)
