"""The best linear estimate from sensors' readings, known as gappy POD.

A sample is the training mean plus modes times scores, and the scores are a standard Gaussian.
Readings of it, with noise of variance λ, leave a Gaussian too. Its mean is the estimate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import thinned
from ..shapes.stencils import Mesh, Ruler, Stencil
from ..support.tensor_files import read_tensors, write_tensors
from ..tasks import Sensors
from ..tasks.layouts import by_layout, for_each_layout
from ..tasks.windows import last_frames
from .snapshots import Snapshots, pod

Loss = Callable[[Tensor, Samples], Tensor]  # from answers to each sample's error

# Variances of the noise, where a field's is 1.
RIDGES = torch.logspace(-10, 1, 23, dtype=torch.float64)
# Chance moves twice a log-likelihood by less than this, and a threefold variance by 1 a reading.
_CHANCE = 10
_RESOLVED = 1e-14  # of the largest eigenvalue
_ROUNDED = 1e-4  # of a variance, which float32 modes leave over even where they explain it all


class Fit(NamedTuple):
    """Readings of one layout, in the directions along which they vary independently."""

    variances: Tensor  # (directions,) in the training data, without noise
    directions: Tensor  # (scores, directions): the scores' covariance with each
    effects: Tensor  # (directions, modes): likewise for the modes of the answer
    readings: Tensor  # (samples, directions)
    misfit: Tensor  # (samples,): the square of what lies outside all directions
    size: int  # the number of the values that a sample has read

    def noise(self, ridge: float) -> Tensor:
        """Each sample's λ: the ridge, unless its readings show clearly that they are noisier."""
        return self.noises([ridge])[0]

    def noises(self, ridges: Sequence[float]) -> Tensor:
        """Likewise for several ridges, (ridges, samples)."""
        assumed = RIDGES.new_tensor(ridges)
        is_noisier = assumed[:, None, None] < RIDGES
        least, index = self._surprise(RIDGES).where(is_noisier, torch.inf).min(-1)
        is_clear = least + self.size + _CHANCE < self._surprise(assumed).T
        return RIDGES[index].where(is_clear, assumed[:, None])

    def gains(self, ridges: Sequence[float]) -> Tensor:
        """(ridges, samples, directions)."""
        return 1 / (self.variances + self.noises(ridges)[..., None])

    def _surprise(self, noises: Tensor) -> Tensor:
        """(samples, noises): minus twice the readings' log-likelihood, up to a constant."""
        total = self.variances[:, None] + noises
        inside = total.log().sum(0) + self.readings.square() @ (1 / total)
        return inside + (self.size - len(total)) * noises.log() + self.misfit[:, None] / noises


def absolute_error(answer: Tensor, batch: Samples) -> Tensor:
    return (answer - batch.y).abs().mean((1, 2))


def losses_of(answers: Tensor, batch: Samples, loss: Loss) -> Tensor:
    """(choices, samples), of several answers for samples that share their queries, in one call."""
    repeated = batch.updated(x=None, y=batch.y.repeat(len(answers), 1, 1))
    return loss(answers.flatten(0, 1), repeated).view(len(answers), -1)


@dataclass(frozen=True)
class GappyPOD:
    """The POD modes of the observed fields at the `sites`, each with its part of the answer.

    The modes of a window are those of single frames. Its scores then stand for the training
    windows, so that no mode has to be stored again for each lag.
    """

    ruler: Ruler
    sites: Tensor  # (1, N, d)
    x_mean: Tensor  # (1, N, channels)
    x_modes: Tensor  # (modes, N, channels), in deviations
    deviation: Tensor  # (channels,)
    nodes: Tensor  # (1, Q, d)
    y_mean: Tensor
    y_modes: Tensor
    y_rest: Tensor  # the variance that the modes leave out
    frames: Tensor | None = None  # (frames, modes): each training frame's scores
    windows: Tensor | None = None  # (windows, length): their frames
    ridge: float = RIDGES[0].item()

    @classmethod
    def of(cls, task: Sensors, train: Dataset, periods: Sequence[float | None] = ()) -> Self:
        of_single_frames = replace(task, window=1) if task.window else task
        snapshots = Snapshots.of(of_single_frames.examples(train))
        x, y = (snapshots.tensors[name] for name in "xy")
        deviation = x.flatten(0, 1).std(0, correction=0)
        deviation = deviation.where(deviation > 0, 1)
        x_mean, y_mean = x.mean(0, keepdim=True), y.mean(0, keepdim=True)
        scores, x_modes = pod(((x - x_mean) / deviation).flatten(1).float())
        y_modes = (scores.T @ (y - y_mean).flatten(1).float() / len(y)).view(-1, *y.shape[1:])
        variance = y.var(0, correction=0, keepdim=True)
        rest = variance - y_modes.square().sum(0)
        linear = cls(
            Ruler.of(snapshots.pos, bool(task.times), periods),
            sites=snapshots.pos,
            x_mean=x_mean,
            x_modes=x_modes.view(-1, *x.shape[1:]),
            deviation=deviation,
            nodes=snapshots.query,
            y_mean=y_mean,
            y_modes=y_modes,
            y_rest=rest.where(rest > _ROUNDED * variance, 0),
        )
        if (length := task.window_length) == 1:
            return linear
        numbers = {frame: number for number, frame in enumerate(last_frames(train, 1)[: len(x)])}
        ends = [numbers[end] for end in last_frames(train, length) if end in numbers]
        windows = torch.tensor(ends)[:, None] + torch.arange(1 - length, 1)
        return replace(linear, frames=scores, windows=windows)

    def in_the_region(self) -> Self:
        """For the observed fields themselves."""
        modes, rest = self.x_modes * self.deviation.float(), torch.zeros_like(self.x_mean)
        return replace(self, nodes=self.sites, y_mean=self.x_mean, y_modes=modes, y_rest=rest)

    def save(self, path: Path) -> None:
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        write_tensors(path, {name: t for name, t in parts.items() if isinstance(t, Tensor)})

    @classmethod
    def load(cls, path: Path, ruler: Ruler) -> Self:
        tensors: dict[str, Any] = read_tensors(path)[0]
        return cls(ruler, **tensors)

    @cached_property
    def _meshes(self) -> tuple[Mesh, Mesh]:
        return Mesh(self.sites, self.ruler), Mesh(self.nodes, self.ruler)

    def __call__(self, batch: Samples) -> Tensor:
        return for_each_layout(lambda part: self.mean(self.fit(part), part, self.ridge), batch)

    def tuned_on(self, cases: Dataset, loss: Loss = absolute_error) -> Self:
        """With the ridge that does best on some of these cases."""
        parts = [part for batch in few_cases(cases).batches() for part in by_layout(batch)]
        return replace(self, ridge=self.best_ridge([*map(self.fit, parts)], parts, loss))

    def best_ridge(self, fits: Sequence[Fit], parts: Sequence[Samples], loss: Loss) -> float:
        losses = torch.zeros_like(RIDGES)
        for fit, part in zip(fits, parts, strict=True):
            losses += losses_of(self.means(fit, part, RIDGES.tolist()), part, loss).sum(1)
        return RIDGES[losses.argmin()].item()

    def seen(self, modes: Tensor) -> Tensor:
        """What each score adds to the readings, from the modes (modes, sensors, channels) there."""
        if self.frames is None or self.windows is None:
            return modes.double()
        frames = torch.tensordot(self.frames.double(), modes.double(), 1)
        return frames[self.windows].transpose(1, 2).flatten(2) / len(self.windows) ** 0.5

    def on_the_modes(self, scores: Tensor) -> Tensor:
        """From (rows, scores) to (rows, modes), for the answer."""
        return scores if self._last is None else scores @ self._last

    @cached_property
    def _last(self) -> Tensor | None:
        """(windows, modes): what each window's score adds to the modes of the answer."""
        if self.frames is None or self.windows is None:
            return None
        return self.frames[self.windows[:, -1]].double() / len(self.windows) ** 0.5

    def fit(self, batch: Samples) -> Fit:
        """For samples that share their sensors."""
        seen, readings = self._observed(batch)
        n_scores, size = seen.shape
        if size <= n_scores:  # the smaller of the two covariances is decomposed
            variances, vectors = torch.linalg.eigh(seen.T @ seen)
            variances = variances.clamp_min(0)
            directions, along = seen @ vectors, readings @ vectors
        else:
            variances, vectors = torch.linalg.eigh(seen @ seen.T)
            is_resolved = variances > _RESOLVED * variances[-1:]
            variances, vectors = variances[is_resolved], vectors[:, is_resolved]
            directions = vectors * variances.sqrt()
            along = readings @ seen.T @ vectors / variances.sqrt()
        misfit = (readings.square().sum(1) - along.square().sum(1)).clamp_min(0)
        return Fit(variances, directions, self.on_the_modes(directions.T), along, misfit, size)

    def _observed(self, batch: Samples) -> tuple[Tensor, Tensor]:
        """`seen` (scores, values) at the sensors, and the readings (samples, values) likewise."""
        at_sensors = self._meshes[0].stencil(batch.tensors["pos"])
        frames = batch.tensors["x"].unflatten(-1, (-1, len(self.deviation)))
        readings = (frames - at_sensors.read(self.x_mean)[:, :, None]) / self.deviation
        return self.seen(at_sensors.read(self.x_modes)).flatten(1), readings.flatten(1)

    def misses(self, fit: Fit, batch: Samples, ridge: float) -> Tensor:
        """How far the estimate is from each sensor's readings, (samples, sensors)."""
        seen, readings = self._observed(batch)
        missed = readings - (fit.readings * fit.gains([ridge])[0]) @ fit.directions.T @ seen
        return missed.view(batch.tensors["x"].shape).norm(dim=-1)

    def mean(self, fit: Fit, batch: Samples, ridge: float) -> Tensor:
        return self.means(fit, batch, [ridge])[0]

    def means(self, fit: Fit, batch: Samples, ridges: Sequence[float]) -> Tensor:
        """The estimates (ridges, samples, queries, channels)."""
        at_queries, modes = self._at_queries(batch)
        weights = (fit.readings * fit.gains(ridges)).flatten(0, 1)
        factors = weights, fit.effects, modes.flatten(1)
        changes = torch.linalg.multi_dot([f.float() for f in factors]).unflatten(1, modes.shape[1:])
        return (at_queries.read(self.y_mean) + at_queries(changes)).unflatten(0, (len(ridges), -1))

    def variance(self, fit: Fit, batch: Samples, ridge: float) -> Tensor:
        """Of the estimate's error, if the samples were Gaussian."""
        at_queries, modes = self._at_queries(batch)
        along = torch.tensordot(fit.effects, modes.double(), 1)
        explained = torch.tensordot(fit.gains([ridge])[0], along.square(), 1)
        return (at_queries.read(self._prior) - at_queries(explained)).clamp_min(0)

    @cached_property
    def _prior(self) -> Tensor:
        """The variance before any reading."""
        modes = self.y_modes.double()
        if self._last is None:
            return modes.square().sum(0) + self.y_rest
        return (torch.tensordot(self._last.T @ self._last, modes, 1) * modes).sum(0) + self.y_rest

    def _at_queries(self, batch: Samples) -> tuple[Stencil, Tensor]:
        stencil = self._meshes[1].stencil(batch.output_pos)
        if len(stencil.points) == self.nodes.shape[1]:
            return stencil, self.y_modes
        return stencil, self.y_modes.index_select(1, stencil.points)


def few_cases(cases: Dataset, count: int = 64, queries: int = 512) -> Dataset:
    """Enough to choose a setting by: evenly spaced among them, and with some of their queries."""
    some = cases.subset(np.linspace(0, len(cases) - 1, min(count, len(cases)), dtype=int).tolist())
    return some.map(lambda case: thinned(case, queries, np.random.default_rng(0)))
