"""What only the values can tell of a layout, settled by the first samples of the training data."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from torch import Tensor

from ..data.samples import Samples
from .arrays import Arrays, dimensions
from .assembly import CHUNK_ELEMENTS, read_rows, sample_groups
from .gaps import gaps_in
from .layout import Layout
from .parts import varies_in_time
from .placement import blocks_for_numbers, target_blocks, target_places
from .plan import FEW_CHANNELS, Plan, make_plan
from .time_units import units_of
from .walls import find_walls

_SAMPLES_LOOKED_AT = 16


class AmbiguousMask(ValueError):
    """An array `mask` that nobody named does not look like padding."""


def settle(arrays: Arrays, given: Layout) -> Layout:
    """The layout that the whole source, and any later input, is read with."""
    layout = with_targets(given.resolve(arrays), arrays)
    if arrays.mesh and layout.blocks is None and (walls := blocks_for_numbers(arrays.mesh, layout)):
        layout = replace(given, blocks=walls, cells=given.cells is not False).resolve(arrays)
    if arrays.mesh and layout.places is None:
        layout = replace(layout, places=target_places(arrays.mesh, layout))
    if arrays.mesh and layout.blocks is None:
        blocks = target_blocks(arrays.mesh, layout)
        layout = replace(given, cells=layout.cells, blocks=blocks, places=layout.places)
        layout = layout.resolve(arrays)
    for option, names in {
        "places": layout.places or {},
        "numbers": layout.names("numbers"),
    }.items():
        if unknown := set(names) - set(layout.names("targets")):
            raise ValueError(f"data.{option}: expected names of targets, got {min(unknown)!r}")
    if layout.time_units is None and not arrays.mesh:
        for name in filter(None, map(arrays.find, layout.names("times"))):
            layout = replace(layout, time_units=units_of(arrays[name]))

    plan = make_plan(arrays, layout)
    if layout.groups and sample_groups(arrays, plan) is None:
        known = sorted({*arrays.row, *arrays})
        raise ValueError(f"data.groups: expected a name among {known}, got {layout.groups!r}")
    if arrays.single is None and layout.sample_axis is None:
        if not plan.single:
            layout = replace(layout, sample_axis=0)
        elif _could_be_many(arrays, plan):
            raise ValueError(
                f"is {plan.fields[0].name}, of shape {(*plan.fields[0].array.shape,)}, one sample "
                "or several? Say which with data.sample_axis=none or data.sample_axis=0"
            )
    rows = slice(0, min(plan.count, _SAMPLES_LOOKED_AT, CHUNK_ELEMENTS // plan.sample_size + 1))
    layout = _with_forcing(layout, plan, rows)
    samples, _ = read_rows(make_plan(arrays, layout), rows)
    if layout.places and not samples.tensors["on_wall"].any():
        raise ValueError("data.places: expected points on patches, or where `on_wall` is true")

    if given.mask is None and layout.mask and not _hides_only_padding(samples):
        raise AmbiguousMask(
            "is `mask` false for padding, or a field such as an obstacle's shape? The points that "
            "it would hide have values of their own. Say which with data.mask=mask, or with "
            "data.inputs=[mask] or data.mask=[]"
        )
    if layout.walls is None:
        layout = replace(layout, walls=find_walls(arrays, layout, samples.n_points))
    if layout.gaps is None and _has_land(samples):
        layout = replace(layout, gaps="any" if arrays.has_gaps else "same")
    return layout


def with_targets(layout: Layout, arrays: Arrays) -> Layout:
    """The same resolved layout, unless it has nothing to learn."""
    if not layout.targets:
        raise ValueError(
            "expected targets in an array 'y', or named with data.targets=[...]; "
            f"found {sorted(arrays)}"
        )
    return layout


def _hides_only_padding(samples: Samples) -> bool:
    """Padding comes after a sample's points, or holds NaN or one value throughout."""
    mask = samples.tensors["mask"]
    values = samples.tensors.get("x" if "query" in samples.tensors else "y")
    comes_last = bool((mask[:, :-1] >= mask[:, 1:]).all())
    if comes_last or values is None or _is_uniform(values[~mask]):
        return True
    # It is taken at its word beside the other standard names, and if it is the same throughout and
    # so of no use as an input; but not if it would keep only an obstacle's inside.
    is_fixed = len(mask) > 1 and bool((mask == mask[:1]).all())
    keeps_the_data = bool(mask.float().mean() >= 0.5) and not _is_uniform(values[mask])
    return keeps_the_data and (is_fixed or [*samples.fields] == ["y"])


def _is_uniform(values: Tensor) -> bool:
    values = values.flatten(0, -2)
    finite = values[values.isfinite().all(1)]
    return bool((finite == finite[:1]).all())


def _has_land(samples: Samples) -> bool:
    gaps, real = gaps_in(samples, "y")[0], samples.real("y")
    return bool((gaps if real is None else gaps & real[0]).any())


def _with_forcing(layout: Layout, plan: Plan, rows: slice) -> Layout:
    """Inputs that vary in time become `forcing`. Solvers also repeat the others at every step."""
    varying = []
    for view in plan.fields:
        if view.frames and view.name in layout.names("inputs"):
            values = view.read(rows)
            if varies_in_time(values.reshape(len(values), -1, view.frames, 1)):
                varying.append(view.name)
    if not varying:
        return layout
    steady = [name for name in layout.names("inputs") if name not in varying]
    return replace(layout, inputs=steady, forcing=layout.names("forcing") + varying)


def _could_be_many(arrays: Arrays, one: Plan) -> bool:
    """Whether a file that fits as one sample fits as well, and as plausibly, as several."""
    with suppress(ValueError):
        many = Plan(arrays, one.layout, False, None)
        if many.count == 1 or not one.fields:
            return False
        if dimensions(one.fields[0].array):
            return one.fields[0].order[-1 - one.fields[0].is_timed] == 0
        return one.channels > FEW_CHANNELS or _are_whole_meshes(many)
    return False


def _are_whole_meshes(many: Plan) -> bool:
    """Each sample's points cover most of the domain, as the lines of a grid do not."""
    [part] = many.parts["pos"]
    if part.n_samples is None:
        return False
    pos = part.read(slice(None))
    return bool((np.ptp(pos, axis=1) >= 0.5 * np.ptp(pos, axis=(0, 1))).all())
