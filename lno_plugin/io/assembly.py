"""Turns named arrays into checked samples, a chunk at a time."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..data.checks import check_values
from ..data.samples import Samples
from ..nn.shapes import SHAREABLE
from . import positions
from .arrays import Arrays
from .layout import ROLES, Layout
from .positions import Shape
from .views import FIELDS, View

CHUNK_ELEMENTS = 2**24


class Side(NamedTuple):
    """Roles that live on the same points."""

    pos: str
    fields: tuple[str, ...]
    scalars: tuple[str, ...]


OBSERVED = Side("pos", ("inputs",), ("weights", "mask"))
QUERIED = Side("query", ("targets", "query_features"), ("query_mask",))
BOTH = Side("pos", OBSERVED.fields + QUERIED.fields, OBSERVED.scalars + QUERIED.scalars)


class Part(NamedTuple):
    """Some channels of one of the samples' tensors."""

    name: str
    n_samples: int | None  # None if they share it
    read: Callable[[slice], Tensor]


def assemble(arrays: Arrays, layout: Layout, n_inputs: int | None = None) -> Iterator[Samples]:
    """The samples that a resolved layout describes, or queries for `n_inputs` other samples."""
    arrays = layout.locate(arrays)
    views = {role: [View(arrays, layout, role, n) for n in layout.names(role)] for role in ROLES}
    counts = {view.name: view.shape[0] for role in (*FIELDS, "params") for view in views[role]}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"expected as many samples in each array, got {counts}; for an array whose samples "
            "are not on the first axis, set data.sample_axis={NAME:AXIS}"
        )
    count = next(iter(counts.values()), n_inputs)
    single = arrays.single or layout.sample_axis == "none"

    parts = {"params": [_params(view) for view in views["params"]]}
    sides = [QUERIED] if n_inputs else [OBSERVED, QUERIED] if views["query"] else [BOTH]
    for side in sides:
        shape = _plan(side, views, layout, count, single, into=parts)
    times = _times(views)

    own = {part.name: part.n_samples for role in parts.values() for part in role if part.n_samples}
    if len(set(own.values())) > 1:
        raise ValueError(f"expected as many samples in each array, got {own}")
    count = max(own.values(), default=1)
    sizes = [math.prod(v.shape[1:]) * (v.frames or 1) for role in views.values() for v in role]
    step = max(CHUNK_ELEMENTS // sum(sizes), 1)
    for start in range(0, count, step):
        rows = slice(start, min(start + step, count))
        tensors, labels = _read(parts, rows)
        fields = {name: labels["y"].count(name) for name in labels.get("y", [])}
        samples = Samples(tensors, fields, shape, times, arrays.origin, arrays.name * single)
        check_values(samples, labels, first=start)
        yield samples


def _plan(
    side: Side,
    views: dict[str, list[View]],
    layout: Layout,
    count: int | None,
    single: bool,
    into: dict[str, list[Part]],
) -> Shape:
    """How to read one side's arrays with a single axis of points; returns the axes they have."""
    fields = [view for role in side.fields for view in views[role]]
    if views[side.pos]:
        points = positions.from_coordinates(views[side.pos], fields, count, single)
    elif views["axes"]:
        points = positions.from_axes(views["axes"])
    else:
        points = positions.implied(layout, fields)
    if layout.sample_axis is None and not single:
        positions.check_sample_axis(fields, points.shape)
    name = ", ".join(view.name for view in views[side.pos] or views["axes"])
    into[side.pos] = [Part(name, points.n_samples, points.read)]
    for role in side.fields:
        into[role] = [_field(view, points.shape) for view in views[role]]
    for role in side.scalars:
        if len(views[role]) > 1:
            raise ValueError(f"data.{role}: expected one array, got {layout.names(role)}")
        into[role] = [_scalar(view, points.shape, role) for view in views[role]]
    return points.shape


def _params(view: View) -> Part:
    size = math.prod(view.shape[1:])
    return Part(view.name, view.shape[0], lambda rows: view.read(rows).reshape(-1, size))


def _field(view: View, shape: Shape) -> Part:
    if not positions.fits(view, shape):
        raise ValueError(
            f"{view.name}: expected (samples, *{shape}[, channels]), got {view.shape}; for "
            "another order, set data.sample_axis, data.channel_axis or data.time_axis"
        )

    def read(rows: slice) -> Tensor:
        field = view.read(rows)
        field = field.reshape(len(field), math.prod(shape), -1, view.frames or 1)
        return field.mT.contiguous() if view.frames else field[..., 0]

    return Part(view.name, view.shape[0], read)


def _scalar(view: View, shape: Shape, role: str) -> Part:
    def read(rows: slice) -> Tensor:
        values = view.read(rows).reshape(-1, math.prod(shape))
        return values if role == "weights" else values != 0

    if view.shape in (shape, (1, *shape), (*shape, 1)):
        shared = read(slice(None))
        return Part(view.name, None, lambda rows: shared)
    if not positions.fits(view, shape) or math.prod(view.shape[1:]) != math.prod(shape):
        raise ValueError(
            f"{view.name}: expected {shape}, or that for each sample, got {view.shape}"
        )
    return Part(view.name, view.shape[0], read)


def _times(views: dict[str, list[View]]) -> tuple[float, ...]:
    frames = {view.name: view.frames for view in views["targets"]}
    if len(set(frames.values())) > 1:
        raise ValueError(f"expected as many time steps in each target, got {frames}")
    count = next(iter(frames.values()), None)
    if not count or not views["times"]:
        return tuple(map(float, range(count or 0)))
    times = views["times"][0].read().flatten().double()
    # PDEBench lists one time more than it has frames.
    if len(times) not in (count, count + 1) or not (times.diff() > 0).all():
        raise ValueError(
            f"{views['times'][0].name}: expected {count} rising times, "
            f"got {len(times)}, starting with {times[:4].tolist()}"
        )
    return tuple(times[:count].tolist())


def _read(
    parts: dict[str, list[Part]], rows: slice
) -> tuple[dict[str, Tensor], dict[str, list[str]]]:
    """The tensors, and the name of the array that each of their channels came from."""
    tensors, labels = {}, {}
    for role, pieces in parts.items():
        if read := [(piece.name, piece.read(rows)) for piece in pieces]:
            name = ROLES[role]
            tensor = torch.cat([t for _, t in read], dim=-1) if len(read) > 1 else read[0][1]
            count = len(tensor) if name in SHAREABLE else rows.stop - rows.start
            tensors[name] = tensor.expand(count, *tensor.shape[1:])
            labels[name] = [
                label
                for label, t in read
                for _ in range(t.shape[-1] if read[1:] or name == "y" else 1)
            ]
    return tensors, labels
