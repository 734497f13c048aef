"""What a source's first file holds, and the options that would train on the source."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .arrays import MAX_SAMPLE_VALUES, TIME, Arrays, dimensions
from .gaps import mask_gaps
from .listing import as_series
from .sources import Files, read_all, read_each, read_source
from .suggestions import Suggestion, suggest, suggest_table, suggest_task

Row = tuple[str, ...]

_VALUES_READ = 2**24
_COMPUTED = ("pos", "weights", "normals", "mesh_weights", "mesh_normals")


class Inspection(NamedTuple):
    """`arrays` and a mesh's `blocks` are rows of text; `options` are those of `lno train`."""

    origin: str
    n_files: int
    counts: str
    arrays: list[Row]
    blocks: list[Row]
    suggestion: Suggestion
    options: dict[str, Any]
    remarks: list[str]


def inspect(path: Path) -> Inspection:
    """Only the first file is read, unless the files are the steps of a series."""
    files = _as_time_steps(read_source(path))
    table = suggest_table(path, list(files.entries)) if path.is_dir() else {}

    def look(arrays: Arrays) -> tuple[str, list[Row], list[Row], Suggestion]:
        return arrays.origin, [*_array_rows(arrays)], [*_block_rows(arrays)], suggest(arrays)

    looked = read_each(files.first(), look, lambda arrays, _: [None])
    origin, arrays, blocks, suggestion = next(looked)
    in_first = suggestion.n_samples * len(list(looked))

    data = {"train": str(path)} | suggestion.data
    if table:
        data |= table | {"params": [*data.get("params", []), *table["params"]]}
    options = {f"data.{key}": value for key, value in data.items()}
    n_samples = in_first * len(files.entries)
    if (sample := suggestion.sample) is not None:
        options |= suggest_task(sample, n_samples)
        parameters = sample.parameters | dict.fromkeys(table.get("params", ()), 1)
        suggestion = suggestion._replace(sample=replace(mask_gaps(sample), parameters=parameters))
    is_exact = in_first == 1 or len(files.entries) == 1
    counts = str(n_samples) if is_exact else f"{in_first} in the first file"
    remarks = [*_remarks(suggestion, options, n_samples)]
    return Inspection(
        origin, len(files.entries), counts, arrays, blocks, suggestion, options, remarks
    )


def _as_time_steps(files: Files) -> Files:
    """Numbered files are the steps of a series if each states one time, and the times differ."""
    series = as_series(files.entries)
    if not series:
        return files

    def stated_time(arrays: Arrays) -> list[float | None]:
        if arrays.mesh:
            return [arrays.mesh.last_time if len(arrays.mesh.steps) == 1 else None]
        times = np.unique(arrays[TIME][...]).tolist() if TIME in arrays else []
        return [times[0] if len(times) == 1 else None]

    members = set(series[0].members[:2])
    pair = replace(files, entries=[entry for entry in files.entries if entry.path in members])
    times = list(read_all(pair, stated_time))
    is_series = None not in times and len(set(times)) == len(times) == 2
    # Steady cases state the iteration that they ended at, but lie in folders of their own.
    in_one_folder = len({member.parent for member in series[0].members}) == 1
    return replace(files, entries=series) if is_series and in_one_folder else files


def _remarks(suggestion: Suggestion, options: dict[str, Any], n_samples: int) -> Iterator[str]:
    if options.get("data.targets") == []:
        yield "No array looks like a result; name the fields to learn in data.targets."
    elif suggestion.problem:
        yield f"That line needs more: {suggestion.problem}"
    elif n_samples < 3 and "data.split" not in options:
        yield "Training needs more samples: give data.train a folder or a pattern of such files."
    if "data.params" in options:
        yield "Drop from data.params any that is a result, or the model is told its answer."
    if "data.grid_dim" in options:
        yield "No coordinates were found; if an array has them, name it with data.pos=."


def _array_rows(arrays: Arrays) -> Iterator[Row]:
    if not (mesh := arrays.mesh):
        yield from (_row(name, array) for name, array in arrays.items())
        return
    interior, constants = mesh.indices("interior"), mesh.frame().constants
    points, cells = (mesh.select(interior, on_cells).arrays() for on_cells in (False, True))
    yield from (_row(name, points[name]) for name in points if not name.startswith("mesh_"))
    for name in cells:
        if name not in _COMPUTED and name not in constants:
            yield _row(f"{name} (cells)", cells[name])
    if len(mesh.steps) > 1:
        yield *_row(TIME, np.array(mesh.times))[:-1], "the arrays above are at the last"


def _block_rows(arrays: Arrays) -> Iterator[Row]:
    blocks = arrays.mesh.blocks if arrays.mesh else []
    for block in blocks if len(blocks) > 1 else ():
        names = ", ".join(dict.fromkeys(block.names(cells=False) + block.names(cells=True)))
        sizes = block.n_points, block.n_cells
        yield "/".join(block.path), block.type, *map(str, sizes), names


def _row(name: str, array: Any) -> Row:
    shape, dtype = tuple(array.shape), np.dtype(array.dtype)
    sides = [f"{dim}: {n}" for dim, n in zip(dimensions(array), shape, strict=False)]
    described = name, f"({', '.join(sides)})" if sides else str(shape), dtype.name
    if dtype.kind not in "biufc" or 0 in shape:
        return *described, "", ""
    if math.prod(shape[1:]) > MAX_SAMPLE_VALUES:
        return *described, "", "too large to read"

    rows = max(_VALUES_READ // math.prod(shape[1:]), 1)
    values = np.asarray(array[:rows] if shape else array[()])
    notes = ["in magnitude"] if dtype.kind == "c" else []
    values = np.abs(values) if dtype.kind == "c" else values.astype(float)
    finite = values[np.isfinite(values)]
    if finite.size < values.size:
        notes.append(f"{values.size - finite.size} NaN or infinite")
    if values.size < math.prod(shape):
        notes.append(f"of the first {rows}")
    span = f"{finite.min():.4g} to {finite.max():.4g}" if finite.size else ""
    return *described, span, ", ".join(notes)
