"""What an optimisation may change, as a map from the unit cube."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..data.logs import SPANS
from ..data.samples import channel_names
from ..surrogate import Surrogate


class Variables:
    """Named numbers or vectors, each entry between its `low` and `high` end."""

    def __init__(self, bounds: Mapping[str, Any]) -> None:
        ends = {name: _ends(name, given) for name, given in bounds.items()}
        self.shapes = {name: low.shape for name, (low, _) in ends.items()}
        self.low, self.high = (
            torch.cat([torch.zeros(0).double(), *(own[side].flatten() for own in ends.values())])
            for side in (0, 1)
        )
        self.free = (self.high > self.low).nonzero()[:, 0]
        if not len(self.free):
            raise ValueError(
                "bounds: expected something to vary: a parameter of the run, or in Python a "
                "variable of design=; for a shape, see also sensitivities="
            )

    @classmethod
    def of(cls, model: Surrogate, bounds: Any, has_design: bool) -> Self:
        """A parameter that `bounds` does not name varies over its training range."""
        if not isinstance(bounds, Mapping):
            raise ValueError(f"bounds: expected {{NAME:[LOW,HIGH],NAME:VALUE}}, got {bounds!r}")
        names, ranges = channel_names(model.description.parameters), {}
        if names:
            scaler = model.scalers["params"]
            ranges = dict(
                zip(names, torch.stack([scaler.low, scaler.high], 1).tolist(), strict=True)
            )
        if not has_design and (unknown := bounds.keys() - ranges.keys()):
            raise ValueError(f"bounds: expected parameters among {names}, got {min(unknown)!r}")
        return cls({**ranges, **bounds})

    @property
    def columns(self) -> list[str]:
        return channel_names({name: shape.numel() for name, shape in self.shapes.items()})

    def flat(self, point: Tensor) -> Tensor:
        """All entries. Those whose bounds span decades are spaced by their logarithms."""
        shares = torch.zeros_like(self.low).index_copy(0, self.free, point)
        is_wide = (self.low > 0) & (self.high > SPANS["params"] * self.low)
        ratios = (self.high / self.low).where(is_wide, 1)
        return (self.low * ratios**shares).where(is_wide, self.low.lerp(self.high, shares))

    def at(self, point: Tensor) -> dict[str, Tensor]:
        parts = self.flat(point).split([shape.numel() for shape in self.shapes.values()])
        return {n: part.view(s) for (n, s), part in zip(self.shapes.items(), parts, strict=True)}


def _ends(name: str, given: Any) -> tuple[Tensor, Tensor]:
    """From a value, or from a low and a high end, which may be arrays."""
    try:
        low, high = given if isinstance(given, list | tuple) else (given, given)
        low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        if np.isfinite([low, high]).all() and (low <= high).all():
            return torch.tensor(low), torch.tensor(high)
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"bounds.{name}: expected [LOW,HIGH] in rising order, or a value; got {given!r}"
    )
