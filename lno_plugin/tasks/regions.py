"""Parts of a mesh (1, points, d), as indices. A mesh that samples share is searched once."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
import torch
from torch import Tensor

from ..shapes.stencils import Mesh, Ruler, Stencil

# A (low, high) pair or None for each of the first axes.
Region = tuple[tuple[float, float] | None, ...]
Places = tuple[tuple[float, ...], ...]

# Positions this close, as a share of the mesh's extent, count as the same.
_SAME = 1e-6

_per_mesh = lru_cache(maxsize=8)  # tensors are keys by their identity


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def parse(name: str, region: Any) -> Region:
    def is_range(pair: Any) -> bool:
        is_pair = isinstance(pair, list) and len(pair) == 2 and all(map(is_number, pair))
        return pair is None or (is_pair and pair[0] <= pair[1])

    if not isinstance(region, list | None) or not all(map(is_range, region or [])):
        raise ValueError(
            f"{name}: expected [low,high] or null for each axis, as in [[0.25,0.75],null], "
            f"got {region!r}"
        )
    return tuple(pair and (pair[0], pair[1]) for pair in region or [])


def corners(region: Region, dim: int) -> tuple[Tensor, Tensor]:
    pairs = [pair or (-math.inf, math.inf) for pair in (*region, *[None] * (dim - len(region)))]
    low, high = torch.tensor(pairs, dtype=torch.float64).T
    return low, high


def as_key(places: Iterable[Iterable[float]]) -> Places:
    return tuple(map(tuple, places))


@_per_mesh
def point(place: tuple[float, ...]) -> Tensor:
    return torch.tensor([[place]], dtype=torch.float64)


@_per_mesh
def at_times(pos: Tensor, times: tuple[float, ...]) -> Tensor:
    """All points at the first time, then at the next, with time as the first coordinate."""
    if not times:
        return pos
    t = torch.tensor(times, dtype=torch.float64).repeat_interleave(pos.shape[1])
    return torch.cat([t[None, :, None], pos.repeat(1, len(times), 1)], dim=-1)


@_per_mesh
def apart_from_time(pos: Tensor) -> tuple[Tensor, tuple[float, ...]]:
    """The points and the times that `at_times` has joined."""
    times = pos[0, :, 0].unique_consecutive().tolist()
    return pos[:, : pos.shape[1] // len(times), 1:], tuple(times)


@_per_mesh
def in_frames(pos: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The points at so many evenly spaced times, the first and the last among them."""
    n_times = len(apart_from_time(pos)[1])
    frames = torch.linspace(0, n_times - 1, count).round().long().unique()
    index = torch.arange(pos.shape[1]).view(n_times, -1)[frames].flatten()
    return index, pos[:, index]


def is_inside(pos: Tensor, region: Region, margins: Tensor) -> Tensor:
    """For points (..., d), in a region that is widened by the `margins`."""
    _check_axes("a region", len(region), pos)
    low, high = corners(region, pos.shape[-1])
    return ((pos >= low - margins) & (pos <= high + margins)).all(-1)


@_per_mesh
def inside(pos: Tensor, region: Region) -> tuple[Tensor, Tensor]:
    """The points' indices, and their positions."""
    if not (within := is_inside(pos[0], region, _margins(pos))).any():
        extent = torch.stack(pos[0].aminmax(dim=0), dim=1).tolist()
        raise ValueError(f"expected points in the region {region}, but they all lie in {extent}")
    index = within.nonzero()[:, 0]
    return index, pos[:, index]


@_per_mesh
def on_faces(pos: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The first and the last points along any of these axes: their indices and positions."""
    _check_axes("task.faces", max(axes) + 1, pos)
    low, high = pos[0].aminmax(dim=0)
    outermost = (pos[0] <= low + _margins(pos)) | (pos[0] >= high - _margins(pos))
    index = outermost[:, list(axes)].any(1).nonzero()[:, 0]
    return index, pos[:, index]


@_per_mesh
def nearest(pos: Tensor, places: Places) -> Tensor:
    targets = torch.tensor(places, dtype=torch.float64)
    if targets.shape[1] != pos.shape[-1]:
        raise ValueError(f"task.sensors: expected {pos.shape[-1]} coordinates, got {places[0]}")
    low, high = pos[0].aminmax(dim=0)
    extent = (high - low).where(high > low, 1)
    if (far := ((targets - (low + high) / 2).abs() > 0.6 * extent).any(1)).any():
        raise ValueError(
            f"task.sensors: expected places from {low.tolist()} to {high.tolist()}, "
            f"got {targets[far][0].tolist()}"
        )
    _, nearest = scipy.spatial.KDTree(pos[0] / extent).query(targets / extent)
    return torch.from_numpy(nearest).unique()


@_per_mesh
def stencil(pos: Tensor, places: Places) -> tuple[Tensor, Stencil]:
    """The places (1, K, d) in space, and how values there follow from those at the points."""
    probes = torch.tensor([places], dtype=torch.float64)
    return probes, Mesh(pos, Ruler.of(pos, in_time=False)).stencil(probes)


def strided(pos: Tensor, strides: tuple[int, ...], rng: np.random.Generator) -> Tensor:
    """Every so many grid lines along each axis, counted from a random point."""
    _check_axes("task.strides", len(strides), pos)
    lines = _grid_lines(pos)[:, : len(strides)]
    steps = lines - lines[rng.integers(len(lines))]
    return (steps % torch.tensor(strides) == 0).all(1).nonzero()[:, 0]


@_per_mesh
def _grid_lines(pos: Tensor) -> Tensor:
    return torch.stack([axis.unique(return_inverse=True)[1] for axis in pos[0].T], dim=1)


def _margins(pos: Tensor) -> Tensor:
    return _SAME * (pos[0].amax(0) - pos[0].amin(0))


def _check_axes(what: str, count: int, pos: Tensor) -> None:
    if count > pos.shape[-1]:
        raise ValueError(f"expected {what} within the data's {pos.shape[-1]} axes, got {count}")
