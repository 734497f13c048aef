"""`lno inspect`."""

import math
import shlex
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np

from ..io.arrays import MAX_SAMPLE_VALUES, dimensions, reading
from ..io.layout import ROLES
from ..io.sources import list_files, read_source
from ..io.suggestions import suggest_layout, suggest_table
from ..reports.table import align
from .config import override

_VALUES_READ = 2**24


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise ValueError(f"expected one file, folder or quoted pattern, got {arguments}")
    path = Path(arguments[0]).expanduser()
    files = list_files(path)
    source = read_source(path)  # held, since its file is open only as long as it is
    arrays = next(source)
    with reading(arrays.origin):
        cells: Any = arrays.at_cells() if arrays.at_cells else {}
        listed = {**arrays, **{f"{n} (cells)": cells[n] for n in cells if n not in ROLES}}
        rows = [_row(name, array) for name, array in listed.items()]
        options = {"data.train": str(path)} | suggest_layout(arrays, cells)
    options |= suggest_table(path) if path.is_dir() else {}

    among = f", the first of {len(files)} files" if arrays.single and files[1:] else ""
    print(arrays.origin + among)
    print(align([("array", "shape", "type", "range", ""), *rows], "<<<<<"))
    print("\nTo train, move what is known beforehand to data.inputs, and drop what is not needed:")
    print(shlex.join(["lno", "train", "data=files", *starmap(override, options.items())]))
    if "pos" not in arrays and not options.keys() & {"data.pos", "data.axes"}:
        print("Add data.pos=NAME for coordinates, or data.grid_dim=N for a grid without any.")


def _row(name: str, array: Any) -> tuple[str, str, str, str, str]:
    shape = tuple(array.shape)
    dims = dimensions(array)
    axes = ", ".join(f"{d}: {n}" for d, n in zip(dims, shape, strict=True)) if dims else None
    described = name, f"({axes})" if axes else str(shape), np.dtype(array.dtype).name
    if np.dtype(array.dtype).kind not in "biuf" or 0 in shape:
        return *described, "", ""
    if math.prod(shape[1:]) > MAX_SAMPLE_VALUES:
        return *described, "", "too large to read"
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
