"""From a table's text to its columns. pandas reads the rows, once it is told their form."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd

from . import lines, solvers
from .header import Form, find_header
from .names import is_label, is_sample
from .numbers import POINT, is_number, proven_marks, to_numbers
from .table import Columns, Table

_EMPTY = ["", "nan", "NaN"]
_TOTAL = re.compile(r"[\s\",;]*(?:(?:grand )?totals?|sum|summe|gesamt):?[ \"]*[,;\t]", re.I)


def parse_table(text: str, as_text: bool = False) -> Table:
    """The table in a text, without its titles, comments, blank rows and total."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    part = solvers.table_part(text)
    last_rows = lines.last_rows(part)
    if not last_rows:
        raise ValueError("expected a table, got an empty file, or only comments")
    form = Form(last_rows, lines.find_separator(part, last_rows))
    names, start = find_header(part, form)

    end = len(part)
    if _TOTAL.match(last_rows[-1]) and not is_sample(names[0]):
        end = part.rindex(last_rows[-1])
    body = _without_comments(part[start:end], names, form.separator)
    table = Table(_read_rows(body, names, form, as_text))
    return solvers.with_declarations(table, text, titles=part[:start])


def _without_comments(body: str, names: list[str], separator: str) -> str:
    def keep_if_row(line: re.Match[str]) -> str:
        if not lines.is_comment(line[0]):
            return line[0]
        # In a first column of names, `# 1` is a name.
        cells = lines.split(line[0], separator)
        is_row = is_label(names[0]) and len(cells) == len(names) and any(map(is_number, cells[1:]))
        return line[0] if is_row and separator != lines.SPACES else ""

    signs = [body.find(sign) for sign in lines.COMMENT_SIGNS if sign in body]
    if not signs:
        return body
    # Most comments are at the end, and going through the lines is slow.
    start = 0 if '"' in body else body.rfind("\n", 0, min(signs)) + 1
    return body[:start] + lines.LINE.sub(keep_if_row, body[start:])


def _read_rows(body: str, names: list[str], form: Form, as_text: bool) -> Columns:
    labels = [index for index, name in enumerate(names) if as_text or is_label(name)]
    mark = _evident_mark(body, form, labels)
    raw = _without_blank_rows(_read_cells(body, names, form, labels, mark))
    if not len(raw[0]):
        raise ValueError(f"expected rows below the header {names}, got none")
    for extra in raw[len(names) :]:
        if (rows := np.flatnonzero(~_is_empty(extra))).size:
            raise ValueError(
                f"expected {len(names)} columns, {names}, got more in row {rows[0] + 1}"
            )
    if form.separator == lines.SPACES and _is_empty(raw[len(names) - 1]).any():
        _refuse_short_rows(body, names)

    columns, unread = _named(raw, names), {}
    for name, column in columns.items():
        if column.dtype.kind in "biuf":
            columns[name] = column.astype(float, copy=False)
        elif as_text or is_label(name):
            columns[name] = column.astype(str)
        else:
            unread[name] = column
    return columns | to_numbers(unread, {mark} if mark else set(), form.separator)


def _evident_mark(body: str, form: Form, labels: list[int]) -> str | None:
    """The decimal mark, if a glance shows it. Otherwise every cell has to be looked at."""
    no_cell_has_comma = {",": '"' not in body, lines.SPACES: "," not in body}
    if no_cell_has_comma.get(form.separator):
        return POINT
    rows = form.rows[-2:]
    marks = proven_marks(cell for row in rows for i, cell in enumerate(row) if i not in labels)
    return marks.pop() if len(marks) == 1 else None


def _read_cells(
    body: str, names: list[str], form: Form, labels: list[int], mark: str | None
) -> list[Any]:
    """An array for each column: of numbers where pandas could read them all, or else of text."""
    first = lines.LINE.search(body)
    first_width = len(lines.split(first[0], form.separator)) if first else 0
    width = max(len(names), form.width, first_width)
    as_typed = labels if mark else range(width)
    frame = pd.read_csv(
        io.BytesIO(body.encode()),
        sep=form.separator,
        decimal=mark or POINT,
        header=None,
        names=range(width),
        converters=dict.fromkeys(as_typed, str.strip),
        na_values=_EMPTY,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    return [column.to_numpy() for _, column in frame.items()]


def _is_empty(column: Any) -> Any:
    if column.dtype.kind == "O":
        return pd.isna(column) | np.isin(column, _EMPTY)
    return np.isnan(column)


def _without_blank_rows(columns: list[Any]) -> list[Any]:
    if not _is_empty(columns[0]).any():
        return columns
    is_blank = np.all([_is_empty(column) for column in columns], axis=0)
    return [column[~is_blank] for column in columns]


def _refuse_short_rows(body: str, names: list[str]) -> None:
    """Between spaces an empty cell leaves no trace, and the cells after it move to the left."""
    for row in lines.LINE.findall(body):
        if not lines.is_blank(row) and len(lines.split(row, lines.SPACES)) < len(names):
            raise ValueError(f"expected {len(names)} columns, {names}, got the row {row!r}")


def _named(columns: list[Any], names: list[str]) -> Columns:
    """Fluent repeats the coordinates if they are among the chosen quantities."""
    named: Columns = {}
    for name, column in zip(names, columns, strict=False):
        if name in named and not pd.Series(named[name]).equals(pd.Series(column)):
            raise ValueError(f"expected distinct column names, got {name!r} more than once")
        if name:
            named[name] = column
    return named
