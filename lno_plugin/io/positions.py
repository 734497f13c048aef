"""Where a source's points are: from coordinates, from a grid's axes, or implied by its shape."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arrays import check_size, dimensions
from .layout import ROLES, Layout
from .views import Misfit, View

Shape = tuple[int, ...]
_TENSORS = ((2, 2), (3, 3))  # such as a stress, whose entries become channels


class Positions(NamedTuple):
    """Points of some `shape`; `read` gives them as (samples or 1, points, d)."""

    shape: Shape
    n_samples: int | None  # None if they share the points
    read: Callable[[slice], Any]


def fits(field: View, shape: Shape) -> bool:
    """Whether it is (samples, *shape), with or without channels."""
    points, channels = field.shape[1 : len(shape) + 1], field.shape[len(shape) + 1 :]
    return points == shape and (len(channels) <= 1 or channels in _TENSORS)


def from_coordinates(
    views: list[View], fields: list[View], count: int | None, is_shared: bool, is_new: bool
) -> Positions:
    """One array with the coordinates last, or one array for each coordinate.

    Unless it `is_shared` for certain, the fields' shapes tell whether its first axis counts samples
    or points. If it `is_new`, without targets, then the rows of a grid are not taken for samples.
    """
    if any(view.shape != views[0].shape for view in views):
        raise Misfit(f"expected coordinate arrays of one shape, got {_shapes(views)}")
    stacked = len(views) > 1 or len(views[0].shape) == 1
    whole = views[0].shape if stacked else views[0].shape[:-1]
    if stacked and len(whole) == 2 and 1 in whole:  # MATLAB's vectors
        whole = (math.prod(whole),)

    def read(rows: slice) -> Any:
        parts = [view.read(rows) for view in views]
        return np.stack(parts, axis=-1) if stacked else parts[0]

    may_be_own = not is_shared and len(whole) > 1 and whole[0] in (count or whole[0], 1)
    readings = [whole[1:], whole] if may_be_own else [whole]
    fitting = [shape for shape in readings if all(fits(field, shape) for field in fields)]
    # Two more axes are a tensor's only if they cannot be anything else.
    plain = [s for s in fitting if all(len(field.shape) <= len(s) + 2 for field in fields)]
    fitting = plain or fitting
    if not fitting:
        raise Misfit(
            "expected positions (points, d) or (samples, points, d) and fields (samples, points) "
            "or (samples, points, channels), where a grid's axes may stand for points; "
            f"got positions {_shapes(views)} and fields {_shapes(fields)}. For another order, "
            "set data.sample_axis, data.channel_axis or data.time_axis; "
            "for a grid's axes, data.axes"
        )
    shape = fitting[0]
    if shape == whole or whole[0] == 1:
        return _shared(read(slice(None)), shape)

    doubt = (
        f"positions {_shapes(views)} could be one grid or a set of points for each sample; "
        "if they are one grid, flatten it to (points, d), and the fields with it"
    )
    if len(fitting) > 1 and fields:
        raise ValueError(doubt)
    if is_new and _is_grid(read(slice(None))):
        raise Misfit(doubt)

    def read_flat(rows: slice) -> Any:
        pos = read(rows)
        return pos.reshape(len(pos), -1, pos.shape[-1])

    return Positions(shape, whole[0], read_flat)


def from_axes(views: list[View]) -> Positions:
    """A grid, from the coordinates along each of its sides."""
    return _grid([view.read().ravel().astype(float) for view in views])


def implied(layout: Layout, fields: list[View]) -> Positions:
    """A grid on the unit box, with the fields' shape."""
    dim = layout.grid_dim
    if not dim or not fields or any(len(field.shape) - dim not in (1, 2) for field in fields):
        raise Misfit(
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
    lengths = [max(n - 1, 1) if layout.endpoint else n for n in sides]
    return _grid([np.arange(n, dtype="f4") / end for n, end in zip(sides, lengths, strict=True)])


def check_sample_axis(fields: list[View], shape: Shape) -> None:
    """Only standard names and named dimensions promise that samples come first."""
    for field in fields:
        is_promised = field.name in ROLES.values() or dimensions(field.array)
        if not is_promised and field.shape[:-1] == field.shape[1:] == shape:
            raise ValueError(
                f"{field.name}: are the samples on the first axis of {field.shape}, or the last? "
                "Say which with data.sample_axis=0 or data.sample_axis=-1"
            )


def _grid(axes: list[Any]) -> Positions:
    sides = tuple(map(len, axes))
    check_size("the grid", (*sides, len(axes)))
    return _shared(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1), sides)


def _shared(pos: Any, shape: Shape) -> Positions:
    flat = pos.reshape(1, math.prod(shape), -1)
    return Positions(shape, None, lambda rows: flat)


def _is_grid(pos: Any) -> bool:
    """Whether some coordinate changes along the first axis only."""
    rows = pos.reshape(len(pos), -1, pos.shape[-1])
    changes_between = (rows != rows[:1]).any(axis=(0, 1))
    changes_within = (rows != rows[:, :1]).any(axis=(0, 1))
    return bool((changes_between & ~changes_within).any())


def _shapes(views: list[View]) -> dict[str, Shape]:
    return {view.name: view.shape for view in views}
