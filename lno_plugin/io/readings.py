"""Tables of sensors: a row for each, with its coordinates and perhaps what it read."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.checks import check_values
from ..data.samples import Samples
from .arrays import Arrays, reading
from .formats import open_arrays
from .views import as_numbers

_UNIT = r"(?: ?[(\[].*[)\]])?"
_TIME = "t|time"
_SAMPLE = "sample"


def read_places(source: Any, dim: int, in_time: bool) -> list[list[float]]:
    """Sensors' coordinates, from a table or a list."""
    if isinstance(source, str):
        with open_arrays(Path(source).expanduser()) as table, reading(source):
            source = _stacked(table, _coordinates(table, dim, in_time)).tolist()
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
    with open_arrays(path) as table, reading(path):
        if z is not None and not _matching(table, "z|points[:_]2"):
            table["z"] = np.full(len(table[_coordinates(table, dim - 1, in_time)[0]]), z)
        coordinates = _coordinates(table, dim, in_time)
        columns = _readings(table, fields, coordinates)
        pos, x = _stacked(table, coordinates), _stacked(table, columns)
        if x.shape[1] != sum(fields.values()):
            raise ValueError(f"expected readings with the channels {fields}, got {x.shape[1]}")
        label = table.find(_SAMPLE)
        names = np.array([*map(_name, table[label])] if label else [""] * len(x))
        if 0 < (unnamed := np.isin(names, ["", "nan"])).sum() < len(names):
            raise ValueError(
                f"{label}: expected a name in every row, got none in row {unnamed.argmax() + 1}"
            )
        samples = []
        for name in dict.fromkeys(names):
            rows = torch.from_numpy(names == name) & ~x.isnan().all(1)
            if not rows.any():
                raise ValueError(f"expected at least one reading in sample {name or 0}, got none")
            samples.append(Samples({"pos": pos[None, rows], "x": x[None, rows]}, name=str(name)))
            check_values(samples[-1], {"pos": coordinates, "x": columns})
        return samples


def has_time(table: Arrays) -> bool:
    return bool(_matching(table, _TIME))


def _matching(table: Arrays, pattern: str) -> list[str]:
    return [name for name in _columns(table) if re.fullmatch(f"({pattern}){_UNIT}", name, re.I)]


def _coordinates(table: Arrays, dim: int, in_time: bool) -> list[str]:
    """By name, never by order. With one axis in space, a column `y` is free to be a reading."""
    if not table.spatial or table.at_cells:
        raise ValueError("expected a table, such as a CSV file, with a row for each sensor")
    patterns = [_TIME] * in_time
    patterns += [f"{axis}|points[:_]{i}" for i, axis in enumerate("xyz"[: dim - in_time])]
    patterns += [f"points[:_]{i}" for i in range(3, dim - in_time)]
    found = [_matching(table, pattern) for pattern in patterns]
    # `lno predict` writes Points:0 and so on, beside fields that may be called x or y.
    found = [[n for n in names if n.lower().startswith("points")] or names for names in found]
    if any(len(names) != 1 for names in found):
        expected = ", ".join(pattern.partition("|")[0] for pattern in patterns)
        raise ValueError(f"expected one column each for {expected}, got {_columns(table)}")
    return [names[0] for names in found]


def _readings(table: Arrays, fields: dict[str, int], coordinates: list[str]) -> list[str]:
    named = [table.find(name) for name in fields]
    if all(name and name not in coordinates for name in named):
        return [name for name in named if name]
    others = [n for n in _columns(table) if n not in coordinates and n != table.find(_SAMPLE)]
    # Arrays that nobody named are called y, so any one name will do for them.
    if list(fields) == ["y"] and len(others) == fields["y"]:
        return others
    expected = f"{fields['y']} column of readings" if "y" in fields else f"columns {list(fields)}"
    raise ValueError(f"expected {expected} beside {coordinates}, got {others}")


def _columns(table: Arrays) -> list[str]:
    return [name for name, column in table.items() if column.ndim == 1]


def _stacked(table: Arrays, names: list[str]) -> torch.Tensor:
    return torch.from_numpy(np.column_stack([as_numbers(name, table[name]) for name in names]))


def _name(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split())
