"""What a column's name says about it, in every kind of table. `coordinates` has the rest."""

import re
from collections.abc import Iterable
from functools import cache

from .table import Columns

_WITH_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]*)[)\]]")
_SYMBOL = (
    r"(?:[GMkhcdmµμun]?(?:m|g|s|K|N|Nm|Pa|J|W|V|A|Hz|S|[lL]|mol|bar|rad)"
    r"|(?:°|deg ?)?[CF]|°|deg(?:rees?)?|%|sec|min|h|rpm|ppm|dB|atm|[pk]si|in|ft|lb[fm]?)"
)
_FACTOR = rf"\(?{_SYMBOL}(?:\^?-?\d|⁻?[¹²³])?\)?"
_UNIT = re.compile(rf"[-–]|\[.*\]|\((?![\d.,]).*\)|(?:1/)?{_FACTOR}(?:[ /*·.]{_FACTOR})*")
_NUMBER = r"(?:id|no\.?|nr\.?|num|number|nummer|index|idx|#)"
_CASE = r"(?:sample|case|run|simulation|sim|trajectory|design|design[ _]?points?)"
_SAMPLE = re.compile(rf"{_CASE}(?:[ _-]?(?:name|{_NUMBER}))?", re.I)
_NAME = re.compile(r"name|(?:file|folder|directory)(?:[ _-]?(?:name|path))?", re.I)
_COUNTED = r"(?:node|knoten|point|vertex|cell|element|elem|row|time[ _]?step)"
_NUMBERING = re.compile(
    rf"(?:vtkOriginal|global[ _]?)?(?:{_COUNTED}[ _-]?(?:{_NUMBER}s?|label)?|{_NUMBER})"
    r"|Unnamed: \d+",
    re.I,
)
TOTAL = r"(?i:(?:grand )?totals?|sum|summe|gesamt):?"
_TIME = re.compile(r"(?:(?:flow|physical|solution|cur)[ _-]?)?time", re.I)
_STEP = re.compile(r"(?:time[ _]?)?step|frame", re.I)


@cache
def split_unit(name: str) -> tuple[str, str]:
    """`X [ m ]` gives `X` and `m`; the unit is empty if there is none."""
    match = _WITH_UNIT.fullmatch(name)
    return (match[1], match[2].strip()) if match else (name, "")


def without_unit(name: str) -> str:
    """`X [ m ]` gives `X`."""
    return split_unit(name)[0]


def is_unit(cell: str) -> bool:
    """Whether the cell is a unit such as `m/s` or `[any]`, or the dash that stands for none."""
    return _UNIT.fullmatch(cell) is not None


@cache
def is_sample(name: str) -> bool:
    """Whether the column says which sample a row belongs to: `sample`, `Case`, `run_id`."""
    return _SAMPLE.fullmatch(name) is not None


@cache
def is_label(name: str) -> bool:
    """Whether the column holds names, which stay text even if they look like numbers."""
    return is_sample(name) or _NAME.fullmatch(name) is not None


@cache
def is_numbering(name: str) -> bool:
    """Whether the name is that of node, cell or row numbers: `Node Number`, `PointID`, `no`."""
    return _NUMBERING.fullmatch(name) is not None


def numbering_among(columns: Columns) -> list[str]:
    """The columns with such a name and whole numbers; `NO` may be nitric oxide."""
    named = [name for name in columns if is_numbering(name) and columns[name].dtype.kind == "f"]
    return [name for name in named if (columns[name] == columns[name].round()).all()]


def times_among(names: Iterable[str]) -> list[str]:
    """The columns that are named as the time: those like `Time [s]`, or else `t`."""
    stems = {name: without_unit(name) for name in names}
    spelled_out = [name for name, stem in stems.items() if _TIME.fullmatch(stem)]
    return spelled_out or [name for name, stem in stems.items() if stem == "t"]


def possible_times_among(names: Iterable[str]) -> list[str]:
    """The columns that are the time only if something else says so. `T` is mostly a temperature."""
    stems = {name: without_unit(name) for name in names}
    return [name for name, stem in stems.items() if stem == "T" or _STEP.fullmatch(stem)]
