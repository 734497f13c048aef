"""Options for plain arrays, from their names, their dimensions' names and their shapes."""

import math
import re
from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

import numpy as np

from ..arrays import TIME, TIME_DIMENSIONS, Arrays, dimensions
from ..coordinates import direction
from ..plan import FEW_CHANNELS
from .names import is_bookkeeping, may_be_parameter

Options = dict[str, Any]

_POINTS = re.compile(
    r"(.*/)?((mesh|node)_?)?(pos|positions?|coords?|coordinates|points|pts|nodes|vertices|xyz?|grid"
    r"|geometry)",
    re.I,
)
_TIMES = re.compile(r"(.*/)?(t|times?|t-coordinate)")
_MAX_COMPONENTS = 4  # of a vector, which a last axis then stands for


def guesses_for_arrays(arrays: Arrays) -> Iterator[Options]:
    """The likeliest first."""
    shapes = {n: tuple(a.shape) for n, a in arrays.items() if np.dtype(a.dtype).kind in "biufc"}
    times = [n for n in shapes if _is_times(n, arrays[n])]
    if shapes.keys() >= {"pos", "y"}:
        for when in _time_axes(arrays, "y", times):
            yield when
            yield when | _channel_axes(shapes, [name for name in "xy" if name in shapes])
        return

    vectors = _coordinates(arrays, shapes)
    points = [name for name in shapes if _POINTS.fullmatch(name) and len(shapes[name]) > 1]
    rest = {
        name: shape
        for name, shape in shapes.items()
        if name not in {*times, *vectors, *points}
        and not is_bookkeeping(name)
        and dimensions(arrays[name]) != [name]
    }
    if not rest:
        yield {"inputs": [], "targets": []}
        return
    main = max(rest, key=lambda name: math.prod(rest[name]))
    fields = [name for name in rest if _is_like(rest[name], rest[main], arrays)]
    smaller = [name for name in rest if name not in fields]
    roles: Options = {"inputs": [], "targets": fields}
    if sorted(fields) == ["x", "y"] or (main == "y" and "x" in rest):
        roles = {}

    choices = product(
        _positions(arrays, main, vectors, points),
        _time_axes(arrays, main, times),
        _sample_axes(arrays, main, fields, vectors, smaller),
    )
    for where, when, samples in choices:
        channels = {} if when else _channel_axes(rest, fields)
        if "grid_dim" in where and (when or main in channels.get("channel_axis", ())):
            where = {"grid_dim": where["grid_dim"] - 1}
        options = where | roles | when | samples | channels
        params = _parameters(arrays, main, [name for name in smaller if name != "x"], samples)
        yield options | ({"params": params} if params else {})


def _is_times(name: str, array: Any) -> bool:
    if dimensions(array) == [name]:
        return name.lower() in TIME_DIMENSIONS
    is_list = len(array.shape) == 1 or 1 in array.shape or name == TIME
    return bool(_TIMES.fullmatch(name)) and is_list and math.prod(array.shape) > 1


def _coordinates(arrays: Arrays, shapes: dict[str, Any]) -> list[str]:
    """The arrays that hold one coordinate each."""

    def is_named_so(name: str) -> bool:
        """A `depth` or a `height` is a field or a parameter, unless it is a dimension."""
        is_letter = direction(name) != 2 or "z" in name.lower()
        return direction(name) is not None and (is_letter or dimensions(arrays[name]) == [name])

    named = [name for name in shapes if is_named_so(name) and math.prod(shapes[name]) > 1]
    lists = [name for name in named if sum(n > 1 for n in shapes[name]) == 1]
    if lists and not arrays.single:  # beside these, a larger `z` is a field
        return lists
    # `x` and `y` are inputs and targets, unless something else is as large and needs positions.
    others = [name for name in shapes if name not in named and not is_bookkeeping(name)]
    largest = max((math.prod(shapes[name]) for name in others), default=0)
    covered = [name for name in lists or named if math.prod(shapes[name]) <= largest]
    has_points = any(map(_POINTS.fullmatch, shapes))
    return covered if not has_points and (lists or len(covered) > 1) else []


def _is_like(shape: tuple[int, ...], main: tuple[int, ...], arrays: Arrays) -> bool:
    """The same but for channels, which may be a vector's or a tensor's."""

    def without_channels(whole: tuple[int, ...]) -> set[tuple[int, ...]]:
        sides = tuple(n for n in whole if n > 1)
        cuts = [k for k in (1, 2) if len(sides) > k and max(sides[-k:]) <= FEW_CHANNELS]
        return {sides, *(sides[:-k] for k in cuts)}

    common = without_channels(shape) & without_channels(main)
    # In a file of many samples, one side in common is just their number.
    sides_of_main = [main] if arrays.single is False else without_channels(main)
    least = min(2, *map(len, sides_of_main))
    return shape == main or any(len(sides) >= least for sides in common)


def _positions(arrays: Arrays, main: str, vectors: list[str], points: list[str]) -> list[Options]:
    shape, dims = tuple(arrays[main].shape), dimensions(arrays[main])
    if "pos" in arrays:
        return [{}]
    if dims:
        vectors = [name for name in vectors if set(dimensions(arrays[name])) <= set(dims)]
        on_axes = [name for name in vectors if dimensions(arrays[name]) == [name]]
        named = [dim for dim in dims[1:] if dim in arrays and dim.lower() not in TIME_DIMENSIONS]
        if on_axes and on_axes == vectors:
            return [{"axes": sorted(on_axes, key=_in_space)}]
        if named and not vectors and not points:
            return [{"axes": named}]
    vectors = sorted(vectors, key=_in_space)
    guesses: list[Options] = [{"pos": [name]} for name in points]
    if vectors:
        is_grid = all(_is_ordered(arrays[name]) for name in vectors)
        grids = [{"axes": list(order)} for order in permutations(vectors[:3])]
        guesses += [*grids, {"pos": vectors}] if is_grid else [{"pos": vectors}]
    sides = shape if arrays.single else shape[1:]
    if len(sides) > 1 and sides[-1] <= _MAX_COMPONENTS:
        sides = sides[:-1]
    return guesses or [{"grid_dim": len(sides)}]


def _in_space(name: str) -> int:
    return direction(name) or 0


def _is_ordered(array: Any) -> bool:
    if sum(n > 1 for n in array.shape) != 1:
        return False
    steps = np.diff(np.asarray(array[...], float).ravel())
    return bool((steps > 0).all() or (steps < 0).all())


def _time_axes(arrays: Arrays, main: str, times: list[str]) -> list[Options]:
    shape, dims = tuple(arrays[main].shape), dimensions(arrays[main])
    for dim, size in zip(dims, shape, strict=False):
        if dim.lower() in TIME_DIMENSIONS and size > 1:
            return [{"time_axis": TIME}]
    guesses = []
    for name in times:
        listed = max(arrays[name].shape) if 1 in arrays[name].shape else arrays[name].shape[-1]
        # PDEBench lists one time more than it has frames. Samples mostly come before frames.
        axes = [axis for axis, n in enumerate(shape) if n > 1 and listed - n in (0, 1)]
        axes.sort(key=lambda axis: (axis == 0 and not arrays.single, shape[axis] != listed))
        guesses += [
            {"time_axis": axis} | ({} if name == TIME else {"times": name}) for axis in axes
        ]
    # Without times, only a long second axis that fits nothing else suggests frames.
    has_long_second = len(shape) > 2 and shape[1] > _MAX_COMPONENTS
    return [*guesses, {}, {"time_axis": 1}] if has_long_second else [*guesses, {}]


def _sample_axes(
    arrays: Arrays, main: str, fields: list[str], vectors: list[str], smaller: list[str]
) -> list[Options]:
    shape = tuple(arrays[main].shape)
    last: Options = {"sample_axis": dict.fromkeys(fields + vectors, -1)}
    rows = {arrays[name].shape[0] for name in smaller if arrays[name].shape}
    if len(shape) == 2 and shape[-1] in rows and shape[0] not in rows and not arrays.single:
        return [last, {}]
    return [{}, {"sample_axis": 0}, {"sample_axis": -1}, {"sample_axis": "none"}]


def _channel_axes(shapes: dict[str, Any], fields: list[str]) -> Options:
    """PyTorch's order, (samples, channels, *grid), shows in a short second axis."""
    early = [
        name
        for name in fields
        if len(shapes[name]) > 2 and shapes[name][1] <= _MAX_COMPONENTS < min(shapes[name][2:])
    ]
    return {"channel_axis": dict.fromkeys(early, 1)} if early else {}


def _parameters(arrays: Arrays, main: str, smaller: list[str], samples: Options) -> list[str]:
    """A few numbers for each sample, or one for the whole file."""
    shape = arrays[main].shape
    count = shape[0] if samples.get("sample_axis", 0) in (0, "none") else shape[-1]

    point_dims = {
        d for name in arrays if direction(name) is not None for d in dimensions(arrays[name])
    }

    def is_parameter(name: str) -> bool:
        array = arrays[name]
        if np.dtype(array.dtype).kind != "f" or point_dims.intersection(dimensions(array)):
            return False
        is_short_list = len(array.shape) <= 1 and math.prod(array.shape) <= FEW_CHANNELS
        if not array.shape or (is_short_list and arrays.single is not False):
            return True
        return array.shape[0] == count and math.prod(array.shape[1:]) <= FEW_CHANNELS

    found = [name for name in smaller if may_be_parameter(name) and is_parameter(name)]
    return ["params", *found] if found and "params" in arrays else found
