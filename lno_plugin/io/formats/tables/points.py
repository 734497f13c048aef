"""A table with a row for each point, as a sample's arrays."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Arrays
from .coordinates import Coordinates, find_coordinates
from .files import read_table
from .names import numbering_among, possible_times_among, times_among
from .samples import rows_of_samples
from .series import as_times, rows_in_time, wide_series
from .table import Columns, Table

_COMPONENT = re.compile(r"(.+):(\d+)")


def open_table(path: Path, stack: ExitStack) -> Arrays:
    """The columns, and what they make up together.

    Coordinates make up `pos`, and `U:0`, `U:1`, ... a vector `U`. A table in time gives fields
    (times, points) and their `time`. A table with a column of sample names has `parts`.
    """
    table = read_table(path)
    has_pos = "pos" in table.columns or "pos:0" in table.columns
    coordinates = Coordinates([]) if has_pos else find_coordinates(table)
    has_points = has_pos or coordinates.columns or coordinates.doubt
    samples = rows_of_samples(table.columns) if has_points else {}
    # If each name has one row, this is a list of cases and not of their points.
    if len(samples) < 2 or all(len(rows) == 1 for rows in samples.values()):
        return _one_sample(table, coordinates)
    whole = _as_rows(table, coordinates)
    whole.parts = partial(_each_sample, table, coordinates, samples, path)
    return whole


def with_vectors(columns: Columns) -> Columns:
    """The columns, and beside components `U:0`, `U:1`, ... their vector `U`."""
    components: dict[str, dict[int, Any]] = defaultdict(dict)
    for name, column in columns.items():
        if match := _COMPONENT.fullmatch(name):
            components[match[1]][int(match[2])] = column
    return columns | {
        name: np.stack([parts[i] for i in sorted(parts)], axis=-1)
        for name, parts in components.items()
        if name not in columns
    }


def _each_sample(
    table: Table, coordinates: Coordinates, samples: dict[str, Any], path: Path
) -> Iterator[Arrays]:
    for name, rows in samples.items():
        origin = f"{path}, sample {name}"
        if len(rows) == 1:
            raise ValueError(f"{origin}: expected several points, got only row {rows[0] + 1}")
        arrays = _one_sample(table.take(rows), coordinates)
        arrays.origin, arrays.name = origin, name
        yield arrays


def _one_sample(table: Table, coordinates: Coordinates) -> Arrays:
    arrays = _as_rows(table, coordinates)
    is_wide_series = "time" in arrays and "time" not in table.columns
    if is_wide_series or not coordinates.columns:
        return arrays
    columns = table.columns
    others = [name for name in columns if name not in coordinates.columns]
    named_times = times_among(others)
    for name in named_times + possible_times_among(others):
        times = as_times(columns[name])
        rows = rows_in_time(times, [columns[axis] for axis in coordinates.columns])
        # Points that move are known by their numbers.
        if rows is None and arrays.numbering and name in named_times:
            rows = rows_in_time(times, [columns[arrays.numbering[0]]])
        if rows is not None:
            return _as_series(arrays, name, times, rows)

    # The rows of different times must not pass for one steady field.
    if changing := [name for name in named_times if len(np.unique(columns[name])) > 1]:
        time, space = changing[0], ",".join(coordinates.columns)
        del arrays["pos"]
        arrays.doubt = (
            f"expected numbers in {time!r} and the same points at each of its times; to learn in "
            f"space and time, set data.pos=[{time},{space}], or data.pos=[{space}] if {time!r} "
            "is not the time"
        )
    return arrays


def _as_rows(table: Table, coordinates: Coordinates) -> Arrays:
    columns = table.columns
    arrays = with_vectors(columns) | wide_series(columns)
    if coordinates.columns:
        arrays["pos"] = np.stack([columns[name] for name in coordinates.columns], axis=-1)
    return Arrays(
        arrays,
        single=True,
        spatial=True,
        coordinates=coordinates.columns,
        numbering=_numbering(columns, coordinates),
        doubt=coordinates.doubt,
    )


def _numbering(columns: Columns, coordinates: Coordinates) -> list[str]:
    """The columns that are named so, or else a first one that counts the rows."""
    if named := numbering_among(columns):
        return named
    name, column = next(iter(columns.items()))
    if not coordinates.columns or name in coordinates.columns or column[0] not in (0, 1):
        return []
    counts_rows = len(column) > 2 and (column == column[0] + np.arange(len(column))).all()
    return [name] if counts_rows else []


def _as_series(flat: Arrays, time_column: str, times: Any, rows: Any) -> Arrays:
    """`rows` has the table's row for each time and point."""
    arrays = {name: array[rows] for name, array in flat.items()}
    if (arrays["pos"] == arrays["pos"][0]).all():
        arrays |= {name: arrays[name][0] for name in ("pos", *flat.coordinates)}
    arrays[time_column] = arrays["time"] = times[rows[:, 0]]
    return Arrays(
        arrays,
        single=True,
        spatial=True,
        coordinates=flat.coordinates,
        numbering=flat.numbering,
        time_column=time_column,
        as_rows=lambda: flat,
    )
