"""Which triangle each pixel shows. After that, a picture costs the same for a mesh of any size."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SLACK = 1e-7  # a pixel on an edge belongs to both triangles


class Sheet(NamedTuple):
    """Triangles with columns of values: a row for each point, or `on_cells` for each triangle."""

    points: Array
    triangles: Array
    values: Array
    on_cells: bool = False


class Hits(NamedTuple):
    """For each covered pixel: its flat index, its triangle, and the weights of the corners."""

    pixels: Array
    triangles: Array
    weights: Array


def rasterise(points: Array, triangles: Array, height: Array, shape: tuple[int, int]) -> Hits:
    """Pixel (row, column) has its centre at the point (column, row). The highest triangle wins."""
    x, y = points[:, 0][triangles.T], points[:, 1][triangles.T]
    top, bottom = _whole_numbers(y.min(0), y.max(0), shape[0])
    left, right = _whole_numbers(x.min(0), x.max(0), shape[1])
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    seen = np.flatnonzero((top < bottom) & (left < right) & (abs(area) > _SLACK**2))
    x, y, area = x[:, seen], y[:, seen], area[seen]

    # Each corner's weight is a·x + b·y + c, and is positive inside the triangle.
    after, before = [1, 2, 0], [2, 0, 1]
    a, b = (y[after] - y[before]) / area, (x[before] - x[after]) / area
    c = -a * x[after] - b * y[after]

    owner, row = _ranges(top[seen], bottom[seen])
    slope, offset = a[:, owner], b[:, owner] * row + c[:, owner]
    zero = -offset / np.where(slope == 0, 1, slope)
    start, end = np.where(slope > 0, zero, -np.inf).max(0), np.where(slope < 0, zero, np.inf).min(0)
    span, column = _ranges(*_whole_numbers(start, end, shape[1]))
    pixels = row[span] * shape[1] + column

    corners = height[triangles[seen].T][:, owner]
    heights = (slope * corners).sum(0)[span] * column + (offset * corners).sum(0)[span]
    highest = np.full(shape[0] * shape[1], -np.inf)
    np.maximum.at(highest, pixels, heights)
    visible = heights == highest[pixels]
    span, column = span[visible], column[visible]
    weights = slope[:, span] * column + offset[:, span]
    return Hits(pixels[visible], seen[owner[span]], weights.T.astype(np.float32))


def enclosed(segments: Array, shape: tuple[int, int]) -> Array:
    """The pixels inside closed lines, given as segments (S, 2, 2) in any order."""
    (x0, y0), (x1, y1) = segments.transpose(1, 2, 0)
    first, last = np.ceil(np.sort([y0, y1], axis=0)).clip(0, shape[0]).astype(int)
    owner, row = _ranges(first, last)
    x = x0[owner] + (row - y0[owner]) * (x1 - x0)[owner] / (y1 - y0)[owner]
    crossings = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(crossings, (row, np.ceil(x).clip(0, shape[1]).astype(int)), 1)
    return crossings.cumsum(axis=1)[:, :-1] % 2 == 1


def _whole_numbers(low: Array, high: Array, count: int) -> tuple[Array, Array]:
    """The start and the stop of those from `low` to `high` that are in range(count)."""
    start, stop = np.ceil(low - _SLACK), np.floor(high + _SLACK) + 1
    return start.clip(0, count).astype(int), stop.clip(0, count).astype(int)


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The members of all these ranges: which range each is from, and its value."""
    counts = (stops - starts).clip(0)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts + counts - counts.cumsum())[owner]
