"""The lines of a text table: which of them are rows, and what separates their cells."""

import csv
import re
from itertools import islice

from .numbers import is_number

SPACES = r"\s+"
_NONE = ";"  # for a single column, any separator that its rows do not have

# A line goes on through a line break inside a quoted cell.
LINE = re.compile(r'(?:[^"\r\n]++|(?<![^\s,;])"(?:[^"]++|"")*+"(?![^\s,;])|")++')
COMMENT_SIGNS = "#%`="  # every comment has one of these
_COMMENT = re.compile(
    r"""[ \t]*(?: %
                | \#(?! N/A | NV\b | [A-Z/0]+[!?] | \#+[,;\t] )  # not a spreadsheet's error
                | ```
                | \w+[ ]?=[ ]*[^\s,;]*\s*$                       # NROW=20, as SU2 writes
              )""",
    re.VERBOSE,
)
# A single name above lines such as `1,5` is a single column.
_DECIMAL_COMMAS_ALONE = re.compile(r"[^\W\d][^,\n]*\n(?:[-+]?\d++(?:,\d++)? *+(?:[\r\n]++|\Z))++")
_SPACED_DECIMAL_COMMAS = re.compile(r"(?: *+[-+]?\d++(?:,\d++)?+(?:[eE][-+]?\d++)?+(?: ++|\Z)){2,}")
_ROWS_SAMPLED = 5


def is_comment(line: str) -> bool:
    """Whether the line is marked as a comment, or is a setting such as `NROW=20`."""
    return _COMMENT.match(line) is not None


def is_blank(line: str) -> bool:
    """Whether all the line's cells are empty."""
    return not line.strip().strip(' \t,;"')


def split(line: str, separator: str) -> list[str]:
    """The line's cells, without their quotes and padding."""
    if '"' not in line:
        return line.split() if separator == SPACES else [c.strip() for c in line.split(separator)]
    if separator == SPACES:
        line, separator = line.replace("\t", " ").strip(), " "
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def last_rows(text: str) -> list[str]:
    """A few lines from the end, which show a table's form better than its titles do."""
    size = 1024
    while True:
        lines = LINE.findall(text[-size:])
        is_whole_text = size >= len(text)
        uncut = lines if is_whole_text else lines[1:]
        rows = (line for line in reversed(uncut) if not is_blank(line) and not is_comment(line))
        sampled = list(islice(rows, _ROWS_SAMPLED))
        if is_whole_text or len(sampled) == _ROWS_SAMPLED:
            return sampled[::-1]
        size *= 8


def find_separator(text: str, rows: list[str]) -> str:
    """Of the signs that most of these rows have, the one that sets the most numbers apart."""

    def is_in_most(sign: str) -> bool:
        found = [sign in row for row in rows]
        return all(found[-2:]) or sum(found) > len(rows) / 2

    def count_numbers(separator: str) -> int:
        return sum(is_number(cell) for row in rows for cell in split(row, separator))

    # Commas come last, as they may be decimal.
    signs = [sign for sign in (";", "\t", ",") if is_in_most(sign)]
    if len(signs) > 1:
        return max(signs, key=count_numbers)
    if signs == [","] and _DECIMAL_COMMAS_ALONE.fullmatch(text):
        return _NONE
    if signs == [","] and _SPACED_DECIMAL_COMMAS.fullmatch(rows[-1]):
        return SPACES
    if signs:
        return signs[0]
    return SPACES if len(split(rows[-1], SPACES)) > 1 else _NONE
