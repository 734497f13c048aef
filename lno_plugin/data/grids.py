"""Quadrature weights for points that fill a rectilinear grid."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

# Coordinates that differ by less than this share of the widest gap lie on one grid line.
_SAME_LINE = 1e-4


def trapezoid_weights(
    pos: Tensor, mask: Tensor | None = None, periods: Sequence[float | None] = ()
) -> Tensor:
    """(samples, points) with a largest weight of 1; all ones for a sample that fills no grid.

    `pos` is (samples, points, axes), in any order. Along an axis with a period, the last
    line is the first one's neighbour. No shape depends on the values, so it can be exported.
    """
    pos = pos.detach()
    if mask is not None:  # padding repeats a real point
        pos, real = torch.broadcast_tensors(pos, mask[..., None])
        pos = pos.where(real, pos.gather(1, real.byte().argmax(1, keepdim=True)))
    weights, nodes = pos.new_ones(pos.shape[:2]), pos.new_ones(1, 1)
    for axis in range(pos.shape[-1]):
        widths, lines = _along(pos[..., axis], periods[axis] if periods else None)
        weights, nodes = weights * widths, nodes * lines
    points = pos.shape[1] if mask is None else mask.sum(1, keepdim=True)
    return weights.where(nodes <= points, 1).float()


def grid_cells(points: Tensor) -> Tensor | None:
    """Each of the points' (N, axes) share of the grid's volume; None if they fill no grid."""
    lines = [_along(axis[None], None)[1].item() for axis in points.T]
    if math.prod(lines) != len(points):
        return None
    weights = trapezoid_weights(points[None])[0].double()
    return weights / weights.sum() * (points.amax(0) - points.amin(0)).prod()


def _along(values: Tensor, period: float | None) -> tuple[Tensor, Tensor]:
    """The width of each point's grid line, as a share of the widest, and the number of lines."""
    if period:
        values = values - period * (values / period).floor()
    values, order = values.sort(dim=1)
    gaps = (values - values.roll(1, dims=1)).clamp_min(0)  # before each point; the first has none
    line = (gaps > _SAME_LINE * gaps.amax(1, keepdim=True)).long().cumsum(1)
    if period:
        gaps = torch.cat([period - values[:, -1:] + values[:, :1], gaps[:, 1:]], dim=1)

    def total_on_the_line(each: Tensor) -> Tensor:
        return torch.zeros_like(values).scatter_add(1, line, each).gather(1, line)

    widths = total_on_the_line(gaps + gaps.roll(-1, dims=1))
    if period:  # a grid that has both ends of the period has one line twice
        widths = widths / total_on_the_line(torch.ones_like(values))
    widths = (widths / widths.amax(1, keepdim=True)).where(widths > 0, 1)
    return widths.scatter(1, order, widths), line[:, -1:] + 1
