"""From a text file, a workbook or a Parquet file to named columns."""

import re
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, cast

import numpy as np

from ....support.extras import require
from ....support.lazy import bs4, pd
from .names import is_label
from .table import Columns, Table
from .text import parse_table

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".parquet")

# Tried in this order, unless a byte-order mark says otherwise.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")


def read_table(path: Path, as_text: bool = False) -> Table:
    """Columns that hold names stay text, as they were typed; with `as_text`, all columns do."""
    if not path.stat().st_size:
        raise ValueError("expected a table, got an empty file")
    match path.suffix.lower():
        case ".parquet":
            return _read_parquet(path, as_text)
        case ".xlsx":
            return parse_table(_sheet_as_csv(path), as_text)
        case _:
            return parse_table(_read_text(path), as_text)


def read_columns(path: Path, as_text: bool = False) -> Columns:
    """The columns of `read_table`."""
    return read_table(path, as_text).columns


def _read_text(path: Path) -> str:
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        decoded = bs4.UnicodeDammit(cast(bytes, content), user_encodings=_ENCODINGS)
        text = decoded.unicode_markup or ""
    start = text[:512]
    # One byte in ten of random data is such a character; text has a stray one at most.
    if len(_CONTROL_CHARACTER.findall(start)) > len(start) / 25:
        raise ValueError(
            "expected a text table, got a binary file in a format that is not supported; "
            "export it as CSV, or as a mesh"
        )
    return text


def _sheet_as_csv(path: Path) -> str:
    """Sheets have titles, blank rows and totals just as text tables have."""
    require("openpyxl", "xlsx")
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    with_data = [name for name in filled if _rows_with_numbers(sheets[name]) > 1]
    if len(with_data) > 1:
        raise ValueError(
            f"expected a workbook with numbers on one sheet, got the sheets {with_data}; "
            "save the one that is meant as a file of its own"
        )
    if not filled:
        raise ValueError("expected a table, got an empty workbook")
    return sheets[(with_data or filled)[0]].to_csv(header=False, index=False)


def _rows_with_numbers(sheet: Any) -> int:
    return sheet.map(pd.api.types.is_number).any(axis=1).sum()


def _read_parquet(path: Path, as_text: bool) -> Table:
    require("pyarrow", "parquet")
    frame = pd.read_parquet(path)
    if any(frame.index.names):
        frame = frame.reset_index()
    if frame.empty:
        raise ValueError(f"expected rows below the header {list(frame)}, got none")
    columns = {}
    for label, column in frame.items():
        name = str(label)
        if as_text or is_label(name):
            columns[name] = column.to_numpy(object, na_value="").astype(str)
        elif pd.api.types.is_numeric_dtype(column):
            columns[name] = column.to_numpy(float, na_value=np.nan)
        elif isinstance(column.iloc[0], np.ndarray) and column.map(np.shape).nunique() == 1:
            columns[name] = np.stack(column)
        else:
            columns[name] = column.astype(str).to_numpy(object).astype(str)
    return Table(columns)
