"""A constrained minimum in the unit cube, from several starts."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor

# An equality holds, and a limit is kept, to within this. Outcomes are in units of their spread.
TOLERANCE = 1e-3
_MAX_STEPS = 60
# Minima that lie closer than this along every axis are one.
_SAME_PLACE = 0.02


class Outcome(NamedTuple):
    """Of one point: what is to be least, what is to be 0, and what is to be 0 or more.

    Each is a number of its own, so that its gradient passes through nothing that it is not made of.
    """

    cost: Tensor
    equalities: list[Tensor]
    margins: list[Tensor]

    @property
    def violation(self) -> float:
        misses = [abs(e.item()) for e in self.equalities] + [-m.item() for m in self.margins]
        return max([0, *misses])


class Found(NamedTuple):
    """They sort with the feasible first, by their cost, and then the nearly feasible."""

    violation: float
    cost: float
    point: tuple[float, ...]

    @classmethod
    def of(cls, point: Any, outcome: Outcome) -> Found:
        violation = outcome.violation if outcome.violation > TOLERANCE else 0
        return cls(violation, outcome.cost.item(), tuple(point.tolist()))


def spread_points(count: int, dimension: int, seed: int) -> Tensor:
    """The middle of the cube, then points that fill it evenly."""
    sobol = torch.quasirandom.SobolEngine(dimension, scramble=True, seed=seed)
    points = sobol.draw(count - 1, dtype=torch.float64)
    return torch.cat([points.new_full((1, dimension), 0.5), points])


def descend(outcome_at: Callable[[Tensor], Outcome], start: Tensor) -> Found:
    """By SLSQP. Returns the best point that it met, which on a rough function is not its last."""
    met = []

    @lru_cache(maxsize=1)
    def evaluated(place: tuple[float, ...]) -> tuple[Tensor, Outcome]:
        point = torch.tensor(place, dtype=torch.float64).clamp(0, 1).requires_grad_()
        outcome = outcome_at(point)
        met.append(Found.of(point, outcome))
        return point, outcome

    def numbers(part: str, x: Any) -> list[Tensor]:
        found = getattr(evaluated(tuple(x))[1], part)
        return found if isinstance(found, list) else [found]

    def values(x: Any, part: str) -> Any:
        return np.array([number.item() for number in numbers(part, x)])

    def slopes(x: Any, part: str) -> Any:
        point = evaluated(tuple(x))[0]
        return np.array([_gradient(n, point) for n in numbers(part, x)]).reshape(-1, len(x))

    constraints = [
        {"type": kind, "fun": values, "jac": slopes, "args": (part,)}
        for kind, part in {"eq": "equalities", "ineq": "margins"}.items()
        if numbers(part, start.numpy())
    ]
    scipy.optimize.minimize(
        lambda x: values(x, "cost")[0],
        start.numpy(),
        jac=lambda x: slopes(x, "cost")[0],
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints=constraints,
        options={"maxiter": _MAX_STEPS, "ftol": TOLERANCE / 100},
    )
    return min(met)


def distinct(minima: list[Found]) -> list[Found]:
    """The best first, without those that only repeat a better one."""
    kept: list[Found] = []
    for found in sorted(minima):
        if all(np.abs(np.subtract(found.point, k.point)).max() > _SAME_PLACE for k in kept):
            kept.append(found)
    return kept


def _gradient(number: Tensor, point: Tensor) -> Any:
    if not number.requires_grad:
        return np.zeros(len(point))
    return torch.autograd.grad(number, point, retain_graph=True, materialize_grads=True)[0].numpy()
