"""Times with units, such as `hours since 2000-01-01`, which NetCDF and Zarr files state."""

import re
from typing import Any

import numpy as np

from ..support.extras import require

_DAY = 86400
_YEAR = 365.242198781 * _DAY  # as the CF conventions define it
_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1e-9: "nanosecond ns",
        1e-6: "microsecond us µs",
        1e-3: "millisecond msec ms",
        1: "second sec s",
        60: "minute min",
        3600: "hour hr h",
        _DAY: "day d",
        7 * _DAY: "week",
        _YEAR / 12: "month",
        _YEAR: "year yr",
    }.items()
    for spelling in spellings.split()
}
_UNITS = re.compile(r"(?P<unit>.+?)(?: since (?P<epoch>.+?))?(?: \((?P<calendar>\w+)\))?", re.I)
_USUAL_CALENDARS = ("standard", "gregorian")


def units_of(array: Any) -> str | None:
    """The units of an array of times, with an unusual calendar: `days since 1-1-1 (noleap)`."""
    attributes = getattr(array, "attrs", {})
    units, calendar = (_text(attributes.get(name, "")) for name in ("units", "calendar"))
    if not units:
        return None
    return f"{units} ({calendar})" if calendar and calendar not in _USUAL_CALENDARS else units


def convert(values: Any, units: str | None, wanted: str | None) -> Any:
    """The same moments in the `wanted` units. Times without units are taken as they are."""
    values = np.asarray(values, dtype=float)
    if not units or not wanted or units == wanted:
        return values
    ours, theirs = _UNITS.fullmatch(units), _UNITS.fullmatch(wanted)
    try:
        if not ours or not theirs:
            raise ValueError("they are not units of time")
        seconds = values * _seconds(ours["unit"]) + _seconds_between(theirs, ours)
        return seconds / _seconds(theirs["unit"])
    except ValueError as error:
        raise ValueError(f"expected times in {wanted!r}, got {units!r}: {error}") from error


def _seconds(unit: str) -> float:
    for spelling in (unit.lower(), unit.lower().removesuffix("s")):
        if spelling in _SECONDS:
            return _SECONDS[spelling]
    raise ValueError(f"{unit!r} is not a unit of time")


def _seconds_between(start: re.Match[str], end: re.Match[str]) -> float:
    """From one epoch to the other."""
    if not start["epoch"] and not end["epoch"]:
        return 0
    if not start["epoch"] or not end["epoch"]:
        raise ValueError("only one of them counts from a date")
    cftime = require("cftime", "netcdf")
    first, second = (
        cftime.num2date(0, f"seconds since {units['epoch']}", units["calendar"] or "standard")
        for units in (start, end)
    )
    real_calendars = {"standard", "proleptic_gregorian", "julian"}
    if {first.calendar, second.calendar} <= real_calendars:
        second = second.change_calendar(first.calendar)
    if first.calendar != second.calendar:
        raise ValueError("their calendars differ")
    return (second - first).total_seconds()


def _text(value: Any) -> str:
    return " ".join((value.decode() if isinstance(value, bytes) else str(value)).split())
