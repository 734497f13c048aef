"""What lists of sensors and tables of readings share: their file, and their coordinates."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch

from .formats import tables
from .formats.tables.coordinates import columns_for_axes
from .formats.tables.names import times_among, without_unit
from .formats.tables.table import Columns
from .views import as_numbers

_GIVEN_Z = "the mesh's z"


def read_table(path: Path, as_text: bool = False) -> Columns:
    if not path.is_file():
        raise FileNotFoundError(f"expected a file at {path}, found none")
    if path.suffix.lower() not in tables.SUFFIXES:
        raise ValueError("expected a table of sensors, such as a CSV file")
    return tables.read_columns(path, as_text)


def coordinates_among(
    columns: Columns,
    dim: int,
    in_time: bool,
    observed: Collection[str] = (),
    z: float | None = None,
) -> list[str]:
    """By name, never by order. With one axis in space, a column `y` is free to be a reading.

    `z` is that of a flat mesh. If the table leaves it out, it is added to the columns.
    """
    free = [name for name in columns if name not in observed]
    if z is not None and not columns_for_axes(free, 3):
        in_plane = coordinates_among(columns, dim - 1, in_time, observed)
        columns[_GIVEN_Z] = np.full(len(columns[in_plane[0]]), z)
        return [*in_plane, _GIVEN_Z]
    n_axes = dim - 1 if in_time else dim
    axes = columns_for_axes(free, n_axes)
    expected = axis_names(n_axes)
    times = []
    if in_time:
        times = times_among(free) or [name for name in free if without_unit(name) == "T"]
        expected = ["t", *expected]
    if len(axes) != n_axes or len(times) != dim - n_axes:
        raise ValueError(f"expected one column each for {', '.join(expected)}, got {[*columns]}")
    return times + axes


def axis_names(count: int) -> list[str]:
    return [*"xyz"][:count] if count <= 3 else [f"Points:{axis}" for axis in range(count)]


def stacked(arrays: Columns, names: list[str]) -> torch.Tensor:
    return torch.from_numpy(np.column_stack([as_numbers(name, arrays[name]) for name in names]))
