"""A stored array with its axes in our order: samples, points, channels, time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .arrays import Arrays, check_size, dimensions
from .layout import Layout

FIELDS = ("inputs", "targets", "query_features")
_HINTS = {
    "weights": "; weights come from a mesh's cells, or from an array of that name",
    "normals": "; normals come from the cells of a surface mesh",
}


class View:
    """Nothing is read until `read`. `shape` leaves out the time axis, which has `frames` steps."""

    def __init__(self, arrays: Arrays, layout: Layout, role: str, name: str) -> None:
        self.name = name
        self._array = _find(arrays, role, name)
        self._dims = dimensions(self._array)
        stored = tuple(self._array.shape)
        single = arrays.single or layout.sample_axis == "none"
        # Such an array gains a first axis for its one sample.
        self._lone = single and role in (*FIELDS, "params")
        if 0 in stored or not (stored or self._lone):
            raise ValueError(f"{name}: expected at least one sample and one point, got {stored}")

        sample = None if single else self._axis(layout, "sample_axis", role in FIELDS)
        channel = self._axis(layout, "channel_axis", role in FIELDS)
        time = self._axis(layout, "time_axis", True) if role == "targets" else None
        if sample is None and not single and role in FIELDS:
            sample = 0
        named = [axis for axis in (sample, channel, time) if axis is not None]
        if len(set(named)) < len(named):
            raise ValueError(
                f"{name}: expected different axes for samples, channels and time, got {named}; "
                "for one sample without a sample axis, set data.sample_axis=none"
            )
        grid = [_find(arrays, "axes", axis) for axis in layout.names("axes")]
        grid_dims = [dim for axis in grid for dim in dimensions(axis)]
        rest = [self._dims.index(dim) for dim in grid_dims if dim in self._dims]
        rest += [axis for axis in range(len(stored)) if axis not in rest]
        rest = [axis for axis in rest if axis not in named]
        self._order = [axis for axis in (sample, *rest, channel, time) if axis is not None]

        shape = (1,) * self._lone + tuple(stored[axis] for axis in self._order)
        stacked = role in (*FIELDS, "params") or len(shape) > 2
        check_size(name, shape, shape[0] if stacked and not single else 1)
        self.frames = None if time is None else shape[-1]
        self.shape = shape if time is None else shape[:-1]

    def read(self, rows: slice = slice(None)) -> Tensor:
        """The given samples; time, if any, is the last axis."""
        index = [slice(None)] * len(self._order)
        if not self._lone:
            index[self._order[0]] = rows
        array = as_numbers(self.name, self._array[tuple(index)]).transpose(self._order)
        # float64 stays until normalisation has removed any large offset.
        dtype = np.promote_types(array.dtype, np.float32).newbyteorder("=")
        tensor = torch.from_numpy(np.array(array, dtype, order="C"))
        return tensor[None] if self._lone else tensor

    def _axis(self, layout: Layout, option: str, applies: bool) -> int | None:
        axis = getattr(layout, option)
        if isinstance(axis, dict):
            axis, applies = axis.get(self.name), True
        if axis in self._dims:
            return self._dims.index(axis)
        has_no_channels = option == "channel_axis" and self._dims and isinstance(axis, str)
        if axis is None or not applies or has_no_channels:
            return None
        shape = tuple(self._array.shape)
        if type(axis) is not int or not -len(shape) <= axis < len(shape):
            raise ValueError(
                f"{self.name}: expected data.{option} to be an axis of "
                f"{(*self._dims,) or shape}, got {axis!r}"
            )
        return axis % len(shape)


def as_numbers(name: str, array: Any) -> Any:
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name}: expected real numbers, got {_describe(array)}")
    return array


def _find(arrays: Arrays, role: str, name: str) -> Any:
    if (found := arrays.find(name)) is None:
        on_cells = sorted(arrays.at_cells().keys() - arrays.keys()) if arrays.at_cells else []
        cells = f", and on the cells {on_cells}" if on_cells else ""
        raise ValueError(
            f"expected an array {name!r} for {role}, found {sorted(arrays)}{cells}"
            + _HINTS.get(name, "")
        )
    return arrays[found]


def _describe(array: Any) -> str:
    if array.dtype.kind == "U":
        for row, cells in enumerate(array.reshape(len(array), -1), 1):
            try:
                cells.astype(float)
            except ValueError:
                return f"the text {', '.join(cells)!r} in row {row}"
    return str(array.dtype)
