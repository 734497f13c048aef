"""Numbers as people write them: `1234.5`, `1,234.5`, `1234,5`, `1.234,5` or `1 234,5`.

A cell such as `1.000` reads both ways. The other cells decide which mark is the decimal one.
They also decide whether `(1.5)` is an accountant's negative.
"""

import re
from typing import Any

import numpy as np

from ....support.lazy import pd
from .table import Columns

POINT, COMMA = ".", ","
_OTHER = {POINT: COMMA, COMMA: POINT}
_BETWEEN_THOUSANDS = " '’\xa0\u202f"
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}


def _grammar(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_BETWEEN_THOUSANDS}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    size = rf"(?:(?:{digits})(?:[ed][-+−]?\d+)?|inf|infinity)"
    # Between brackets, spaces would part a vector's components.
    return re.compile(rf"[-+−]?{size}|{size}[-−]|\((?!.* ){size}\)", re.I)


_NUMBER = {mark: _grammar(mark) for mark in (POINT, COMMA)}
# The spelling that Python reads; Fortran writes `1.5D-3`.
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−(dD", ".--ee", f"){_OTHER[mark]}{_BETWEEN_THOUSANDS}")
    for mark in (POINT, COMMA)
}
_COMPLEX = re.compile(r"[-+]?[\d.][\d.eE+-]*[ij]")
_FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    cell = cell if cell.isascii() else cell.translate(_FROM_FULL_WIDTH)
    return bool(
        _NUMBER[POINT].fullmatch(cell) or _NUMBER[COMMA].fullmatch(cell) or _COMPLEX.fullmatch(cell)
    )


def is_missing(cell: str) -> bool:
    """Whether the cell stands for no value."""
    return cell.lower() in _MISSING


def proven_marks(cells: list[str]) -> set[str]:
    """The decimal marks that some cell needs: `0.5` proves a point, and `1.000` proves nothing."""

    def proves(cell: str, mark: str) -> bool:
        return bool(_NUMBER[mark].fullmatch(cell)) and not _NUMBER[_OTHER[mark]].fullmatch(cell)

    return {mark for mark in (POINT, COMMA) if any(proves(cell, mark) for cell in cells)}


def to_numbers(columns: Columns, known_marks: set[str], separator: str) -> Columns:
    """Columns of text as numbers, where all their cells are numbers or missing.

    `known_marks` are the decimal marks of the table's other columns.
    """
    distinct = {name: _distinct_cells(column) for name, column in columns.items()}
    own_marks = {name: proven_marks(cells) for name, (_, cells) in distinct.items()}
    table_marks = known_marks.union(*own_marks.values())
    arrays = {}
    for name, (rows, cells) in distinct.items():
        mark = _decimal_mark(name, cells, own_marks[name], table_marks, separator)
        arrays[name] = _convert(cells, mark)[rows]
    return arrays


def _distinct_cells(column: Any) -> tuple[Any, list[str]]:
    """Each row's index into the distinct cells, and those."""
    rows, cells = pd.factorize(np.where(pd.isna(column), "", column))
    return rows, [str(cell).strip().translate(_FROM_FULL_WIDTH) for cell in cells.tolist()]


def _decimal_mark(
    name: str, cells: list[str], own_marks: set[str], table_marks: set[str], separator: str
) -> str:
    if len(own_marks) > 1:
        examples = [next(c for c in cells if mark in proven_marks([c])) for mark in (POINT, COMMA)]
        raise ValueError(f"{name}: expected decimal points or decimal commas, got both: {examples}")
    if own_marks:
        return next(iter(own_marks))
    unclear = next((c for c in cells if (POINT in c or COMMA in c) and is_number(c)), None)
    if unclear is None or table_marks == {COMMA}:
        return COMMA

    # Spreadsheets that write decimal commas separate by semicolons or tabs.
    if POINT in unclear:
        is_point = table_marks == {POINT} or (not table_marks and separator not in (";", "\t"))
    else:
        is_point = table_marks == {POINT} and separator != ";"
    if not is_point:
        raise ValueError(
            f"{name}: the {'point' if POINT in unclear else 'comma'} in {unclear!r} could mark "
            "decimals or thousands; save the table with commas between its columns, decimal "
            "points and no thousands separators"
        )
    return POINT


def _brackets_are_signs(cells: list[str]) -> bool:
    """Beside minus signs they mark something else, and a column of `(1,2)` alone may hold pairs."""
    has_minus = any(cell[0] in "-−" or cell[-1] in "-−" for cell in cells if len(cell) > 1)
    return not has_minus and any(cell[:1] != "(" and is_number(cell) for cell in cells)


def _convert(cells: list[str], mark: str) -> Any:
    """Numbers among text are respelled too, so that a message can point to the text."""
    plain = []
    kind: type[float | complex] = float
    brackets_are_signs = _brackets_are_signs(cells)
    for cell in cells:
        if _NUMBER[mark].fullmatch(cell) and (brackets_are_signs or cell[0] != "("):
            number = cell.translate(_TO_PYTHON[mark])
            plain.append(f"-{number[:-1]}" if number[-1] == "-" else number)
        elif _COMPLEX.fullmatch(cell):
            plain.append(cell.replace("i", "j"))
            kind = complex
        else:
            plain.append("nan" if is_missing(cell) else cell)
    try:
        return np.array([kind(cell) for cell in plain])
    except ValueError:
        return np.array(plain, dtype=str)
