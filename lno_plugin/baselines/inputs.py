"""What the other operators have in common."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..nn.fast.products import ExactLinear, Linear
from ..nn.padding import zero_padding

# Coordinates in the unit box that are closer than this lie on one grid line.
_SAME_LINE = 1e-5


class UnsuitableError(ValueError):
    """The model cannot take this kind of data."""


def point_features(
    model: str,
    x: Tensor | None,
    pos: Tensor,
    query: Tensor | None,
    params: Tensor | None = None,
    query_features: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """All that is known at each point, (batch, points, channels), with zeros for padding."""
    if query is not None and not (_is_being_recorded(pos) or torch.equal(query, pos)):
        raise UnsuitableError(f"{model} answers only at its input points, not at other queries")
    per_sample = None if params is None else params[:, None]
    return zero_padding(join(pos, x, per_sample, query_features), mask)


def join(pos: Tensor, *others: Tensor | None) -> Tensor:
    """Positions and other channels side by side; any of them may be shared or absent."""
    parts = [pos if pos.ndim == 3 else pos[None], *(t for t in others if t is not None)]
    shape = max(map(len, parts)), pos.shape[-2], -1
    return torch.cat([part.expand(shape) for part in parts], dim=-1)


def masked_weights(weights: Tensor, mask: Tensor | None) -> Tensor:
    """Quadrature weights as (batch or 1, points), with zeros for padding."""
    return torch.atleast_2d(weights if mask is None else weights.where(mask, 0))


class Grid(NamedTuple):
    """Points that fill a rectilinear grid, in any order."""

    sides: list[int]
    nodes: Tensor  # each point's index in the flattened grid

    def fold(self, values: Tensor) -> Tensor:
        """(batch, points, channels) as (batch, channels, *sides)."""
        return values[:, self.nodes.argsort()].mT.unflatten(2, self.sides)

    def unfold(self, image: Tensor) -> Tensor:
        """The inverse of `fold`."""
        return image.flatten(2).mT[:, self.nodes]


def find_grid(pos: Tensor, mask: Tensor | None = None) -> Grid | None:
    """The grid that all samples' points fill, if there is one."""
    first = pos if pos.ndim == 2 else pos[0]
    if (mask is not None and not mask.all()) or not (pos == first).all():
        return None
    sides, nodes = [], torch.zeros(len(first), dtype=torch.long, device=pos.device)
    for axis in first.unbind(-1):
        values, order = axis.sort()
        lines = (values.diff(prepend=values[:1]) > _SAME_LINE).cumsum(0)
        sides.append(int(lines[-1]) + 1)
        nodes = nodes * sides[-1] + torch.empty_like(lines).scatter_(0, order, lines)
    filled = torch.Size(sides).numel() == len(nodes) == len(nodes.unique())
    return Grid(sides, nodes) if filled else None


class GridFinder:
    """Remembers the last grid, since every step of a training run brings the same."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._last: tuple[Tensor, Grid] | None = None

    def find(self, pos: Tensor, mask: Tensor | None) -> Grid:
        """As `find_grid`, but refuses points that fill none."""
        last = self._last
        if last and _is_being_recorded(pos):  # the steps before it have found the grid
            return last[1]
        if last and mask is None and pos.device == last[0].device and torch.equal(pos, last[0]):
            return last[1]
        if (grid := find_grid(pos, mask)) is None:
            raise UnsuitableError(f"{self.model} needs all samples on one full grid")
        self._last = pos.detach().clone(), grid
        return grid


def _is_being_recorded(tensor: Tensor) -> bool:
    """As a CUDA graph, in which no values can be compared."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def mlp(
    inputs: int, width: int, outputs: int, n_hidden: int, first: type[nn.Linear] = ExactLinear
) -> nn.Sequential:
    """With `n_hidden` GELU layers. By default the first keeps coordinates exact under autocast."""
    hidden = [layer for _ in range(n_hidden - 1) for layer in (Linear(width, width), nn.GELU())]
    return nn.Sequential(first(inputs, width), nn.GELU(), *hidden, Linear(width, outputs))
