"""Chooses an ensemble's weights, blends and intervals on validation samples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import numpy as np
import scipy
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..evaluation.linear import GappyPOD, Loss, few_cases, losses_of
from ..shapes.stencils import Mesh, Ruler
from ..surrogate import Surrogate
from ..tasks import Predictor, Sensors
from ..tasks.layouts import by_layout
from ..training.losses import LOSSES
from ..training.ranks import Ranks
from ..training.validation import is_clearly_lower
from .blend import Blend, Level, residuals
from .ensemble import Ensemble
from .intervals import Calibration, sensor_counts
from .kriging import Neighbours

LEVELS = 5
_TUNED_CASES, _CALIBRATED_CASES, _CALIBRATED_QUERIES = 64, 256, 2048
_LENGTHS = [2.0**-power for power in range(2, 9)]  # as shares of the region's size
_NUGGETS = (0.03, 0.003, 0.3, 3.0)
_SHARES = np.linspace(0, 1, 21).tolist()


def tune(
    ensemble: Ensemble, linear: GappyPOD | None, val: Dataset, coverage: float, order: int
) -> None:
    """Errors count in the relative L1 or L2 norm, by their `order`."""
    task = Sensors.of(ensemble.first.task)
    if chain := ensemble.chain:
        in_region = linear.in_the_region() if linear else None
        chain.blend = _blend(chain.completer, chain.fill, in_region, val, order, corrects=True)
    if len(ensemble.members) > 1:
        cases = few_cases(task.cases(val), _CALIBRATED_CASES)
        errors = [_scaled_errors(ensemble, batch) for batch in cases.batches()]
        weights = best_weights(torch.cat(errors, dim=1), order)
        ensemble.weights = dict(zip(ensemble.members, weights, strict=True))
    # A chain's completer answers round the sensors, and has been corrected already.
    corrects = not chain and _answers_at_its_sensors(task, val)
    ensemble.blend = _blend(ensemble.first, ensemble.networks, linear, val, order, corrects)
    if not any(level.share for blend in ensemble.blends.values() for level in blend.levels):
        ensemble.set_linear(None)
    if len(ensemble.members) > 1:
        levels = [task.with_pattern(pattern) for pattern in task.levels(LEVELS)]
        ensemble.coverage = coverage
        ensemble.calibrations = [_calibration(ensemble, own, val) for own in levels]


def relative_loss(surrogate: Surrogate, order: int) -> Loss:
    criterion = LOSSES[f"l{order}"](surrogate)
    return lambda answer, batch: criterion(answer, batch, Ranks())


def tuning_cases(task: Sensors, val: Dataset) -> Dataset:
    return few_cases(_redrawn(task, val, _TUNED_CASES), _TUNED_CASES)


def best_weights(errors: Tensor, order: int) -> list[float]:
    """The shares, summing to 1, in which the members' errors (members, entries) cancel best."""
    count, e = len(errors), errors.double().numpy()
    even = np.full(count, 1 / count)
    size = np.linalg.norm(even @ e, order) or 1
    best = scipy.optimize.minimize(
        lambda weights: np.linalg.norm(weights @ e, order) / size,
        even,
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    )
    return best.x.round(6).tolist()


def _scaled_errors(ensemble: Ensemble, cases: Samples) -> Tensor:
    """(members, entries), in deviations of the training data."""
    answers = [predict(cases) for predict in ensemble.members.values()]
    errors = torch.stack([cases.updated(y=answer - cases.y).values("y") for answer in answers])
    return (errors / ensemble.first.scalers["y"].scale.cpu()).flatten(1)


def _redrawn(task: Sensors, val: Dataset, count: int) -> Dataset:
    """The cases; if they are few, again and again with other sensors, up to so many in all."""
    size = len(task.cases(val))
    seeds = range(task.seed, task.seed + max(count // size, 1))
    rounds = [replace(task, seed=seed).cases(val) for seed in seeds]
    return Dataset(size * len(rounds), lambda i: rounds[i // size].item(i % size))


def _answers_at_its_sensors(task: Sensors, val: Dataset) -> bool:
    region, answered = task.boxes
    return answered in ((), region) and task.observes_what_it_recovers(val.item(0).fields)


def _blend(
    surrogate: Surrogate,
    network: Predictor,
    linear: GappyPOD | None,
    val: Dataset,
    order: int,
    corrects: bool,
) -> Blend:
    """For a network with the task of the `surrogate`; if it `corrects`, at the sensors too."""
    task, loss = Sensors.of(surrogate.task), relative_loss(surrogate, order)
    sites = task.examples(val).item(0).tensors["pos"]
    ruler = Ruler.of(sites, bool(task.times), surrogate.description.periods)
    levels = []
    for pattern in task.levels(LEVELS):
        own = task.with_pattern(pattern)
        trial = _Trial(network, tuning_cases(own, val), len(own.cases(val)), loss)
        if corrects:
            trial.correct(Mesh(sites, ruler))
        if linear:
            trial.blend(linear)
        levels.append(trial.level)
    return Blend(linear.ruler if linear else ruler, levels, linear)


class _Trial:
    """The best answers so far for the cases of one level, and the settings that gave them."""

    def __init__(self, network: Predictor, cases: Dataset, samples: int, loss: Loss) -> None:
        self.network, self.batches, self.loss = network, [*cases.batches()], loss
        self.samples = min(samples, len(cases))
        self.parts = [part for batch in self.batches for part in by_layout(batch)]
        self.answers = self._by_part("y", network)
        self.level = Level(geometric_mean(case.tensors["pos"].shape[1] for case in cases))

    def correct(self, sites: Mesh) -> None:
        missed = self._by_part("x", partial(residuals, self.network))
        near = [Neighbours(Mesh(p.tensors["pos"], sites.ruler), p.output_pos) for p in self.parts]

        def corrected(length: float, nugget: float) -> list[Tensor]:
            each = zip(self.answers, near, missed, strict=True)
            return [answer + own.krige(r, length, nugget) for answer, own, r in each]

        lengths = [share * (sites.size or 1) for share in _LENGTHS]
        length = self._best(lengths, lambda length: corrected(length, _NUGGETS[0]))
        nugget = self._best(_NUGGETS, lambda nugget: corrected(length, nugget))
        self.level = self.level._replace(length=length)
        if self._is_clearly_better(answers := corrected(length, nugget), self.answers):
            self.answers, self.level = answers, self.level._replace(nugget=nugget)

    def blend(self, linear: GappyPOD) -> None:
        """The linear estimate answers alone, unless the networks clearly improve on it."""
        fits = [linear.fit(part) for part in self.parts]
        ridge = linear.best_ridge(fits, self.parts, self.loss)
        own = [linear.mean(fit, part, ridge) for fit, part in zip(fits, self.parts, strict=True)]

        def blended(share: float) -> list[Tensor]:
            return [a + share * (b - a) for a, b in zip(self.answers, own, strict=True)]

        share = self._best(_SHARES, blended)
        self.level = self.level._replace(
            ridge=ridge,
            noise=max(fit.noise(ridge).max().item() for fit in fits),
            share=share if self._is_clearly_better(blended(share), own) else 1.0,
        )

    def _by_part(self, name: str, work: Predictor) -> list[Tensor]:
        """What `work` gives in place of the named tensor. Whole batches are quicker to work on."""
        done = (batch.updated(**{name: work(batch)}) for batch in self.batches)
        return [part.tensors[name] for batch in done for part in by_layout(batch)]

    def _losses(self, choices: list[list[Tensor]]) -> Tensor:
        """(choices, validation samples), as draws of the sensors are no independent evidence."""
        by_part = zip(self.parts, *choices, strict=True)
        losses = [losses_of(torch.stack(answers), part, self.loss) for part, *answers in by_part]
        return torch.cat(losses, dim=1).view(len(choices), -1, self.samples).mean(1)

    def _best(self, values: Sequence[float], answers: Callable[[float], list[Tensor]]) -> float:
        return values[int(self._losses([*map(answers, values)]).mean(1).argmin())]

    def _is_clearly_better(self, answers: list[Tensor], others: list[Tensor]) -> bool:
        losses, other_losses = self._losses([answers, others])
        if len(losses) == 1:
            return bool(losses < other_losses)
        return is_clearly_lower(losses.tolist(), other_losses.tolist())


def _calibration(ensemble: Ensemble, task: Sensors, val: Dataset) -> Calibration:
    counts, misses, spreads = [], [], []
    cases = few_cases(_redrawn(task, val, _TUNED_CASES), _CALIBRATED_CASES, _CALIBRATED_QUERIES)
    for batch in cases.batches():
        estimate = ensemble.estimate(batch)
        counts += sensor_counts(batch)
        misses.append(batch.updated(y=estimate.centre - batch.y).values("y"))
        spreads.append(batch.updated(y=estimate.spread).values("y"))
    return Calibration.fit(
        geometric_mean(counts), torch.cat(misses), torch.cat(spreads), ensemble.coverage
    )
