"""Tables in time: wide ones with a column for each time, and long ones with a row for each."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from ....support.lazy import pd
from .table import Columns

_FRAME = re.compile(r"(.+) @ t=([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?: s)?")


def wide_series(columns: Columns) -> Columns:
    """COMSOL's columns `u @ t=0`, `u @ t=0.1`, ... as an array `u` (times, points) and `time`."""
    frames: dict[str, dict[float, Any]] = defaultdict(dict)
    for name, column in columns.items():
        if match := _FRAME.fullmatch(name):
            frames[match[1]][float(match[2])] = column
    if not frames:
        return {}
    times = {name: list(parts) for name, parts in frames.items()}
    first, *others = times
    for other in others:
        if times[other] != times[first]:
            raise ValueError(f"expected {first!r} and {other!r} at the same times, got others")
    series = {name: np.stack(list(parts.values())) for name, parts in frames.items()}
    return series | {"time": np.array(times[first])}


def as_times(column: Any) -> Any:
    """Dates such as `2027-01-04 10:00` as seconds after the first; anything else as it is."""
    if column.dtype.kind != "U":
        return column
    dates = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
    return column if dates.hasnans else (dates - dates.min()).total_seconds().to_numpy()


def rows_in_time(times: Any, identities: list[Any]) -> Any | None:
    """The row of each time and point, as (times, points); None unless each time has every point.

    A point is known by its values in the columns `identities`. Rows may come in any order.
    """
    n_points = np.count_nonzero(times == times[0])
    if times.dtype.kind != "f" or not 0 < n_points < len(times):
        return None
    # Most columns that are no time are told here, before anything is sorted.
    if n_points == 1 and any((column != column[0]).any() for column in identities):
        return None
    distinct, frame = np.unique(times, return_inverse=True)
    if len(distinct) * n_points != len(times):
        return None
    place = pd.DataFrame(dict(enumerate(identities)))
    # Two nodes may share a place, on either side of an interface. They keep their order.
    place["twin"] = place.groupby([frame, *place], dropna=False).cumcount()
    point = place.groupby(list(place), sort=False, dropna=False).ngroup().to_numpy()
    if point.max() + 1 != n_points:
        return None
    rows = np.empty((len(distinct), n_points), dtype=int)
    rows[frame, point] = np.arange(len(times))
    return rows
