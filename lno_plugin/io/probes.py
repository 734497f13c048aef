"""Lists of probes: a name and a position in space for each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import reading
from .formats.tables.names import is_numbering, times_among, without_unit
from .sensor_tables import coordinates_among, read_table, stacked

Probes = dict[str, list[float]]

_NAMES = re.compile(
    r"(?:probe|sensor|channel|station)(?:[ _-]?(?:name|id|no\.?))?|name|label|tag", re.I
)


def read_probes(source: Any, dim: int, z: float | None = None) -> Probes:
    """From a table, lists of coordinates, or a dict. Without names they are P1, P2, ...

    `z` is that of a flat mesh, which may be left out.
    """
    if isinstance(source, str):
        with reading(source):
            return _checked(*_from_table(Path(source).expanduser(), dim, z), dim, z)
    if isinstance(source, dict):
        return _checked([str(name) for name in source], [*source.values()], dim, z)
    return _checked(numbered(len(source)), source, dim, z)


def numbered(count: int) -> list[str]:
    return [f"P{number + 1}" for number in range(count)]


def lacks_times(source: Any, dim: int) -> bool:
    """Whether a table or a list of sensors has only the `dim` coordinates in space."""
    if not isinstance(source, str):
        return isinstance(source, list) and np.shape(source[0]) == (dim,)
    with reading(source):
        names = read_table(Path(source).expanduser())
    return not times_among(names) and "T" not in map(without_unit, names)


def names_probes(column: str) -> bool:
    """Whether the column says which probe a row belongs to."""
    return _NAMES.fullmatch(column) is not None


def name_column(columns: Iterable[str]) -> str | None:
    return next((c for kind in (names_probes, is_numbering) for c in columns if kind(c)), None)


def as_key(name: str) -> str:
    """Names that differ only in case, in their separators or by a unit are the same."""
    words = re.split(r"[\s_:./-]+", without_unit(unicodedata.normalize("NFKC", name).strip()))
    return " ".join(filter(None, words)).casefold()


def _from_table(path: Path, dim: int, z: float | None) -> tuple[list[str], Any]:
    columns = read_table(path)
    places = stacked(columns, coordinates_among(columns, dim, in_time=False, z=z)).numpy()
    texts = [name for name, column in columns.items() if column.dtype.kind == "U"]
    if not (label := name_column([*texts, *columns]) or next(iter(texts), None)):
        return numbered(len(places)), places
    return [" ".join(name.split()) for name in read_table(path, as_text=True)[label]], places


def _checked(names: list[str], source: Any, dim: int, z: float | None) -> Probes:
    try:
        places = np.array(source, dtype=float)
    except TypeError, ValueError:
        places = np.empty(0)
    if z is not None and places.shape[1:] == (dim - 1,):
        places = np.c_[places, np.full(len(places), z)]
    if places.shape != (len(names), dim):
        raise ValueError(f"probes: expected a table, or lists of {dim} coordinates in space")
    for row, (name, place) in enumerate(zip(names, places, strict=True), 1):
        if not as_key(name) or not np.isfinite(place).all():
            raise ValueError(
                f"probes: expected a name and coordinates, got {name!r}, {place} in row {row}"
            )
    distinct = {"names": [*map(as_key, names)], "places": [*map(str, places.tolist())]}
    for what, keys in distinct.items():
        key, count = Counter(keys).most_common(1)[0]
        if count > 1:
            raise ValueError(f"probes: expected distinct {what}, got {key} {count} times")
    return dict(zip(names, places.tolist(), strict=True))
