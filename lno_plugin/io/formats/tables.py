"""CSV and text tables, as ParaView, COMSOL and spreadsheets write them."""

import csv
import io
import re
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Arrays

SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_SPACES = r"\s+"
_COORDINATES = (r"points[:_](\d)", r"([xyz])(?: ?[(\[].*[)\]])?")
_COMSOL_NAME = r"\S+(?: \([^)]*\))?(?: @ .*?=[^\s,]+(?:, \S+=[^\s,]+)*)?"


def open_table(path: Path, stack: ExitStack) -> Arrays:
    """A row for each point. Coordinate columns also make up `pos`, components such as `U:0` and
    `U:1` a vector `U`, and COMSOL's `u @ t=0.1` columns a series `u` with its `time`."""
    columns = read_columns(path)
    arrays = columns | _vectors(columns) | _series(columns)
    coordinates = [] if "pos" in arrays else _coordinates(columns)
    if coordinates:
        arrays["pos"] = np.stack([columns[name] for name in coordinates], axis=-1)
    return Arrays(arrays, single=True, spatial=True, coordinates=coordinates)


def _coordinates(columns: dict[str, Any]) -> list[str]:
    for pattern in _COORDINATES:
        if found := {
            m[1].lower(): name for name in columns if (m := re.fullmatch(pattern, name, re.I))
        }:
            return [found[axis] for axis in sorted(found)]
    return []


def read_columns(path: Path, as_text: bool = False) -> dict[str, Any]:
    """Numbers where a whole column is numbers, and text otherwise."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"expected text in UTF-8; save it again as that ({error})") from error
    lines = [line.strip(" ") for line in text.split("\n") if line.strip(' \t,;"')]
    if not lines:
        raise ValueError("expected a table, got an empty file")
    separator, width = _separator(lines[-20:])
    names, start = _header(lines, separator, width)
    if twice := [name for name, n in Counter(names).items() if n > 1 and name]:
        raise ValueError(f"expected distinct column names, got {twice[0]!r} more than once")
    rows = [line for line in lines[start:] if not re.match(r"%|#(\s|$)", line)]  # #N/A is a cell
    if not rows:
        raise ValueError(f"expected rows below the header {names}, got none")
    if (promised := re.search(r"^% Nodes\W+(\d+)", text, re.M)) and int(promised[1]) != len(rows):
        raise ValueError(f"expected the {promised[1]} rows that the header states, got {len(rows)}")

    table = pd.read_csv(
        io.StringIO("\n".join(rows)),
        sep=separator,
        header=None,
        skipinitialspace=True,
        low_memory=False,
        dtype=str if as_text else None,
    )
    if table.shape[1] != len(names):
        raise ValueError(f"expected {len(names)} columns, {names}, got the row {rows[0]!r}")
    named = {name: table[index] for index, name in enumerate(names) if name}
    if as_text:
        return {name: column.fillna("").str.strip().to_numpy(str) for name, column in named.items()}
    return _numbers(named, _decimal_comma(rows, separator))


def _split(line: str, separator: str) -> list[str]:
    delimiter = " " if separator == _SPACES else separator
    line = line.replace("\t", " ") if separator == _SPACES else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _separator(lines: list[str]) -> tuple[str, int]:
    """The first that divides most of the lines; commas come late, as they may be decimal."""
    for separator in (";", "\t", ",", _SPACES):
        [(width, _)] = Counter(len(_split(line, separator)) for line in lines[::-1]).most_common(1)
        if width > 1:
            return separator, width
    return ",", 1


def _header(lines: list[str], separator: str, width: int) -> tuple[list[str], int]:
    """The column names, and where the rows start. Titles and comments above are passed over."""
    comments = next((i for i, line in enumerate(lines) if not line.startswith(("%", "#"))), 0)
    rows = [_split(line, separator) for line in lines[comments : comments + 100]]
    # A title fills fewer cells than the data does; an index column has no name.
    filled = max(sum(map(bool, cells)) for cells in rows[-2:])
    numbers = [sum(map(_is_number, cells)) * (len(cells) == width) for cells in rows]
    is_data = [2 * count > max(numbers) for count in numbers]
    start = comments + (is_data.index(True) if any(is_data) else 1)
    above = _split(lines[start - 1], separator) if start > comments else []
    if len(above) == width and sum(map(bool, above)) >= min(filled, max(filled - 1, 2)):
        _refuse_second_header(lines[comments : start - 1], above, separator)
        return above, start
    if comments and start == comments:
        last = lines[comments - 1].lstrip("%# ")
        for names in (
            _split(last, separator),
            re.split(r"\s{2,}", last),
            re.findall(_COMSOL_NAME, last),
        ):
            if len(names) == width:
                return names, start
    if start:
        raise ValueError(
            f"expected a header of {width} names above the row {lines[start]!r}, "
            f"got {lines[start - 1]!r}"
        )
    return [f"column_{index}" for index in range(width)], start


def _refuse_second_header(before: list[str], names: list[str], separator: str) -> None:
    """A row of units, or of text, between the names and the numbers would pass for the names."""
    cells = _split(before[-1], separator) if before else []
    if separator != _SPACES and len(cells) == len(names) > 2 and all(cells):
        raise ValueError(f"expected one row of names and then numbers, got {names} below {cells}")


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?|nan|-?inf", cell, re.I))


def _decimal_comma(rows: list[str], separator: str) -> bool:
    if separator == ",":
        cells = re.findall(r'"([^"]*)"', "\n".join(rows))
    else:
        cells = [c for row in rows if "," in row for c in _split(row, separator)]
    with_comma = [cell for cell in cells if "," in cell and _is_number(cell)]
    thousands = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
    if with_comma and all(re.fullmatch(thousands, cell) for cell in with_comma):
        raise ValueError(
            f"the comma in {with_comma[0]!r} could mark decimals or thousands; "
            "save the table with decimal points and no thousands separators"
        )
    return bool(with_comma)


def _numbers(columns: dict[str, Any], decimal_comma: bool) -> dict[str, Any]:
    arrays = {}
    for name, column in columns.items():
        if decimal_comma and column.dtype.kind == "f" and (column.dropna() % 1).any():
            raise ValueError(f"{name}: expected decimal commas as in other columns, got points")
        if column.dtype.kind in "biuf":
            arrays[name] = column.to_numpy(float)
            continue
        text = column.fillna("nan").astype(str).str.strip().str.replace("−", "-")
        if decimal_comma:
            if mixed := [cell for cell in text if "." in cell and _is_number(cell)]:
                raise ValueError(f"{name}: expected decimal commas, got {mixed[0]!r}")
            text = text.str.replace(",", ".")
        try:
            arrays[name] = text.to_numpy(str).astype(float)
        except ValueError:
            arrays[name] = text.to_numpy(str)
    return arrays


def _vectors(columns: dict[str, Any]) -> dict[str, Any]:
    components: dict[str, dict[int, Any]] = defaultdict(dict)
    for name, column in columns.items():
        if match := re.fullmatch(r"(.+):(\d+)", name):
            components[match[1]][int(match[2])] = column
    return {
        name: np.stack([parts[i] for i in sorted(parts)], axis=-1)
        for name, parts in components.items()
        if name not in columns
    }


def _series(columns: dict[str, Any]) -> dict[str, Any]:
    frames: dict[str, dict[float, Any]] = defaultdict(dict)
    for name, column in columns.items():
        if (match := re.fullmatch(r"(.+) @ t=([^\s,]+)", name)) and _is_number(match[2]):
            frames[match[1]][float(match[2])] = column
    series = {name: np.stack([*parts.values()]) for name, parts in frames.items()}
    return series and series | {"time": np.array([*next(iter(frames.values()))])}


def write_table(path: Path, arrays: dict[str, Any]) -> None:
    """Each array is (rows,) or (rows, components), which become `name:0`, `name:1`, ..."""
    columns = {}
    for name, array in arrays.items():
        parts = array.reshape(len(array), -1).T
        for index, part in enumerate(parts):
            label = name if len(parts) == 1 else f"{name}:{index}"
            columns[_as_text(label)] = [*map(_as_text, part)] if part.dtype.kind == "U" else part
    pd.DataFrame(columns).to_csv(path, index=False)


def _as_text(cell: str) -> str:
    """Spreadsheets would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
