"""Finds the table in a text, among titles, comments and totals."""

import re

from . import lines, solvers
from .header import Form, find_header
from .names import TOTAL, is_label, is_sample
from .numbers import is_number
from .rows import Body, read_rows
from .table import Table

_TOTAL = re.compile(rf'[\s",;]*{TOTAL}[ "]*[,;\t]')


def parse_table(text: str, as_text: bool = False) -> Table:
    """The table in a text. Columns of names stay text; with `as_text`, all columns do."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    part = solvers.table_part(text)
    last_rows = lines.last_rows(part)
    if not last_rows:
        raise ValueError("expected a table, got an empty file, or only comments")
    form = Form(last_rows, lines.find_separator(part, last_rows))
    names, start = find_header(part, form)

    # In a column of samples, `Total` may be a name, and `samples` tells by the numbers.
    has_total = _TOTAL.match(last_rows[-1]) and not is_sample(names[0])
    end = part.rindex(last_rows[-1]) if has_total else len(part)
    body = _without_comments(Body(part, start, end), names, form.separator)
    table = Table(read_rows(body, names, form, as_text))
    return solvers.with_declarations(table, text, titles=part[:start])


def _without_comments(body: Body, names: list[str], separator: str) -> Body:
    def keep_if_row(line: re.Match[str]) -> str:
        if not lines.is_comment(line[0]):
            return line[0]
        # In a first column of names, `# 1` is a name.
        cells = lines.split(line[0], separator)
        is_row = is_label(names[0]) and len(cells) == len(names) and any(map(is_number, cells[1:]))
        return line[0] if is_row and separator != lines.SPACES else ""

    signs = [place for place in map(body.find, lines.COMMENT_SIGNS) if place >= 0]
    if not signs:
        return body
    # Going through the lines is slow, and most comments are at the end.
    text, start, end = body
    cut = start if body.has('"') else max(start, text.rfind("\n", start, min(signs)))
    rest = lines.LINE.sub(keep_if_row, text[cut:end])
    if not rest.strip():
        return Body(text, start, cut)
    rows = text[start:cut] + rest
    return Body(rows, 0, len(rows))
