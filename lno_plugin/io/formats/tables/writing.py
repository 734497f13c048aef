"""CSV files that a spreadsheet opens safely."""

from pathlib import Path
from typing import Any

from ....support.lazy import pd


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
