"""Options for a mesh or a table, whose positions are known."""

from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from ..arrays import TIME, Arrays
from ..coordinates import direction
from .names import is_bookkeeping

# With fewer, a mesh's frames are taken for a steady solver's start and its result.
_FRAMES_OF_A_COURSE = 4
_CLOSE = 0.01  # of the domain's size: solvers have their own idea of a cell's centre


def guess_for_points(arrays: Arrays) -> dict[str, Any]:
    """The fields of the points if there are any, and else those of the cells."""
    if mesh := arrays.mesh:
        interior = mesh.indices("interior")
        sides = [mesh.select(interior, cells).arrays() for cells in (False, True)]
        constants = mesh.frame().constants
        found = [_fields(side, [n for n in side if n not in constants]) for side in sides]
        options: dict[str, Any] = {"targets": max(found, key=lambda own: own[0])[1]}
        if params := [name for name, value in constants.items() if _is_parameter(name, value)]:
            options["params"] = params
        in_time = len(mesh.steps) >= _FRAMES_OF_A_COURSE and not mesh.is_steady
    else:
        taken = {*arrays.coordinates, *arrays.numbering, arrays.time_column}
        names = [name for name in arrays if name not in taken and not _is_part(name, arrays)]
        options = {"targets": _fields(arrays, names)[1]}
        in_time = TIME in arrays and len(np.unique(arrays[TIME][...])) > 1
    return {"inputs": []} | options | ({"time_axis": TIME} if in_time else {})


class _Grade(NamedTuple):
    """What makes an array look like a solver's result, the weightiest first."""

    is_real: bool = False
    varies: bool = False
    is_whole: bool = False


def _fields(arrays: Arrays, names: list[str]) -> tuple[_Grade, list[str]]:
    """The likeliest to be results, and their grade."""
    grades = {}
    for name in filterfalse(is_bookkeeping, names):
        values = np.asarray(arrays[name][...])
        if values.dtype.kind in "biufc" and not _repeats_positions(name, values, arrays):
            is_uniform = np.array_equal(values[1:], values[:-1], equal_nan=True)
            is_whole = bool(np.isfinite(values).all())
            grades[name] = _Grade(values.dtype.kind in "fc", not is_uniform, is_whole)
    best = max(grades.values(), default=_Grade())
    return best, [name for name, grade in grades.items() if grade == best]


def _repeats_positions(name: str, values: Any, arrays: Arrays) -> bool:
    """Such as OpenFOAM's cell centres `C` and `Cx`, or a mesh's own `x`."""
    if "pos" not in arrays:
        return False
    pos = np.asarray(arrays["pos"][...])
    axis = direction(name.removeprefix("C"))
    same = pos if axis is None or axis >= pos.shape[-1] else pos[..., axis]
    return same.shape == values.shape and np.allclose(values, same, 0, _CLOSE * np.ptp(pos))


def _is_part(name: str, arrays: Arrays) -> bool:
    """Of a vector's components and a series' frames, only the whole is a field."""
    return name.rpartition(":")[0] in arrays or name.rpartition(" @ t=")[0] in arrays


def _is_parameter(name: str, value: Any) -> bool:
    is_number = value.size == 1 and value.dtype.kind == "f"
    return is_number and not is_bookkeeping(name) and name.lower() != TIME
