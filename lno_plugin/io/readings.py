"""Tables of sensors: a row for each, with its coordinates and perhaps what it read."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.checks import check_values
from ..data.samples import Samples
from .arrays import reading, spelling
from .formats import tables
from .formats.tables.coordinates import columns_for_axes
from .formats.tables.names import is_label, numbering_among, times_among, without_unit
from .formats.tables.points import with_vectors
from .formats.tables.samples import rows_of_samples
from .formats.tables.table import Columns
from .views import as_numbers

_GIVEN_Z = "the mesh's z"


def read_places(source: Any, dim: int, in_time: bool) -> list[list[float]]:
    """Sensors' coordinates, from a table or a list."""
    if isinstance(source, str):
        path = Path(source).expanduser()
        with reading(source):
            columns = _read(path)
            source = _stacked(columns, _coordinates(columns, dim, in_time)).tolist()
    try:
        places = np.array(source, dtype=float)
    except (TypeError, ValueError):
        places = np.empty(0)
    if places.shape[1:] != (dim,) or not np.isfinite(places).all():
        raise ValueError(f"task.sensors: expected a table, or lists of {dim} finite coordinates")
    return places.tolist()


def read_readings(
    path: Path, fields: dict[str, int], dim: int, in_time: bool, z: float | None = None
) -> list[Samples]:
    """One sample, or one for each name in a column `sample`. A row without readings is a sensor
    that dropped out. `z` is that of a flat mesh, which the table may leave out."""
    with reading(path):
        columns = _read(path)
        # Arrays that nobody named are called y, which is a coordinate's name too.
        observed = fields.keys() - {"x", "y"}
        if z is not None and not columns_for_axes(columns.keys() - observed, 3):
            in_plane = _coordinates(columns, dim - 1, in_time, observed)
            columns[_GIVEN_Z] = np.full(len(columns[in_plane[0]]), z)
            coordinates = [*in_plane, _GIVEN_Z]
        else:
            coordinates = _coordinates(columns, dim, in_time, observed)
        arrays = with_vectors(columns)
        read = _readings(arrays, fields, coordinates)
        pos, x = _stacked(arrays, coordinates), _stacked(arrays, read)
        if x.shape[1] != sum(fields.values()):
            raise ValueError(f"expected readings with the channels {fields}, got {x.shape[1]}")

        samples = []
        has_reading = ~x.isnan().all(1).numpy()
        for name, own in (rows_of_samples(columns) or {"": np.arange(len(x))}).items():
            rows = own[has_reading[own]]
            if not len(rows):
                raise ValueError(f"expected at least one reading in sample {name or 0}, got none")
            samples.append(Samples({"pos": pos[None, rows], "x": x[None, rows]}, name=name))
            check_values(samples[-1], {"pos": coordinates, "x": read})
        return samples


def has_time(names: Iterable[str]) -> bool:
    """Whether a table with these columns says when each of its rows was taken."""
    return bool(times_among(names))


def _read(path: Path) -> Columns:
    if not path.is_file():
        raise FileNotFoundError(f"expected a file at {path}, found none")
    if path.suffix.lower() not in tables.SUFFIXES:
        raise ValueError("expected a table, such as a CSV file, with a row for each sensor")
    return tables.read_columns(path)


def _coordinates(
    columns: Columns, dim: int, in_time: bool, observed: Collection[str] = ()
) -> list[str]:
    """By name, never by order. With one axis in space, a column `y` is free to be a reading."""
    free = [name for name in columns if name not in observed]
    n_axes = dim - 1 if in_time else dim
    axes = columns_for_axes(free, n_axes)
    expected = ["x", "y", "z", *(f"Points:{i}" for i in range(3, n_axes))][:n_axes]
    times = []
    if in_time:
        times = times_among(free) or [name for name in free if without_unit(name) == "T"]
        expected = ["t", *expected]
    if len(axes) != n_axes or len(times) != dim - n_axes:
        raise ValueError(f"expected one column each for {', '.join(expected)}, got {[*columns]}")
    return times + axes


def _readings(arrays: Columns, fields: dict[str, int], coordinates: list[str]) -> list[str]:
    free = [name for name in arrays if name not in coordinates]
    named = [spelling(name, free) for name in fields]
    if all(named):
        return [name for name in named if name]
    numbering = numbering_among(arrays)
    others = [n for n in free if arrays[n].ndim == 1 and not is_label(n) and n not in numbering]
    # Any one name will do for an array that nobody named.
    if list(fields) == ["y"] and len(others) == fields["y"]:
        return others
    expected = f"{fields['y']} column of readings" if "y" in fields else f"columns {list(fields)}"
    raise ValueError(f"expected {expected} beside {coordinates}, got {others}")


def _stacked(arrays: Columns, names: list[str]) -> torch.Tensor:
    return torch.from_numpy(np.column_stack([as_numbers(name, arrays[name]) for name in names]))
