"""The box that positions lie in."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

Bounds = Sequence[Sequence[float]]


class Box:
    """Maps `bounds`, one (low, high) pair per axis, onto the interval `target`."""

    def __init__(self, bounds: Bounds | None, pos_dim: int, target: tuple[float, float]) -> None:
        try:
            pairs = [(0, 1)] * pos_dim if bounds is None else bounds
            self.bounds = [[float(low), float(high)] for low, high in pairs]
        except (TypeError, ValueError):
            self.bounds = []
        if len(self.bounds) != pos_dim or not all(0 < b - a < math.inf for a, b in self.bounds):
            raise ValueError(
                f"bounds: expected {pos_dim} pairs (low, high), one per axis, with low < high; "
                f"got {bounds!r}"
            )
        self.target = target

    def __call__(self, pos: Tensor) -> Tensor:
        # Python floats, not buffers: casting the model must not round a far-away origin.
        start, stop = self.target
        axes = [
            (axis - low) * ((stop - start) / (high - low)) + start
            for axis, (low, high) in zip(pos.unbind(-1), self.bounds, strict=True)
        ]
        return torch.stack(axes, dim=-1)
