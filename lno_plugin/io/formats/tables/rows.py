"""Reads the rows of a text table with pandas, which is told their form."""

import io
import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ....support.lazy import pd
from . import lines
from .header import Form
from .names import is_label
from .numbers import POINT, proven_marks, to_numbers
from .table import Columns

_EMPTY = ["", "nan", "NaN"]
# Up to so many characters, it is quickest to parse a table, and to take its columns, all at once.
_SMALL = 2**20


class Body(NamedTuple):
    """Where in a text the rows are. Copying them out would take a fifth as long as parsing them."""

    text: str
    start: int
    end: int

    def find(self, sign: str) -> int:
        """Where in the text the rows first have this sign, or -1."""
        return self.text.find(sign, self.start, self.end)

    def has(self, sign: str) -> bool:
        """Whether the sign is anywhere in the rows."""
        return self.find(sign) >= 0


def read_rows(body: Body, names: list[str], form: Form, as_text: bool) -> Columns:
    """The columns that have a name. Blank rows are left out."""
    labels = [index for index, name in enumerate(names) if as_text or is_label(name)]
    mark = _evident_mark(body, form, labels)
    cells = _without_blank_rows(_read_cells(body, len(names), form, labels, mark))
    _check_widths(cells, body, names, form)

    columns, unread = _named(cells, names), {}
    for name, column in columns.items():
        if as_text or is_label(name):
            columns[name] = np.where(pd.isna(column), "", column.astype(str))
        elif column.dtype.kind in "biuf":
            columns[name] = column.astype(float, copy=False)
        else:
            unread[name] = column
    return columns | to_numbers(unread, {mark} if mark else set(), form.separator)


class _Stream(io.TextIOBase):
    def __init__(self, body: Body) -> None:
        self._text, self._position, self._end = body

    def read(self, size: int | None = -1) -> str:
        start = self._position
        self._position = self._end if size is None or size < 0 else min(start + size, self._end)
        return self._text[start : self._position]


def _evident_mark(body: Body, form: Form, labels: list[int]) -> str | None:
    """The decimal mark, if a glance shows it. Otherwise every cell has to be looked at."""
    if form.separator == "," and not body.has('"'):
        return POINT
    if form.separator == lines.SPACES and not body.has(","):
        return POINT
    rows = form.rows[-2:]
    marks = proven_marks([cell for row in rows for i, cell in enumerate(row) if i not in labels])
    return marks.pop() if len(marks) == 1 else None


def _read_cells(
    body: Body, n_names: int, form: Form, labels: list[int], mark: str | None
) -> list[Any]:
    """An array for each column: of numbers where pandas could read them all, or else of text."""
    first_row = lines.LINE.search(*body)
    first_width = len(lines.split(first_row[0], form.separator)) if first_row else 0
    indices = range(max(n_names, form.width, first_width))
    is_small = body.end - body.start <= _SMALL

    def read(as_typed: Collection[int]) -> list[Any]:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                _Stream(body),
                sep=form.separator,
                decimal=mark or POINT,
                header=None,
                names=indices,
                converters=dict.fromkeys(as_typed, str.strip),
                na_values=_EMPTY,
                keep_default_na=False,
                low_memory=not is_small,
                skipinitialspace=body.has('"') and body.has(' "'),  # which slows pandas down
            )
        if is_small and not as_typed and (values := frame.to_numpy()).dtype == float:
            return list(values.T)
        return [column.to_numpy() for _, column in frame.items()]

    if not mark:
        return read(as_typed=indices)
    columns = read(as_typed=labels)
    # A large table is read in chunks, so pandas may have made numbers of a text column's cells.
    mixed = [i for i in form.numeric if i in indices and columns[i].dtype.kind == "O"]
    return read(as_typed=labels + mixed) if set(mixed) - set(labels) else columns


def _is_empty(column: Any) -> Any:
    if column.dtype.kind != "O":
        return np.isnan(column)
    rows, distinct = pd.factorize(column, use_na_sentinel=False)
    return np.array([str(cell).strip() in _EMPTY for cell in distinct], dtype=bool)[rows]


def _without_blank_rows(columns: list[Any]) -> list[Any]:
    is_blank = _is_empty(columns[0])
    if not is_blank.any():
        return columns
    for column in columns[1:]:
        is_blank[is_blank] = _is_empty(column[is_blank])
    return [column[~is_blank] for column in columns]


def _check_widths(columns: list[Any], body: Body, names: list[str], form: Form) -> None:
    if not len(columns[0]):
        raise ValueError(f"expected rows below the header {names}, got none")
    for extra in columns[len(names) :]:
        if (rows := np.flatnonzero(~_is_empty(extra))).size:
            raise ValueError(f"expected the columns {names}, got more in row {rows[0] + 1}")
    # Between spaces an empty cell leaves no trace, and the cells after it move to the left.
    if form.separator == lines.SPACES and _is_empty(columns[len(names) - 1]).any():
        for row in lines.LINE.findall(*body):
            if not lines.is_blank(row) and len(lines.split(row, lines.SPACES)) < len(names):
                raise ValueError(f"expected the columns {names}, got the row {row!r}")


def _named(columns: list[Any], names: list[str]) -> Columns:
    """Fluent repeats the coordinates if they are among the chosen quantities."""
    named: Columns = {}
    for name, column in zip(names, columns, strict=False):
        if name in named and not pd.Series(named[name]).equals(pd.Series(column)):
            raise ValueError(f"expected distinct column names, got {name!r} more than once")
        if name:
            named[name] = column
    return named
