"""One trajectory from a file for each time step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import TIME, TIME_DIMENSIONS, Arrays, Labelled, dimensions, reading
from .formats import open_arrays
from .time_units import convert, units_of


def open_steps(files: Sequence[Path], numbers: Sequence[float]) -> Arrays:
    """The times are those that the files state, or else the `numbers` in their names."""
    steps, stated, units = [], [], None
    for file in files:
        with open_arrays(file) as arrays, reading(file):
            name = TIME if arrays.mesh else _time_dimension(arrays)
            time = None if arrays.mesh else arrays.pop(name, None)
            units = units or units_of(time)
            stated.append(_stated_time(arrays, time, units))
            steps.append(arrays if arrays.mesh else _in_memory(arrays, name))
    is_stated = None not in stated and len(set(stated)) == len(stated)
    times: Any = stated if is_stated else numbers
    order = np.argsort(times)
    steps, times = [steps[i] for i in order], [times[i] for i in order]

    first = steps[0]
    if first.mesh:
        frames = [step.mesh.frame() for step in steps if step.mesh]
        whole = type(first.mesh)(frames.__getitem__, times).arrays()
    else:
        names = [name for name in first if all(name in step for step in steps)]
        whole = first
        whole.update({name: _stacked([step[name] for step in steps]) for name in names})
        whole[TIME] = Labelled(np.array(times), (TIME,), {"units": units} if units else {})
    whole.single, whole.mesh_file = True, first.mesh_file
    whole.origin = f"{files[0]} to {files[-1].name}"
    return whole


def _stated_time(arrays: Arrays, time: Any, units: str | None) -> float | None:
    if arrays.mesh:
        return arrays.mesh.last_time
    if time is None or time.dtype.kind not in "iuf":
        return None
    values = np.unique(convert(np.asarray(time[...]), units_of(time), units))
    return float(values[0]) if len(values) == 1 else None


def _time_dimension(arrays: Arrays) -> str:
    dims = (dim for array in arrays.values() for dim in dimensions(array))
    return next((dim for dim in dims if dim.lower() in TIME_DIMENSIONS), TIME)


def _in_memory(arrays: Arrays, time: str) -> Arrays:
    """Without a time axis of length 1, which NetCDF files keep."""
    for name, array in list(arrays.items()):
        dims, values = dimensions(array), np.array(array[...])
        if time in dims:
            values = values.squeeze(dims.index(time))
        arrays[name] = Labelled(values, tuple(dim for dim in dims if dim != time))
    return arrays


def _stacked(frames: list[Labelled]) -> Labelled:
    """What is the same at every step, such as the positions, gets no time axis."""
    first = frames[0]
    may_be_nan = first.dtype.kind in "fc"
    if all(np.array_equal(f.values, first.values, equal_nan=may_be_nan) for f in frames[1:]):
        return first
    if any(frame.shape != first.shape for frame in frames):
        raise ValueError("expected the same points at all times, got arrays of several shapes")
    axes = first.dims or tuple(f"axis_{index}" for index in range(len(first.shape)))
    return Labelled(np.stack([frame.values for frame in frames]), (TIME, *axes))
