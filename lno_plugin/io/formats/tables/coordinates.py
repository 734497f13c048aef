"""Which columns are coordinates.

A table's coordinates are spelled alike: `x`, `y` or `X [m]`, `Y [m]` or `x-coordinate`,
`y-coordinate`. That tells them from a mass fraction `Y` or `Y(CO2)` beside them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from .names import split_unit, without_unit
from .table import Table

_WORD = r"(?:coord(?:inate)?s?|loc(?:ation)?|pos(?:ition)?|centroid|initial|points?)"
_SPELLINGS = [
    re.compile(r"(?:points|coordinates)[:_](?P<axis>\d)", re.I),
    re.compile(rf"(?P<axis>[xyzr])(?:[ _-]?{_WORD})?", re.I),
    re.compile(rf"{_WORD}[ _.\[-]?(?P<axis>[xyz])\]?", re.I),
]
_AXES = {"0": "x", "1": "y", "2": "z"}
_ORDER = "rxyz3456789"
_LENGTH = re.compile(r"[kcdmµμun]?m|in|ft", re.I)
_ANGLES = {"phi", "theta", "φ", "θ"}


class _Spelling(NamedTuple):
    """What the names of one set of coordinates have in common."""

    frame: str  # the name without its axis and unit; empty for a bare letter
    is_upper: bool
    unit: str  # "length" for any unit of length


class Coordinates(NamedTuple):
    """The columns in the order of their axes; or none, and why they cannot be told."""

    columns: list[str]
    doubt: str = ""


def find_coordinates(table: Table) -> Coordinates:
    """Those that the file declares, or else the one likely set."""
    if table.axes:
        return Coordinates(list(table.axes))
    sets = _likeliest_sets(table.columns)
    if not sets:
        return Coordinates([])
    axes = sets[0]
    readings = [list(other.values()) for other in sets]
    if axes.keys() >= {"x", "r"}:
        readings.append([name for axis, name in axes.items() if axis != "r"])
    elif further := _further_coordinates(axes, table):
        readings.append([*axes.values(), *further])
    if len(readings) == 1:
        return Coordinates(readings[0])
    return Coordinates(
        [], f"the coordinates could be {readings[0]} or {readings[1]}; say which with data.pos="
    )


def columns_for_axes(names: Collection[str], count: int) -> list[str]:
    """The columns of the first `count` axes, for when their number is known; or none.

    An axis that the likeliest set lacks may then be spelled in another way.
    """
    sets = _likeliest_sets(names)
    if len(sets) == 1 and list(sets[0]) in (["r"], ["r", "z"]) and len(sets[0]) == count:
        return list(sets[0].values())
    axes = {name: found[0] for name in names if (found := _axis_of(name))}
    columns = []
    for axis in _ORDER.removeprefix("r")[:count]:
        likely = [found[axis] for found in sets if axis in found]
        candidates = likely or [name for name in axes if axes[name] == axis]
        if len(candidates) != 1:
            return []
        columns.append(candidates[0])
    return columns


@cache
def _axis_of(name: str) -> tuple[str, _Spelling] | None:
    """The axis that a column is named after, such as `x` for `Points:0`, and how it is spelled."""
    for stem, unit in ((name, ""), split_unit(name)):
        for pattern in _SPELLINGS:
            if match := pattern.fullmatch(stem):
                axis = match["axis"]
                frame = stem[: match.start("axis")] + stem[match.end("axis") :]
                kind = "length" if _LENGTH.fullmatch(unit) else unit
                spelling = _Spelling(frame.lower(), axis.isupper() and not frame, kind)
                return _AXES.get(axis, axis.lower()), spelling
    return None


def _likeliest_sets(names: Iterable[str]) -> list[dict[str, str]]:
    """Sets of columns that are spelled alike, each by axis; several if they are equally likely."""
    sets: dict[_Spelling, dict[str, str]] = defaultdict(dict)
    for name in names:
        if found := _axis_of(name):
            axis, spelling = found
            sets[spelling][axis] = name
    for axes in sets.values():
        if axes.keys() >= {"r", "y"}:  # a distance, computed from the others
            del axes["r"]
    ranks = {spelling: _rank(spelling, axes) for spelling, axes in sets.items()}
    best = max(ranks.values(), default=None)
    return [_in_order(axes) for spelling, axes in sets.items() if ranks[spelling] == best]


def _rank(spelling: _Spelling, axes: dict[str, str]) -> tuple[bool, ...]:
    """The signs that a set is the coordinates, with the weightiest first."""
    has_first_axis = "x" in axes or axes.keys() >= {"r", "z"}
    # `Points:0` is what ParaView and `lno predict` write, beside fields of any name.
    is_paraview = spelling.frame in ("points:", "points_")
    has_fitting_unit = spelling.unit in ("", "length")
    # Capitals are also the usual names of mole, mass and mixture fractions.
    is_clear = spelling.frame != "" or (len(axes) > 1 and not spelling.is_upper)
    return is_paraview, has_first_axis, has_fitting_unit, is_clear


def _in_order(axes: dict[str, str]) -> dict[str, str]:
    return {axis: axes[axis] for axis in sorted(axes, key=_ORDER.index)}


def _further_coordinates(axes: dict[str, str], table: Table) -> list[str]:
    """Columns that are spelled differently, and yet might belong to this set."""
    if "r" in axes:
        return [name for name in table.columns if without_unit(name).lower() in _ANGLES]
    first = next(iter(axes.values()))
    column = table.columns[first]
    # Rows that rise along one axis need no other, and names that are spelled out are complete.
    is_line = len(axes) == 1 and column.dtype.kind == "f" and (np.diff(column) > 0).all()
    letter = without_unit(first)
    if is_line or len(letter) > 1:
        return []
    further = []
    for name in table.columns:
        if not (found := _axis_of(name)):
            continue
        axis, spelling = found
        is_free_axis = axis not in (*axes, "r") and spelling.unit in ("", "length")
        # Beside `x` and `y`, a capital `Z` is a mixture fraction; beside `x` alone, `Y` is open.
        if is_free_axis and (len(axes) == 1 or spelling.is_upper == letter.isupper()):
            further.append(name)
    return further
