"""Options for a mesh or a table, whose positions are known."""

from itertools import filterfalse
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import TIME, Arrays
from ..coordinates import direction
from .names import is_bookkeeping, may_be_parameter

if TYPE_CHECKING:
    from ..formats.meshes.mesh import Mesh

Options = dict[str, Any]

# With fewer, a mesh's frames are taken for a steady solver's start and its result.
_FRAMES_OF_A_COURSE = 4
_CLOSE = 0.01  # of the domain's size: solvers have their own idea of a cell's centre


def guess_for_mesh(mesh: Mesh) -> Options:
    """The fields of the points, unless the cells have better ones, or the same."""
    constants = mesh.frame().constants
    sides = [mesh.select(mesh.indices("interior"), cells).arrays() for cells in (False, True)]
    (at_points, point_names), (at_cells, cell_names) = (
        _fields(side, [name for name in side if name not in constants]) for side in sides
    )
    options: Options = {"inputs": [], "targets": point_names}
    # Finite volume solvers add values at the points only for the picture's sake.
    is_interpolated = cell_names and all(name in sides[1] for name in point_names)
    if at_cells > at_points or is_interpolated:
        options["targets"] = cell_names
        options |= {"cells": True} if any(name in sides[0] for name in cell_names) else {}
    numbers = {name: value for name, value in constants.items() if value.size == 1}
    options |= _parameters(numbers)
    in_time = len(mesh.steps) >= _FRAMES_OF_A_COURSE and not mesh.is_steady
    return options | ({"time_axis": TIME} if in_time else {})


def guess_for_table(table: Arrays) -> Options:
    """A column with one value throughout is a parameter."""
    taken = {*table.coordinates, *table.numbering, table.time_column}
    names = [name for name in table if name not in taken and not _is_part(name, table)]
    options: Options = {}
    if "pos" not in table and names[:1] == ["column_0"]:  # a table without a header
        dim = min(len(names) - 1, 3)
        options["pos"], names = names[:dim], names[dim:]
    options |= {"inputs": [], "targets": _fields(table, names)[1]}
    others = {
        name: np.asarray(table[name][...]) for name in names if name not in options["targets"]
    }
    options |= _parameters(
        {n: a for n, a in others.items() if a.flat[0] and (a == a.flat[0]).all()}
    )
    in_time = TIME in table and len(np.unique(table[TIME][...])) > 1
    return options | ({"time_axis": TIME} if in_time else {})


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


def _parameters(constants: dict[str, Any]) -> Options:
    numbers = [name for name, value in constants.items() if value.dtype.kind == "f"]
    names = [name for name in numbers if may_be_parameter(name)]
    return {"params": names} if names else {}
