"""The best designs by a run's quantities, among those that it is familiar with."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..support.plain import is_number
from ..support.progress import progress
from .assessment import Assessor
from .search import TOLERANCE, Found, Outcome, descend, distinct, spread_points

_TRIALS_PER_START = 8


class Design(NamedTuple):
    """A case for the model, and the numbers that came with it, such as its area."""

    sample: Samples
    own: dict[str, Tensor]


@dataclass(frozen=True)
class Goal:
    """`signs` has 1 for the quantity to minimise or -1 to maximise, or else `targets` has values
    to match. `limits` has each constraint's low and high end."""

    signs: dict[str, int]
    targets: dict[str, float]
    limits: dict[str, tuple[float, float]]
    novelty: float | None

    @classmethod
    def of(cls, minimise: Any, maximise: Any, match: Any, constraints: Any, novelty: Any) -> Self:
        if sum(map(bool, (minimise, maximise, match))) != 1:
            raise ValueError("expected one of minimise=NAME, maximise=NAME and match={NAME:VALUE}")
        if novelty is not None and not (is_number(novelty) and novelty > 0):
            raise ValueError(f"novelty: expected a positive number or null, got {novelty!r}")
        if match and not (isinstance(match, Mapping) and all(map(is_number, match.values()))):
            raise ValueError(f"match: expected {{NAME:VALUE}}, got {match!r}")
        if not isinstance(constraints, Mapping):
            raise ValueError(f"constraints: expected {{NAME:[LOW,HIGH]}}, got {constraints!r}")
        signs = {} if match else {str(minimise or maximise): 1 if minimise else -1}
        limits = {name: _limits(name, given) for name, given in constraints.items()}
        return cls(signs, dict(match or {}), limits, novelty)

    @property
    def names(self) -> list[str]:
        return [*self.signs, *self.targets, *self.limits]

    def outcome(self, reading: Reading, units: Mapping[str, float]) -> Outcome:
        def beyond(name: str, level: float) -> Tensor:
            return (reading.values[name] - level) / units[name]

        costs = [sign * beyond(name, 0) for name, sign in self.signs.items()]
        costs += [beyond(name, target).square() for name, target in self.targets.items()]
        equalities, margins = [], []
        for name, (low, high) in self.limits.items():
            if low == high:
                equalities.append(beyond(name, low))
                continue
            # Less the tolerance, so that what passes for feasible is within the limit.
            margins += [beyond(name, low) - TOLERANCE] if low > -math.inf else []
            margins += [-beyond(name, high) - TOLERANCE] if high < math.inf else []
        if self.novelty:
            margins += [*(1 - reading.novelties / self.novelty - TOLERANCE)]
        return Outcome(torch.stack(costs).sum(), equalities, margins)


class Reading(NamedTuple):
    """A design's quantities and own numbers, and the parts of its novelty."""

    values: dict[str, Tensor]
    novelties: Tensor


def best_points(
    assessor: Assessor,
    design_at: Callable[[Tensor], Design],
    dimension: int,
    goal: Goal,
    starts: int,
    seed: int,
) -> Tensor:
    """The distinct feasible minima (minima, dimension) in the unit cube, the best first.

    The searches start from the best of many trials, whose spread gives each quantity its unit.
    """

    def read(point: Tensor) -> Reading:
        return _read(assessor, design_at(point), goal)

    trials = spread_points(_TRIALS_PER_START * starts, dimension, seed)
    with torch.no_grad():
        readings = [*map(read, trials)]
    units = {name: _unit(torch.stack([r.values[name] for r in readings])) for name in goal.names}
    pairs = zip(trials, readings, strict=True)
    tried = sorted(Found.of(point, goal.outcome(reading, units)) for point, reading in pairs)

    minima = []
    with progress("Optimising", starts) as show, torch.enable_grad():
        for trial in tried[:starts]:
            start = torch.tensor(trial.point, dtype=torch.float64)
            minima.append(descend(lambda point: goal.outcome(read(point), units), start))
            show(len(minima))
    best = distinct(minima)
    if best[0].violation:
        nearest = read(torch.tensor(best[0].point, dtype=torch.float64))
        found = [f"{name} = {nearest.values[name]:.5g}" for name in goal.limits]
        found += [f"novelty = {nearest.novelties.max():.3g}"] if goal.novelty else []
        raise ValueError(
            "expected a familiar design that meets the constraints, but the nearest has "
            f"{', '.join(found)}; change constraints=, bounds= or novelty="
        )
    return torch.tensor([own.point for own in best if not own.violation], dtype=torch.float64)


def _read(assessor: Assessor, design: Design, goal: Goal) -> Reading:
    quantities = assessor.quantities(Dataset.of([design.sample])).centre[0]
    values = dict(zip(assessor.gauge.quantities, quantities, strict=True)) | design.own
    for name in goal.names:
        if name not in values:
            raise ValueError(
                f"expected a quantity among {list(values)}, got {name!r}; they are named in "
                "training, with quantities="
            )
        if not values[name].isfinite():
            raise ValueError(
                f"{name}: expected a number for each design within the bounds, got "
                f"{values[name]}; a quantity needs the cells or patches that it is taken over"
            )
    if not goal.novelty:
        return Reading(values, torch.zeros(0))
    assert assessor.novelty
    return Reading(values, assessor.novelty.parts(assessor.novelty.traits([design.sample]))[0])


def _unit(values: Tensor) -> float:
    size = values.abs().max().item()
    return max(values.std().item(), 1e-6 * size) or 1.0


def _limits(name: str, given: Any) -> tuple[float, float]:
    match given:
        case float() | int() if is_number(given):
            return given, given
        case [low, high] if all(end is None or is_number(end) for end in given):
            ends = -math.inf if low is None else low, math.inf if high is None else high
            if ends[0] <= ends[1]:
                return ends
    raise ValueError(
        f"constraints.{name}: expected a value, or [LOW,HIGH] with null for an open end; "
        f"got {given!r}"
    )
