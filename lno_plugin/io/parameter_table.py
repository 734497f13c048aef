"""A table with a row for each sample, matched to the samples' files."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import reading
from .formats import tables
from .formats.tables.names import is_label, numbering_among
from .formats.tables.table import Columns
from .table_keys import match_rows


def rows_of_files(table: Path, files: list[Path]) -> list[dict[str, Any]]:
    """Each file's row, by column, as arrays of one value. A case's folder counts as a file."""
    _, columns = _matched(table, files)
    return [
        {name: _parsed(name, column[row : row + 1]) for name, column in columns.items()}
        for row in range(len(files))
    ]


def parameter_names(table: Path, files: list[Path]) -> list[str]:
    """The columns of numbers, without those that name the files or number the rows."""
    key, columns = _matched(table, files)
    no_parameters = {key, *numbering_among(columns)}
    numeric = [n for n, c in columns.items() if c.dtype.kind == "f" and not np.isnan(c).all()]
    return [name for name in numeric if name not in no_parameters]


def row_names(table: Path) -> list[str] | None:
    """What the table calls its rows: in a column such as `case`, or else in a first one of text."""
    columns = _read(table)
    first = next(iter(columns))
    for name in (*filter(is_label, columns), first):
        cells = columns[name].tolist()
        if columns[name].dtype.kind == "U" and len(set(cells) - {""}) == len(cells):
            return cells
    return None


def _matched(table: Path, files: list[Path]) -> tuple[str, Columns]:
    """The key column's name, and the columns with a row for each file."""
    values, text = _read(table), _read(table, as_text=True)
    with reading(table):
        key, rows = match_rows(text, files)
    return key, {name: _parsed(name, column[rows]) for name, column in values.items()}


def _parsed(name: str, cells: Any) -> Any:
    """Text in a column's other rows, such as `failed` for a run, does not count."""
    if cells.dtype.kind == "U" and not is_label(name):
        with suppress(ValueError):
            return cells.astype(float)
    return cells


def _read(table: Path, as_text: bool = False) -> Columns:
    if not table.is_file():
        raise FileNotFoundError(f"expected a table at {table}, found none")
    with reading(table):
        return tables.read_columns(table, as_text)
