"""Finds a text table's column names, among titles, comments and rows of numbers."""

import re
from itertools import islice, zip_longest
from typing import NamedTuple

from .lines import LINE, SPACES, is_blank, is_comment, split
from .names import is_unit
from .numbers import is_missing, is_number

_MAX_TITLE_LINES = 200
# A word with its unit, and with what COMSOL adds: `u (m/s) @ t=0.1, k=2`.
_NAME_WITH_UNIT = re.compile(
    r"\S+(?: \((?:[^()]|\([^()]*\))*\)| \[[^\]]*\])?(?: @ .*?=[^\s,]+(?:, \S+=[^\s,]+)*)?"
)

Line = re.Match[str]


class Header(NamedTuple):
    """The columns' names, empty for a column without one, and where in the text the rows start."""

    names: list[str]
    start: int


class Form:
    """What a table's last rows say about all its rows.

    Attributes:
        separator: What stands between the cells.
        rows: The cells of those rows.
        numeric: The indices of the columns with numbers.
        width: How many cells a row has, with any empty ones at its end.
    """

    def __init__(self, last_rows: list[str], separator: str) -> None:
        self.separator = separator
        self.rows = [split(row, separator) for row in last_rows]
        columns = zip_longest(*reversed(self.rows), fillvalue="")
        self.numeric = {i for i, cells in enumerate(columns) if any(map(is_number, cells))}
        # In a short table, the rows before these may be titles.
        surely_rows = self.rows[-2:]
        self.width = max(map(len, surely_rows))
        self._used_width = min(map(_used_width, surely_rows))
        self._filled = max(sum(map(bool, cells)) for cells in surely_rows)

    def count(self, cells: list[str]) -> tuple[int, int]:
        """How many numbers and how many words a line has, in the columns with numbers."""
        present = [c for i, c in enumerate(cells) if i in self.numeric and not is_missing(c)]
        numbers = sum(map(is_number, present))
        return numbers, len(present) - numbers

    def has_units(self, cells: list[str]) -> bool:
        """Whether a line has units and nothing else in the columns with numbers."""
        present = [cell for i, cell in enumerate(cells) if i in self.numeric and cell]
        return bool(present) and all(map(is_unit, present))

    def is_full(self, cells: list[str]) -> bool:
        """A title fills fewer cells than a row does; a header may leave one out, for an index."""
        has_index = self._filled > 2 or cells[0] == ""
        needed = self._filled - 1 if has_index else self._filled
        return sum(map(bool, cells)) >= needed

    def fits(self, names: list[str]) -> bool:
        """Whether there is a name for each of the rows' cells, and a cell for each name."""
        return len(names) >= self._used_width and _used_width(names) <= self.width


def find_header(text: str, form: Form) -> Header:
    """The last line of words above the first row of numbers, or else the comment above that row.

    A row of units below it is passed over. A table that starts with its numbers has the columns
    `column_0`, `column_1`, ...
    """
    headings, start, first_row = _read_to_first_row(text, form)
    if headings and (names := _as_names(headings[-1][0], form)):
        _refuse_second_header(headings, form)
        return Header(names, start)
    if first_row is None:
        raise ValueError(f"expected a header of {form.width} names and rows below it, got none")

    above = [line for line in LINE.findall(text, 0, first_row.start()) if re.search(r"\w", line)]
    if not above:
        return Header([f"column_{i}" for i in range(_used_width(form.rows[-1]))], first_row.start())
    if is_comment(above[-1]) and (names := _as_names(above[-1].lstrip("%# "), form)):
        return Header(names, first_row.start())
    raise ValueError(
        f"expected a header of {form.width} names above the row {first_row[0]!r}, got {above[-1]!r}"
    )


def _read_to_first_row(text: str, form: Form) -> tuple[list[Line], int, Line | None]:
    """The lines that could be the header, where they end with any units, and the first row."""
    lines = (line for line in LINE.finditer(text) if not is_comment(line[0]))
    headings: list[Line] = []
    end, first_with_numbers = 0, None
    for line in islice(lines, _MAX_TITLE_LINES):
        if is_blank(line[0]):
            continue
        cells = split(line[0], form.separator)
        if not form.numeric and form.is_full(cells):
            return [line], line.end(), None
        numbers, words = form.count(cells)
        if headings and not numbers and form.has_units(cells):
            end = line.end()
        elif words > numbers and form.is_full(cells):
            headings.append(line)
            end = line.end()
        elif numbers:
            # Above any heading, a line with a word in it may be a title, such as `Run,7`.
            is_only_numbers = all(is_number(cell) or is_missing(cell) for cell in cells)
            if headings or (is_only_numbers and form.is_full(cells)):
                return headings, end, line
            first_with_numbers = first_with_numbers or line
    return headings, end, first_with_numbers


def _as_names(line: str, form: Form) -> list[str] | None:
    """Solvers do not quote a name that has a separator in it, or use another in the header."""
    if form.fits(names := split(line, form.separator)):
        # A cell may have a line break before its unit, and NumPy's `# x, y` stands above spaces.
        return [re.sub(r"\s*\n\s*", " ", name).removesuffix(",") for name in names]
    line = line.strip()
    readings = [re.split(r"\s{2,}", line), re.split(r",(?! )", line)]
    if "," not in line or form.separator == SPACES:
        readings.append(_NAME_WITH_UNIT.findall(line))
    return next((names for names in readings if len(names) > 1 and form.fits(names)), None)


def _refuse_second_header(headings: list[Line], form: Form) -> None:
    """A row of text between the names and the numbers would pass for the names."""
    if len(headings) < 2 or form.separator == SPACES:
        return
    upper, lower = (split(line[0], form.separator) for line in headings[-2:])
    if len(upper) == len(lower) > 2 and all(upper):
        raise ValueError(
            f"expected one row of names and then numbers, got {lower} below {upper}; "
            "if those are units, put them in square brackets"
        )


def _used_width(cells: list[str]) -> int:
    """The number of cells, up to the last that is filled."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width
