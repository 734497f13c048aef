"""Predictors without a neural network, which a trained model has to beat."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.interpolate import RBFInterpolator, griddata
from scipy.spatial import KDTree, QhullError
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..baselines.inputs import UnsuitableError
from ..data import Dataset, Samples
from ..tasks import Predictor, Sensors, Task

MAX_VALUES = 2**27  # of the training samples that are held; later ones are left out
MAX_RANK = 512
_RIDGES = [10.0**power for power in range(-6, 2)]
_CASES_FOR_RIDGE = 24


def classical_predictors(task: Task, train: Dataset, val: Dataset) -> dict[str, Predictor]:
    """Those of the task's that suit the data."""

    @cache
    def snapshots() -> Snapshots:
        return Snapshots.of(task.examples(train))

    def between_sensors() -> Predictor:
        if not Sensors.of(task).observes_what_it_recovers(train.item(0)):
            raise UnsuitableError("it needs readings of all that is asked for")
        return interpolate

    makers: dict[str, Callable[[], Predictor]] = {
        "nearest_neighbour": lambda: NearestNeighbour(snapshots()),
        "pod_interpolation": lambda: PODInterpolation(snapshots()),
        "gappy_pod": lambda: GappyPOD(snapshots()).tuned_on(task.cases(val)),
        "interpolation": between_sensors,
    }
    predictors = {}
    for name in task.classical:
        with suppress(UnsuitableError):
            predictors[name] = makers[name]()
    return predictors


class Snapshots(NamedTuple):
    """Training examples on one mesh, stacked."""

    pos: Tensor
    query: Tensor
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, examples: Dataset) -> "Snapshots":
        first = examples[[0]]
        names = sorted(first.tensors.keys() & {"x", "params", "y"})
        count = MAX_VALUES // sum(first.tensors[name].numel() for name in names)
        snapshots = cls(first.tensors["pos"], first.output_pos, {})
        batches = list(examples.subset(range(min(len(examples), max(count, 2)))).batches())
        for batch in batches:
            snapshots.check(batch)
        return snapshots._replace(
            tensors={
                name: torch.cat([b.tensors[name] for b in batches]).nan_to_num() for name in names
            }
        )

    def check(self, batch: Samples) -> None:
        pairs = (self.pos, batch.tensors["pos"]), (self.query, batch.output_pos)
        if batch.tensors.keys() & {"mask", "query_mask"} or not all(
            own.shape[1:] == other.shape[1:] and (own == other).all() for own, other in pairs
        ):
            raise UnsuitableError("it needs all samples on one mesh")

    def features(self, tensors: dict[str, Tensor]) -> Tensor:
        """Inputs and parameters as rows, in which every channel counts the same."""
        parts = []
        for name in sorted(self.tensors.keys() - {"y"}):
            known = self.tensors[name]
            spread, mean = torch.std_mean(known.flatten(0, -2), dim=0, correction=0)
            scaled = (tensors[name] - mean) / spread.where(spread > 0, torch.inf)
            parts.append(scaled.flatten(1).float() / known.shape[1:-1].numel() ** 0.5)
        if not parts:
            raise UnsuitableError("it needs inputs or parameters")
        return torch.cat(parts, dim=1)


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
        scores, self.modes = _pod((y - self.mean).flatten(1))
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


class GappyPOD:
    """Fits the POD modes of the observed fields to the readings, and maps their coefficients to
    the unknowns linearly. A ridge holds each mode to its variance in the training data."""

    def __init__(self, snapshots: Snapshots) -> None:
        x, y = (snapshots.tensors[name] for name in "xy")
        spread = x.flatten(0, 1).std(0)
        self.x_mean, self.y_mean, self.spread = x.mean(0), y.mean(0), spread.where(spread > 0, 1)
        scores, modes = _pod(((x - self.x_mean) / self.spread).flatten(1).float())
        self.x_modes = modes.view(-1, *x.shape[1:]).double()
        y_modes = scores.T @ (y - self.y_mean).flatten(1).float() / len(y)
        self.y_modes = y_modes.view(-1, *y.shape[1:]).double()
        self.sites, self.answers = KDTree(snapshots.pos[0]), KDTree(snapshots.query[0])
        self.ridge = _RIDGES[0]

    def tuned_on(self, cases: Dataset) -> "GappyPOD":
        errors = torch.zeros(len(_RIDGES))
        for case in cases.subset(range(min(len(cases), _CASES_FOR_RIDGE))):
            errors += (self._solve(case, _RIDGES) - case.y).abs().mean((1, 2))
        self.ridge = _RIDGES[errors.argmin()]
        return self

    def __call__(self, batch: Samples) -> Tensor:
        answers = [self._solve(batch[[i]], [self.ridge])[0] for i in range(len(batch))]
        return pad_sequence(answers, batch_first=True)

    def _solve(self, case: Samples, ridges: list[float]) -> Tensor:
        """(ridges, queries, channels)."""
        sites = self.sites.query(case.values("pos"))[1]
        seen = self.x_modes[:, sites].flatten(1)
        readings = ((case.values("x") - self.x_mean[sites]) / self.spread).flatten().double()
        gram, identity = seen @ seen.T, torch.eye(len(seen))
        scores = [torch.linalg.solve(gram + ridge * identity, seen @ readings) for ridge in ridges]
        fields = self.y_mean + torch.tensordot(torch.stack(scores), self.y_modes, 1)
        return fields[:, self.answers.query(case.output_pos[0])[1]]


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


def _pod(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Scores of unit variance and modes, whose product is close to the centred `rows`."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        left, sizes, right = torch.svd_lowrank(rows, min(MAX_RANK, *rows.shape))
    return left * len(rows) ** 0.5, sizes[:, None] * right.T / len(rows) ** 0.5
