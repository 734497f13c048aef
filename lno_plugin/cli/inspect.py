"""`lno inspect`."""

import math
import shlex
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Arrays
from ..data.arrays import dimensions, reading
from ..data.formats import tables
from ..data.layout import ROLES
from ..data.sources import list_files, read_source
from ..reports.table import align
from .config import override

_VALUES_READ = 2**24


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise ValueError(f"expected one file, folder or quoted pattern, got {arguments}")
    path = Path(arguments[0]).expanduser()
    files = list_files(path)
    with closing(read_source(path)) as source, reading(None):  # type: ignore[type-var]
        arrays = next(source)
        print(
            f"{arrays.origin}, the first of {len(files)} files"
            if arrays.single and files[1:]
            else arrays.origin
        )
        rows = [("array", "shape", "type", "range", "")]
        with reading(arrays.origin):
            rows += [_row(name, array) for name, array in arrays.items()]
            cells = arrays.at_cells() if arrays.at_cells else {}
            rows += [_row(f"{name} (cells)", cells[name]) for name in cells if name not in ROLES]
        print(align(rows, "<<<<<"))
        options = _suggest(arrays, cells)

    beside = (
        path.glob("*") if path.is_dir() and files[0].suffix.lower() not in tables.SUFFIXES else []
    )
    if table := next((file for file in beside if file.suffix.lower() == ".csv"), None):
        with reading(table):
            columns = tables.read_columns(table)
        numeric = [name for name, column in columns.items() if column.dtype.kind == "f"]
        options |= {"data.table": str(table), "data.params": numeric}

    overrides = [
        override(key, value) for key, value in ({"data.train": str(path)} | options).items()
    ]
    print("\nTo train, move what is known beforehand to data.inputs, and drop what is not needed:")
    print(shlex.join(["lno", "train", "data=files", *overrides]))
    if not (arrays.keys() & {"pos"} or options.keys() & {"data.pos", "data.axes"}):
        print("Add data.pos=NAME for coordinates, or data.grid_dim=N for a grid without any.")


def _row(name: str, array: Any) -> tuple[str, str, str, str, str]:
    shape = tuple(array.shape)
    dims = dimensions(array)
    axes = ", ".join(f"{d}: {n}" for d, n in zip(dims, shape, strict=True)) if dims else None
    described = name, f"({axes})" if axes else str(shape), np.dtype(array.dtype).name
    if np.dtype(array.dtype).kind not in "biuf" or 0 in shape:
        return *described, "", ""
    rows = max(_VALUES_READ // math.prod(shape[1:]), 1)
    values = np.asarray(array[:rows] if shape else array[()]).astype(float)
    finite = values[np.isfinite(values)]
    notes = [f"{values.size - finite.size} NaN or infinite"] * (finite.size < values.size)
    notes += [f"of the first {rows}"] * (values.size < math.prod(shape))
    return (
        *described,
        f"{finite.min():.4g} to {finite.max():.4g}" if finite.size else "",
        ", ".join(notes),
    )


def _suggest(arrays: Arrays, cells: dict[str, Any]) -> dict[str, Any]:
    """Options that name every field as a target, which is the mistake that leaks nothing."""
    options: dict[str, Any] = {}
    geometry = {*ROLES.values(), "normals", "triangles"} - (set() if arrays.spatial else {"x", "y"})
    if "y" in arrays and "pos" in arrays and not arrays.spatial:
        fields = ["y"]
    else:
        coordinates = [
            n for n in arrays if n.lower() in ("x", "y", "z") and len(arrays[n].shape) == 1
        ]
        if axes := [name for name in arrays if name.endswith("-coordinate") and name[0] in "xyz"]:
            options["data.axes"] = axes
        elif coordinates and "pos" not in arrays:
            options["data.pos"] = sorted(coordinates)
        points = len(arrays["pos"]) if arrays.spatial and "pos" in arrays else None
        fields = [
            name
            for name, array in arrays.items()
            if name not in {*geometry, *coordinates, "Points"}
            and np.dtype(array.dtype).kind in "biuf"
            and (points in array.shape if points else len(array.shape) > 1 - arrays.single)
            and name.rpartition(":")[0] not in arrays
            and name.partition(" @ t=")[0] in {name} | (set() if "time" in arrays else {*arrays})
        ] or [name for name in cells if name not in geometry]
        if fields != ["x", "y"]:
            options |= {"data.inputs": [], "data.targets": fields}
    if "time" in arrays and fields and fields[0] in arrays:
        shape = arrays[fields[0]].shape
        if (frames := math.prod(arrays["time"].shape)) in shape and frames > 1:
            start = int(not arrays.single and frames in shape[1:])
            options |= {"data.time_axis": shape.index(frames, start), "task": "rollout"}
    return options
