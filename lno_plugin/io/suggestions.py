"""A first guess at the options that read a source, for the user to correct."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Arrays, reading
from .formats import tables
from .layout import ROLES
from .sources import list_files

Options = dict[str, Any]

_NOT_FIELDS = {*ROLES.values(), "Points", "normals", "triangles"} - {"x", "y"}


def suggest_layout(arrays: Arrays, cells: dict[str, Any]) -> Options:
    """Every field is named as a target, which is the mistake that leaks nothing."""
    if arrays.keys() >= {"pos", "y"} and not arrays.spatial:
        return _time(arrays, "y")
    options: Options = {}
    vectors = sorted(
        n for n in arrays if n.lower() in ("x", "y", "z") and arrays[n].shape[1:] == ()
    )
    if axes := sorted(arrays.keys() & {f"{axis}-coordinate" for axis in "xyz"}):
        options["data.axes"] = axes
    elif vectors and "pos" not in arrays:
        options["data.pos"] = vectors
    taken = {*_NOT_FIELDS, *vectors, *arrays.coordinates}
    fields = [name for name in arrays if name not in taken and _is_field(arrays, name)]
    fields = fields or [name for name in cells if name not in taken]
    if sorted(fields) != ["x", "y"]:
        options |= {"data.inputs": [], "data.targets": fields}
    return options | (_time(arrays, fields[-1]) if fields else {})


def suggest_table(folder: Path) -> Options:
    """A CSV file among data files of another kind probably holds their parameters."""
    table = min(folder.glob("*.csv"), default=None)
    if table is None or list_files(folder)[0].suffix.lower() in (*tables.SUFFIXES, ".npy"):
        return {}
    with reading(table):
        columns = tables.read_columns(table)
    numeric = [name for name, column in columns.items() if column.dtype.kind == "f"]
    return {"data.table": str(table), "data.params": numeric}


def _is_field(arrays: Arrays, name: str) -> bool:
    shape = arrays[name].shape
    # Of a vector's components and a series' frames, only the whole is a field.
    wholes = name.rpartition(":")[0], name.rpartition(" @ t=")[0]
    if np.dtype(arrays[name].dtype).kind not in "biuf" or any(w in arrays for w in wholes):
        return False
    if arrays.spatial and "pos" in arrays:
        return len(arrays["pos"]) in shape
    return len(shape) >= (1 if arrays.single else 2)


def _time(arrays: Arrays, field: str) -> Options:
    frames = math.prod(arrays["time"].shape) if "time" in arrays else 0
    shape = arrays[field].shape if field in arrays else ()
    if frames < 2 or frames not in shape:
        return {}
    past_samples = int(not arrays.single and frames in shape[1:])
    return {"data.time_axis": shape.index(frames, past_samples), "task": "rollout"}
