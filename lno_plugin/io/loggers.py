"""A logger's table, made into one with a row for each reading, its time and its position."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..support.lazy import pd
from .formats.tables.names import is_sample, numbering_among, split_unit, times_among, without_unit
from .formats.tables.numbers import is_number
from .formats.tables.samples import rows_of_samples
from .formats.tables.table import Columns
from .probes import Probes, as_key, name_column
from .sensor_tables import read_table
from .time_units import convert
from .views import as_numbers

_OTHER_TIMES = re.compile(
    r"time ?stamp|date ?(?:and )?time|elapsed(?: time)?|(?:time ?)?step|frame"
)
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d:\d\d(?:[.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)[./-]\d")
_DAY, _MONTHS = 86400, 12
_COMPONENTS = ("0xu", "1yv", "2zw")


class Clock(NamedTuple):
    """The training data's: its units, if they are known, and the time at which a record starts."""

    units: str | None = None
    start: float = 0.0


def time_column(names: Iterable[str]) -> str | None:
    """The column that says when each row was taken, if there is just one."""
    found = times_among(names) or [name for name in names if _OTHER_TIMES.fullmatch(as_key(name))]
    return found[0] if len(found) == 1 else None


def with_times(columns: Columns, clock: Clock, observed: Collection[str]) -> Columns:
    """With the time as `time`, in the clock's units. Dates count from each sample's first."""
    free = [name for name in columns if name not in observed]
    if not (name := time_column(free) or next((n for n in free if without_unit(n) == "T"), None)):
        return columns
    times, units = columns[name], clock.units and clock.units.partition(" since ")[0]
    if times.dtype.kind == "U" and not is_number(times[0]):
        times = convert(_seconds(name, times), "seconds", units)
        for rows in rows_of_samples(columns).values() or [slice(None)]:
            times[rows] += clock.start - times[rows].min()
    else:
        times = convert(as_numbers(name, times), split_unit(name)[1], units)
        _check_all_given(name, is_missing=~np.isfinite(times))
    return {"time": times} | {other: column for other, column in columns.items() if other != name}


def _seconds(name: str, cells: Any) -> Any:
    _check_all_given(name, is_missing=cells == "nan")
    if all(map(_TIME_OF_DAY.fullmatch, cells)):  # a record may run past midnight
        since_midnight = pd.to_timedelta([cell.replace(",", ".") for cell in cells])
        return np.unwrap(since_midnight.total_seconds().to_numpy(), period=_DAY)
    if not np.isnan(seconds := _since_the_first(cells, format="ISO8601")).any():
        return seconds
    # The order of day and month does not matter within one day.
    readings = [_in_order(cells, dayfirst) for dayfirst in _possible_orders(cells)]
    if (unclear := np.flatnonzero(readings[0] != readings[-1])).size:
        raise ValueError(
            f"{name}: expected numbers, or times like 2024-05-31 14:00:05 whose day and month "
            f"can be told apart; got '{cells[unclear[0]]}' in row {unclear[0] + 1}"
        )
    return readings[0]


def _check_all_given(name: str, is_missing: Any) -> None:
    if (rows := np.flatnonzero(is_missing)).size:
        raise ValueError(f"{name}: expected a time in every row, got none in row {rows[0] + 1}")


def _possible_orders(cells: Any) -> list[bool]:
    """Whether the day comes first. One day above 12 settles that for the whole column."""
    pairs = {found.groups() for found in map(_DAY_AND_MONTH.match, cells) if found}
    if not pairs:
        return [False]
    first_is_day, second_is_day = (np.array([*pairs], dtype=int).max(0) > _MONTHS).tolist()
    return [False, True] if first_is_day == second_is_day else [first_is_day]


def _in_order(cells: Any, dayfirst: bool) -> Any:
    """The first cell's form is quick to read. If others differ, each is read in its own."""
    with warnings.catch_warnings(action="ignore"):  # of a day that cannot come first
        form = pd.tseries.api.guess_datetime_format(str(cells[0]), dayfirst)
    if form and not np.isnan(seconds := _since_the_first(cells, format=form)).any():
        return seconds
    return _since_the_first(cells, format="mixed", dayfirst=dayfirst)


def _since_the_first(cells: Any, **form: Any) -> Any:
    moments = pd.to_datetime(cells, utc=True, errors="coerce", **form)
    return (moments - moments[0]).total_seconds().to_numpy(copy=True)


def with_positions(path: Path, columns: Columns, probes: Probes, fields: dict[str, int]) -> Columns:
    """Of a wide table, with columns for each probe, or a long one, with a column of their names."""
    if not probes:
        raise ValueError(
            f"expected coordinates, or probes= with a table of each probe's name and position; "
            f"got the columns {[*columns]}"
        )
    own = {name: _columns_of(name, columns, fields) for name in probes}
    if any(own.values()):
        columns, index = _lengthened(columns, own, fields)
    elif label := name_column(columns):
        index = _looked_up(label, read_table(path, as_text=True)[label], probes)
    else:
        raise ValueError(
            f"expected a column for each of the probes {', '.join(probes)}, or one named probe "
            f"that has their names; got {[*columns]}"
        )
    places = np.array([*probes.values()])[index]
    return columns | {f"Points:{axis}": column for axis, column in enumerate(places.T)}


def _columns_of(probe: str, columns: Columns, fields: dict[str, int]) -> list[str]:
    """A probe's, one for each channel; or none."""
    found = []
    for field, count in fields.items():
        for component in range(count):
            labels = _labels(field, component if count > 1 else None, is_alone=len(fields) == 1)
            keys = {
                as_key(f"{a} {b}") for label in labels for a, b in [(probe, label), (label, probe)]
            }
            found.append([name for name in columns if as_key(name) in keys])
    if any(found) and any(len(names) != 1 for names in found):
        expected = [f"{probe}_{f}" + f":{i}" * (n > 1) for f, n in fields.items() for i in range(n)]
        got = [name for names in found for name in names]
        raise ValueError(f"expected one column each like {', '.join(expected)}, got {got}")
    return [name for names in found for name in names]


def _labels(field: str, component: int | None, is_alone: bool) -> Iterator[str]:
    """What may stand beside a probe's name for this channel: `U:0`, `Ux`, or just `0`."""
    if component is None:
        marks = [""]
    else:
        marks = [*_COMPONENTS[component]] if component < len(_COMPONENTS) else [str(component)]
    for mark in marks:
        yield from (f"{field} {mark}", f"{field}{mark}")
        if is_alone:
            yield mark


def _lengthened(
    columns: Columns, own: dict[str, list[str]], fields: dict[str, int]
) -> tuple[Columns, Any]:
    """The long table, and each row's probe. Without times or names, each row was a sample."""
    kept = {name: c for name, c in columns.items() if name == "time" or is_sample(name)}
    used = {*kept, *numbering_among(columns), *(name for names in own.values() for name in names)}
    others = [name for name in columns if name not in used and columns[name].dtype.kind == "f"]
    if others and (absent := [probe for probe, names in own.items() if not names]):
        raise ValueError(
            f"expected a column for {', '.join(absent)}, got none, but {others}; name each "
            "column after its probe, and leave that of a dead probe empty"
        )
    alive = [index for index, names in enumerate(own.values()) if names]
    each = [[as_numbers(name, columns[name]) for name in names] for names in own.values() if names]
    readings, rows = np.concatenate(each, axis=1).T, len(each[0][0])
    readings[np.isnan(readings).any(1)] = np.nan
    if not kept and rows > 1:
        kept["sample"] = np.arange(1, rows + 1).astype(str)
    long = {name: np.tile(column, len(alive)) for name, column in kept.items()}
    parts = np.split(readings, np.cumsum([*fields.values()])[:-1], axis=1)
    for (field, count), part in zip(fields.items(), parts, strict=True):
        long[field] = part if count > 1 else part[:, 0]
    return long, np.repeat(alive, rows)


def _looked_up(label: str, names: Any, probes: Probes) -> Any:
    numbers = {as_key(name): number for number, name in enumerate(probes)}
    rows, distinct = pd.factorize(names)
    if unknown := [str(name) for name in distinct if as_key(name) not in numbers]:
        raise ValueError(f"{label}: expected names among {', '.join(probes)}, got {unknown[0]!r}")
    return np.array([numbers[as_key(name)] for name in distinct])[rows]
