"""Time stepping for u' = L u + N(u) in Fourier space, where L is diagonal."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from torch import Tensor


def integrate(
    u: Tensor,
    linear: Tensor,
    nonlinear: Callable[[Tensor], Tensor],
    times: Sequence[float],
    max_step: float,
) -> Iterator[Tensor]:
    """u at each of `times`, by fourth-order Runge-Kutta with L integrated exactly."""
    yield u
    for start, end in pairwise(times):
        steps = math.ceil((end - start) / max_step)
        h = (end - start) / steps
        half = (linear * h / 2).exp()
        for _ in range(steps):
            k1 = half * nonlinear(u)
            u = half * u
            k2 = nonlinear(u + h / 2 * k1)
            k3 = nonlinear(u + h / 2 * k2)
            k4 = nonlinear(half * (u + h * k3))
            u = half * (u + h / 6 * (k1 + 2 * (k2 + k3))) + h / 6 * k4
        if not u.isfinite().all():
            raise FloatingPointError("the solver blew up; raise the viscosity or the resolution")
        yield u
