"""Where a source's points are: from coordinates, from a grid's axes, or implied by its shape."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .arrays import check_size
from .layout import ROLES, Layout
from .views import View

Shape = tuple[int, ...]


class Positions(NamedTuple):
    shape: Shape  # of the points
    n_samples: int | None  # None if they share the points
    read: Callable[[slice], Tensor]  # (samples or 1, points, d)


def fits(field: View, shape: Shape) -> bool:
    return shape in (field.shape[1:], field.shape[1:-1])


def from_coordinates(
    views: list[View], fields: list[View], count: int | None, single: bool
) -> Positions:
    """One array with the coordinates last, or one array for each coordinate.

    Whether its first axis counts samples or points is told by the fields' shapes.
    """
    if any(view.shape != views[0].shape for view in views):
        raise ValueError(f"expected coordinate arrays of one shape, got {_shapes(views)}")
    stacked = len(views) > 1 or len(views[0].shape) == 1
    whole = views[0].shape if stacked else views[0].shape[:-1]
    if stacked and len(whole) == 2 and 1 in whole:  # MATLAB's vectors
        whole = (math.prod(whole),)

    def read(rows: slice) -> Tensor:
        parts = [view.read(rows) for view in views]
        return torch.stack(parts, dim=-1) if stacked else parts[0]

    may_be_own = not single and len(whole) > 1 and whole[0] in (count or whole[0], 1)
    readings = [whole[1:], whole] if may_be_own else [whole]
    fitting = [shape for shape in readings if all(fits(field, shape) for field in fields)]
    if not fitting:
        raise ValueError(
            "expected positions (points, d) or (samples, points, d) and fields (samples, points) "
            "or (samples, points, channels), where a grid's axes may stand for points; "
            f"got positions {_shapes(views)} and fields {_shapes(fields)}. For another order, "
            "set data.sample_axis, data.channel_axis or data.time_axis; "
            "for a grid's axes, data.axes"
        )
    if len(fitting) > 1 and whole[0] > 1 and (fields or _is_grid(read(slice(None)))):
        raise ValueError(
            f"positions {_shapes(views)} could be one grid or a set of points for each sample; "
            "if they are one grid, flatten it to (points, d), and the fields with it"
        )
    shape = fitting[0]
    if shape == whole or whole[0] == 1:
        return _shared(read(slice(None)), shape)
    return Positions(shape, whole[0], lambda rows: read(rows).flatten(1, -2))


def from_axes(views: list[View]) -> Positions:
    return _grid([view.read().flatten().double() for view in views])


def implied(layout: Layout, fields: list[View]) -> Positions:
    dim = layout.grid_dim
    if not dim or not fields or any(len(field.shape) - dim not in (1, 2) for field in fields):
        raise ValueError(
            "expected positions in an array 'pos' (or named with data.pos= or data.axes=), or "
            "fields (samples, *grid[, channels]) with data.grid_dim= axes; "
            f"got grid_dim={dim} and fields {_shapes(fields)}"
        )
    for field in fields:
        has_channels = len(field.shape) == dim + 2
        if has_channels and field.shape[-1] > field.shape[1] and layout.channel_axis is None:
            raise ValueError(
                f"{field.name}: is axis 1 of {field.shape} the channels, or the last? "
                "Say which with data.channel_axis=1 or data.channel_axis=-1"
            )
    sides = fields[0].shape[1 : dim + 1]
    return _grid([torch.arange(n) / max(n - bool(layout.endpoint), 1) for n in sides])


def check_sample_axis(fields: list[View], shape: Shape) -> None:
    """Only the standard names promise that samples come first."""
    for field in fields:
        if field.name not in ROLES.values() and field.shape[:-1] == field.shape[1:] == shape:
            raise ValueError(
                f"{field.name}: are the samples on the first axis of {field.shape}, or the last? "
                "Say which with data.sample_axis=0 or data.sample_axis=-1"
            )


def _grid(axes: list[Tensor]) -> Positions:
    check_size("the grid", (*map(len, axes), len(axes)))
    return _shared(torch.stack(torch.meshgrid(axes, indexing="ij"), -1), tuple(map(len, axes)))


def _shared(pos: Tensor, shape: Shape) -> Positions:
    flat = pos.reshape(1, math.prod(shape), -1)
    return Positions(shape, None, lambda rows: flat)


def _is_grid(pos: Tensor) -> bool:
    """Whether some coordinate changes along the first axis only."""
    rows = pos.flatten(1, -2)
    return bool(((rows == rows[:, :1]).all(1).all(0) & (rows[:, 0] != rows[0, 0]).any(0)).any())


def _shapes(views: list[View]) -> dict[str, Shape]:
    return {view.name: view.shape for view in views}
