"""A stored array with its axes in our order: samples, points, channels, time."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import TIME, Arrays, Labelled, check_size, dimensions, spelling
from .layout import Layout

FIELDS = ("inputs", "forcing", "targets", "query_features")
_HINTS = {
    "weights": "; weights come from a mesh's cells, or from an array of that name",
    "normals": "; normals come from the cells of a surface mesh",
}
_NO_TABLE = "; give it in data.table=, to `lno predict` in table=, or to `lno optimise` in bounds="
_BRACKETS = "; if brackets mean a negative number, write it with a minus sign"


class Misfit(ValueError):
    """The shapes do not fit this way of reading them, though they may fit another."""


@dataclass
class View:
    """Nothing is read until `read`.

    Attributes:
        order: The stored axes in our order. None adds an axis of length 1, for an only sample
            or an only frame.
        is_timed: Whether the last of them is time.
        shape: Without the time axis.
        frames: The length of the time axis, if there is one.
    """

    name: str
    array: Any
    order: list[int | None]
    is_timed: bool = False

    def __post_init__(self) -> None:
        stored = self.array.shape
        shape = tuple(1 if axis is None else stored[axis] for axis in self.order)
        self.shape = shape[:-1] if self.is_timed else shape
        self.frames = shape[-1] if self.is_timed else None

    def read(self, rows: slice = slice(None)) -> Any:
        """These samples' values. float64 stays until normalisation has removed any large offset."""
        index = [slice(None)] * len(self.array.shape)
        if self.order[0] is not None:
            index[self.order[0]] = rows
        values = as_numbers(self.name, self.array[tuple(index)])
        values = values.transpose([axis for axis in self.order if axis is not None])
        added = tuple(np.newaxis if axis is None else slice(None) for axis in self.order)
        dtype = np.promote_types(values.dtype, np.float32).newbyteorder("=")
        return np.array(values[added], dtype, order="C")

    def first_frame(self) -> View:
        """The same array without its time axis."""
        *order, time = self.order
        if time is None:
            raise Misfit(f"{self.name}: expected a time axis")
        index = tuple(0 if axis == time else slice(None) for axis in range(len(self.array.shape)))
        order = [axis if axis is None or axis < time else axis - 1 for axis in order]
        return View(self.name, np.asarray(self.array[index]), order)


class Viewer:
    """Makes views of a file's arrays, taken as one sample or as many.

    Where axes have names, as in NetCDF, these line the arrays up with each other.
    """

    def __init__(self, arrays: Arrays, layout: Layout, single: bool, source: Arrays) -> None:
        """`arrays` are those of the `source` that lie at one set of points."""
        self.arrays, self.layout, self.single = arrays, layout, single
        self._row, self._mesh = source.row, source.mesh
        self._views: dict[tuple[str, str, bool, bool], View] = {}
        self._sample_dim: str | None = None
        self._point_dims: list[str] = []
        self._field_dims: list[str] = []
        if not arrays.spatial:
            self._find_dimensions()

    def views(self, role: str) -> list[View]:
        """Of the arrays that the layout names for this role."""
        timed = role == "forcing" or (role == "targets" and self.layout.time_axis is not None)
        return [self.view(role, name, timed=timed) for name in self.layout.names(role)]

    def view(self, role: str, name: str, *, once: bool = False, timed: bool = False) -> View:
        """`once` reads an array as stored once for all samples, and `timed` with a time axis."""
        key = role, name, once, timed
        if key not in self._views:
            self._views[key] = self._view(*key)
        return self._views[key]

    def _view(self, role: str, name: str, once: bool, timed: bool) -> View:
        array = self.find(role, name)
        stored, dims = tuple(array.shape), dimensions(array)
        is_field = role in FIELDS
        has_samples = is_field or role == "params"
        once = has_samples and (once or self.single or not stored)
        if 0 in stored or not (stored or once):
            raise ValueError(f"{name}: expected at least one sample and one point, got {stored}")

        sample = None if once or self.single else self._sample_axis(name, array, is_field)
        channel = self._axis("channel_axis", name, array, is_field)
        time = self._time_axis(name, array, sample) if timed else None
        named = [axis for axis in (sample, channel, time) if axis is not None]
        if len(set(named)) < len(named):
            raise Misfit(
                f"{name}: expected different axes for samples, channels and time, got {named}; "
                "for one sample without a sample axis, set data.sample_axis=none"
            )
        points = [dims.index(dim) for dim in self._point_dims if dim in dims]
        points += [axis for axis in range(len(stored)) if axis not in points]
        points = [axis for axis in points if axis not in named]

        order: list[int | None] = [None] if once else []
        order += [axis for axis in (sample, *points, channel) if axis is not None]
        view = View(name, array, [*order, time] if timed else order, timed)
        is_stacked = not self.single and (has_samples or len(view.shape) > 2)
        check_size(name, stored, view.shape[0] if is_stacked else 1)
        return view

    def find(self, role: str, name: str) -> Any:
        """Parameters come from the sample's row in a table first. `U:0` is a component of `U`."""
        in_row = spelling(name, self._row) if self._row else None
        if in_row and role == "params":
            return self._row[in_row]
        if found := self.arrays.find(name):
            return self.arrays[found]
        whole, _, index = name.rpartition(":")
        if (found := self.arrays.find(whole)) and re.fullmatch(r"\d+", index):
            return _component(name, self.arrays[found], int(index))
        if in_row:
            raise ValueError(
                f"expected {name!r} at each point for {role}, but it is a column of the table, "
                "with one number for each sample; only data.params and data.targets take those"
            )
        known = sorted(name for name in self.arrays if not name.startswith("mesh_"))
        blocks = self._mesh.blocks if self._mesh else []
        others = {name for b in blocks for name in b.names(False) + b.names(True)}.difference(known)
        elsewhere = f", and elsewhere on the mesh {sorted(others)}" if others else ""
        in_table = f", and in the table {sorted(self._row)}" if self._row else ""
        raise ValueError(
            f"expected an array {name!r} for {role}, found {known}{elsewhere}{in_table}"
            + _HINTS.get(name, _NO_TABLE if role == "params" and not self._row else "")
        )

    def names_time_axis(self, role: str, name: str) -> bool:
        """Whether the file or the user says outright that this array has a time axis."""
        axis = self.layout.time_axis
        if isinstance(axis, dict):
            return name in axis
        return bool({axis, TIME} & {*dimensions(self.find(role, name))})

    def has_only_points(self, view: View) -> bool:
        """Whether its dimensions' names show that it has no axis of samples."""
        dims = dimensions(view.array)
        return bool(dims) and self._sample_dim not in dims and dims[0] in self._field_dims

    def _find_dimensions(self) -> None:
        layout = self.layout
        axes = [self.find("axes", name) for name in layout.names("axes")]
        self._point_dims = [dim for axis in axes for dim in dimensions(axis)]
        for name in () if self.single else layout.fields[:1]:
            array = self.find("targets" if layout.targets else "inputs", name)
            axis = self._axis("sample_axis", name, array, True) or 0
            if (dims := dimensions(array)) and dims[axis] not in self._point_dims:
                self._sample_dim, self._field_dims = dims[axis], dims
        for name in layout.names("pos")[:1]:
            dims = dimensions(self.find("pos", name))
            self._point_dims = [dim for dim in dims if dim != self._sample_dim]

    def _sample_axis(self, name: str, array: Any, is_field: bool) -> int | None:
        axis, dims = self._axis("sample_axis", name, array, is_field), dimensions(array)
        if axis is None and self._sample_dim in dims:
            return dims.index(self._sample_dim)
        if axis is None and is_field and dims and dims[0] in self._point_dims:
            raise Misfit(f"{name}: which of {(*dims,)} counts samples? Set data.sample_axis")
        return 0 if axis is None and is_field else axis

    def _time_axis(self, name: str, array: Any, sample: int | None) -> int | None:
        """None for an array that is a single frame. Where no axis is called "time", that stands
        for the one that is as long as the times."""
        if self.layout.time_axis != TIME or TIME in dimensions(array):
            axis = self._axis("time_axis", name, array, True)
            if axis is None:
                raise Misfit(f"{name}: expected its axis in data.time_axis")
            return axis
        lengths = [self.find("times", times).shape for times in self.layout.names("times")]
        frames = [
            shape[-1] if shape[-1:] != (1,) else math.prod(shape) for shape in lengths if shape
        ]
        if self.arrays.spatial:  # tables have their times first, then their points
            points = self.arrays["pos"].shape[-2:-1] if "pos" in self.arrays else ()
            return 0 if array.shape[0] in frames and array.shape[1:2] == points else None
        axes = [a for a, n in enumerate(array.shape) if n in frames and n > 1 and a != sample]
        if len(axes) == 1:
            return axes[0]
        if axes or not self.single:
            raise Misfit(f"{name}: which axis of {(*array.shape,)} is time? Set data.time_axis")
        return None

    def _axis(self, option: str, name: str, array: Any, applies: bool) -> int | None:
        axis = getattr(self.layout, option)
        if axis is None:
            return None
        if isinstance(axis, dict):
            axis, applies = axis.get(name), True
        dims, shape = dimensions(array), tuple(array.shape)
        if axis in dims:
            return dims.index(axis)
        has_no_channels = option == "channel_axis" and dims and isinstance(axis, str)
        if axis is None or not applies or has_no_channels:
            return None
        if type(axis) is not int or not -len(shape) <= axis < len(shape):
            raise Misfit(
                f"{name}: expected data.{option} to be an axis of {(*dims,) or shape}, got {axis!r}"
            )
        return axis % len(shape)


def as_numbers(name: str, array: Any) -> Any:
    """As a NumPy array, or a message that points at the text in it."""
    array = np.asarray(array)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name}: expected numbers, got {_describe(array)}")
    return array


def _component(name: str, array: Any, index: int) -> Any:
    if len(array.shape) < 2 or index >= array.shape[-1]:
        raise ValueError(f"{name}: expected an array with that component, got {(*array.shape,)}")
    values = np.asarray(array[...])[..., index]
    return Labelled(values, (*dimensions(array)[:-1],))


def _describe(array: Any) -> str:
    if array.dtype.kind == "U":
        for row, cells in enumerate(array.reshape(len(array), -1), 1):
            try:
                cells.astype(float)
            except ValueError:
                hint = _BRACKETS if any(cell.startswith("(") for cell in cells) else ""
                return f"the text {', '.join(cells)!r} in row {row}{hint}"
    return str(array.dtype)
