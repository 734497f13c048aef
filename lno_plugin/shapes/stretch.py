"""Draws a far field in, so that the region round a body fills much of the model's box."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

# A mesh has a far field if it reaches so many times as far as the nearest quarter of its points.
# An evenly filled disc reaches 2 times as far, and a strip 4 times.
_FAR = 6


@dataclass(frozen=True)
class Stretch:
    """Moves each point along its ray from `centre`, from a distance r to radius × asinh(r/radius).

    Within `radius` that changes little, and beyond it each doubling of r takes the same room.
    The results are offsets from the centre.
    """

    centre: list[float]
    radius: float

    @classmethod
    def fit(cls, points: Tensor) -> Self | None:
        """Round where a mesh's `points` (N, d) are dense; None if it has no far field."""
        centre = points.median(0).values
        distances = (points - centre).norm(dim=1)
        near = distances.quantile(0.25).item()
        return cls(centre.tolist(), near) if distances.max() > _FAR * near > 0 else None

    def __call__(self, points: Tensor) -> Tensor:
        offsets = self._offsets(points)
        distances = (offsets.square().sum(-1, keepdim=True) + 1e-12).sqrt()
        return self.radius * offsets * _asinh(distances) / distances

    def reach(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """The corners of the box round what becomes of the box with these corners."""
        ends = self._offsets(torch.stack([low, high]))
        drawn_in = self.radius * ends.sign() * _asinh(ends.abs())
        return drawn_in[0], drawn_in[1]

    def _offsets(self, points: Tensor) -> Tensor:
        axes = zip(points.double().unbind(-1), self.centre, strict=True)
        return torch.stack([axis - centre for axis, centre in axes], dim=-1) / self.radius


def _asinh(x: Tensor) -> Tensor:
    """ONNX Runtime has no such operation in float64."""
    return (x + (x.square() + 1).sqrt()).log()
