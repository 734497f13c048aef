"""A table with a row for each sample, matched to the samples' files."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from .arrays import reading
from .formats import tables


def rows_of_files(table: Path, files: list[Path]) -> list[dict[str, Any]]:
    """Each file's row, found by the column that names the files, or else their folders."""
    if not table.is_file():
        raise FileNotFoundError(f"expected a table at {table}, found none")
    with reading(table):
        text, values = tables.read_columns(table, as_text=True), tables.read_columns(table)
        spellings = [[getattr(f, part).casefold() for f in files] for part in ("stem", "name")]
        spellings.append([file.parent.name.casefold() for file in files])
        columns = [[cell.casefold() for cell in column] for column in text.values()]
        keys, names = max(
            ((column, names) for column in columns for names in spellings),
            key=lambda pair: len({*pair[0]} & {*pair[1]}),
        )
        rows: dict[str, list[int]] = defaultdict(list)
        for index, key in enumerate(keys):
            rows[key].append(index)
        if len(set(names)) < len(names):
            raise ValueError("expected files, or their folders, with distinct names")
        for file, name in zip(files, names, strict=True):
            if len(rows[name]) != 1:
                raise ValueError(f"expected one row that names {file.name}, got {len(rows[name])}")
    return [{column: cells[rows[name]] for column, cells in values.items()} for name in names]
