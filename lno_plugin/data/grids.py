"""Quadrature weights for points that fill a rectilinear grid."""

from collections.abc import Collection

import torch
from torch import Tensor

# Coordinates that differ by less than this share of the widest gap lie on one grid line.
_SAME_LINE = 1e-4


def trapezoid_weights(
    pos: Tensor, mask: Tensor | None = None, periodic: Collection[int] = ()
) -> Tensor:
    """(samples, points) with a largest weight of 1; all ones for a sample that fills no grid.

    `pos` is (samples, points, axes), in any order. Along the `periodic` axes, the first and the
    last line are not halved. No shape depends on the values, so it can be exported.
    """
    pos = pos.detach()
    if mask is not None:  # padding repeats a real point
        pos, real = torch.broadcast_tensors(pos, mask[..., None])
        pos = pos.where(real, pos.gather(1, real.byte().argmax(1, keepdim=True)))
    weights, nodes = pos.new_ones(pos.shape[:2]), pos.new_ones(1, 1)
    for axis in range(pos.shape[-1]):
        widths, lines = _along(pos[..., axis], axis in periodic)
        weights, nodes = weights * widths, nodes * lines
    points = pos.shape[1] if mask is None else mask.sum(1, keepdim=True)
    return weights.where(nodes <= points, 1).float()


def _along(values: Tensor, is_periodic: bool) -> tuple[Tensor, Tensor]:
    """The width of each point's grid line, as a share of the widest, and the number of lines."""
    values, order = values.sort(dim=1)
    gaps = (values - values.roll(1, dims=1)).clamp_min(0)  # before each point; the first has none
    line = (gaps > _SAME_LINE * gaps.amax(1, keepdim=True)).long().cumsum(1)
    both_sides = gaps + gaps.roll(-1, dims=1)
    widths = torch.zeros_like(values).scatter_add(1, line, both_sides).gather(1, line)
    if is_periodic:
        widths = widths.where((line > 0) & (line < line[:, -1:]), 2 * widths)
    widths = (widths / widths.amax(1, keepdim=True)).where(widths > 0, 1)
    return widths.scatter(1, order, widths), line[:, -1:] + 1
