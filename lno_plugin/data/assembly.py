"""Turns named arrays into samples: samples first, then the points' axes, then channels, if any."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .checks import check_values
from .layout import ROLES, Layout
from .samples import Samples

Shape = tuple[int, ...]
ByRole = dict[str, dict[str, Tensor]]


class Side(NamedTuple):
    """Roles that live on the same points."""

    pos: str
    fields: tuple[str, ...]
    scalars: tuple[str, ...]


OBSERVED = Side("pos", ("inputs",), ("weights", "mask"))
QUERIED = Side("query", ("targets", "query_features"), ("query_mask",))
BOTH = Side("pos", OBSERVED.fields + QUERIED.fields, OBSERVED.scalars + QUERIED.scalars)


def assemble(arrays: Mapping[str, Any], layout: Layout) -> Samples:
    """The samples that a resolved layout describes."""
    loaded = {role: _load(arrays, layout, role) for role in ROLES}
    per_sample = ("inputs", "targets", "query_features", "params")
    counts = {name: len(t) for role in per_sample for name, t in loaded[role].items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"expected as many samples in each array, got {counts}; for an array whose samples "
            "are not on the first axis, set data.sample_axis={NAME:AXIS}"
        )
    count = next(iter(counts.values()), None)

    parts = {"params": {name: t.reshape(len(t), -1) for name, t in loaded["params"].items()}}
    for side in (OBSERVED, QUERIED) if loaded["query"] else (BOTH,):
        shape = _flatten(side, loaded, layout, count, into=parts)
    return _join({}, parts, shape, count)


def with_queries(samples: Samples, arrays: Mapping[str, Any], layout: Layout) -> Samples:
    """`samples`, to be answered at the queries in `arrays`, or at its positions if it has none."""
    if not layout.query:
        layout = replace(layout, query=layout.pos or "query")
    roles = (QUERIED.pos, *QUERIED.fields, *QUERIED.scalars)
    loaded = {role: _load(arrays, layout, role) for role in roles}
    parts: ByRole = {}
    shape = _flatten(QUERIED, loaded, layout, len(samples), into=parts)
    return _join(samples.tensors, parts, shape, len(samples))


def _flatten(side: Side, loaded: ByRole, layout: Layout, count: int | None, into: ByRole) -> Shape:
    """Give one side's arrays a single axis of points; return the axes that they had."""
    fields = {name: t for role in side.fields for name, t in loaded[role].items()}
    if loaded[side.pos]:
        pos = _coordinates(loaded[side.pos])
        shape = _point_shape(pos, fields, count)
    else:
        pos = _implicit_grid(layout, fields)
        shape = tuple(pos.shape[:-1])
    into[side.pos] = {", ".join(loaded[side.pos]): _flat_positions(pos, shape, count)}
    for role in side.fields:
        into[role] = {name: _field(name, t, shape) for name, t in loaded[role].items()}
    for role in side.scalars:
        into[role] = _scalar(role, loaded[role], shape)
    return shape


def _join(known: dict[str, Tensor], parts: ByRole, shape: Shape, count: int | None) -> Samples:
    tensors, labels = dict(known), {}
    for role, part in parts.items():
        if part:
            first, *others = part.values()
            tensors[ROLES[role]] = torch.cat([first, *others], -1) if others else first
            labels[ROLES[role]] = [name for name, t in part.items() for _ in range(t.shape[-1])]

    counts = {name: len(t) for name, t in tensors.items()}
    count = count or max(counts.values())
    if set(counts.values()) - {1, count}:
        raise ValueError(f"expected {count} samples in each array, got {counts}")
    for name in tensors.keys() - {"pos", "query", "weights"}:
        tensors[name] = tensors[name].expand(count, *tensors[name].shape[1:])

    samples = Samples(tensors, {name: t.shape[-1] for name, t in parts["targets"].items()}, shape)
    check_values(samples, labels)
    return samples


def _load(arrays: Mapping[str, Any], layout: Layout, role: str) -> dict[str, Tensor]:
    loaded = {}
    for name in layout.names(role):
        if name not in arrays:
            raise ValueError(f"expected an array {name!r} for {role}, found {sorted(arrays)}")
        array = np.asarray(arrays[name])
        if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
            raise ValueError(
                f"{name}: expected real numbers, with at least one sample and one point, "
                f"got {array.dtype} of shape {array.shape}"
            )
        axis = (layout.sample_axis or {}).get(name, 0)
        if axis not in range(-array.ndim, array.ndim):
            raise ValueError(f"{name}: expected a sample axis of {array.shape}, got axis {axis}")
        # float64 stays until normalisation has removed any large offset.
        dtype = np.promote_types(array.dtype, np.float32).newbyteorder("=")
        loaded[name] = torch.from_numpy(np.require(np.moveaxis(array, axis, 0), dtype, ["C", "W"]))
    return loaded


def _coordinates(arrays: dict[str, Tensor]) -> Tensor:
    """One array with the coordinates last, or one array for each coordinate."""
    first, *others = arrays.values()
    if not others:
        return first[:, None] if first.ndim == 1 else first
    if any(other.shape != first.shape for other in others):
        shapes = {name: tuple(t.shape) for name, t in arrays.items()}
        raise ValueError(f"expected coordinate arrays of one shape, got {shapes}")
    return torch.stack([first, *others], dim=-1)


def _point_shape(pos: Tensor, fields: dict[str, Tensor], count: int | None) -> Shape:
    """Whether the first axis of `pos` counts samples or points is told by the fields' shapes."""
    shared = tuple(pos.shape[:-1])
    own = [shared[1:]] if len(shared) > 1 and shared[0] in (count or shared[0], 1) else []
    fitting = [s for s in (*own, shared) if all(_fits(t, s) for t in fields.values())]
    shapes = {name: tuple(t.shape) for name, t in fields.items()}
    if not fitting:
        raise ValueError(
            "expected positions (points, d) or (samples, points, d) and fields (samples, points) "
            "or (samples, points, channels), where a grid's axes may stand for points; "
            f"got positions {tuple(pos.shape)} and fields {shapes}"
        )
    if len(fitting) > 1 and (fields or _is_grid(pos)):
        raise ValueError(
            f"positions {tuple(pos.shape)} could be one grid or a set of points for each sample; "
            "if they are one grid, flatten it to (points, d), and the fields with it"
        )
    return fitting[0]


def _fits(field: Tensor, shape: Shape) -> bool:
    return shape in (field.shape[1:], field.shape[1:-1])


def _is_grid(pos: Tensor) -> bool:
    """Whether some coordinate changes along the first axis only."""
    rows = pos.flatten(1, -2)
    return bool(((rows == rows[:, :1]).all(1).all(0) & (rows[:, 0] != rows[0, 0]).any(0)).any())


def _implicit_grid(layout: Layout, fields: dict[str, Tensor]) -> Tensor:
    dim = layout.grid_dim
    shapes = {name: tuple(t.shape) for name, t in fields.items()}
    if not dim or not fields or any(len(s) - dim not in (1, 2) for s in shapes.values()):
        raise ValueError(
            "expected positions in an array 'pos' (or named with data.pos=), or fields (samples, "
            f"*grid[, channels]) with data.grid_dim= axes; got grid_dim={dim} and fields {shapes}"
        )
    sides = next(iter(shapes.values()))[1 : dim + 1]
    axes = [torch.arange(n) / max(n - bool(layout.endpoint), 1) for n in sides]
    return torch.stack(torch.meshgrid(axes, indexing="ij"), dim=-1)


def _flat_positions(pos: Tensor, shape: Shape, count: int | None) -> Tensor:
    """(samples or 1, points, d). One mesh that was saved with every sample counts as shared."""
    pos = pos.reshape(-1, math.prod(shape), pos.shape[-1])
    return pos[:1].clone() if count and (pos == pos[0]).all() else pos


def _field(name: str, field: Tensor, shape: Shape) -> Tensor:
    if not _fits(field, shape):
        raise ValueError(f"{name}: expected (samples, *{shape}[, channels]), got {(*field.shape,)}")
    return field.reshape(len(field), math.prod(shape), -1)


def _scalar(role: str, arrays: dict[str, Tensor], shape: Shape) -> dict[str, Tensor]:
    shapes = {name: tuple(t.shape) for name, t in arrays.items()}
    if len(shapes) > 1 or any(shape not in (s, s[1:], s[1:-1]) for s in shapes.values()):
        raise ValueError(f"{role}: expected one array {shape} or (samples, *{shape}), got {shapes}")
    flat = {name: t.reshape(-1, math.prod(shape)) for name, t in arrays.items()}
    return flat if role == "weights" else {name: t != 0 for name, t in flat.items()}
