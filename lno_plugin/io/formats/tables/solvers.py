"""What particular solvers put round their tables."""

import re

from .names import without_unit
from .table import Table

_TECPLOT = re.compile(r"^\s*VARIABLES\s*=.*^\s*ZONE\b", re.I | re.M | re.S)
_CFX_SECTION = re.compile(r"\n\[([A-Za-z ]+)\][ \t,;]*\r?(?=\n)")


def table_part(text: str) -> str:
    """The text that is one table: of a CFX export, its `[Data]` without the faces that follow."""
    start = text[:4096]
    if "=" in start and _TECPLOT.search(start):
        raise ValueError("expected a table, got a Tecplot file, which is read as a mesh from .dat")
    if start.startswith("% Model") and re.search(r"^% (Coordinates|Grid)\s*$", start, re.M):
        raise ValueError(
            "expected COMSOL's data format Spreadsheet, got Sectionwise or Grid, "
            "which are not supported; export it as a spreadsheet, or as VTU"
        )
    blocks = [body.strip("\r\n") for name, body in _cfx_sections(text) if name == "Data"]
    if not blocks:
        return text
    # An export of several locations repeats the header for each.
    headers, _, rows = zip(*(block.partition("\n") for block in blocks), strict=True)
    if len(set(headers)) > 1:
        raise ValueError(f"expected the same columns in each [Data] section, got {headers}")
    return "\n".join([headers[0], *rows])


def with_declarations(table: Table, text: str, titles: str) -> Table:
    """Takes the coordinates that COMSOL and CFX declare, and checks COMSOL's count of rows."""
    names = list(table.columns)
    if promised := re.search(r"% Nodes\W+(\d+)", titles):
        count = len(table.columns[names[0]])
        if count != int(promised[1]):
            raise ValueError(f"expected the {promised[1]} rows that the header states, got {count}")
    if dimension := re.search(r"% Dimension\W+([123])\b", titles):
        return Table(table.columns, names[: int(dimension[1])])
    if fields := dict(_cfx_sections(text[:4096])).get("Spatial Fields"):
        by_stem = {without_unit(name).casefold(): name for name in names}
        axes = [
            by_stem.get(field.strip().casefold()) for field in fields.strip(" ,\r\n").split(",")
        ]
        if all(axes):
            return Table(table.columns, [axis for axis in axes if axis])
    return table


def _cfx_sections(text: str) -> list[tuple[str, str]]:
    """Each `[Name]` with the text below it."""
    if "[Name]" not in text[:4096]:
        return []
    _, *parts = _CFX_SECTION.split("\n" + text)
    return list(zip(parts[::2], parts[1::2], strict=True))
