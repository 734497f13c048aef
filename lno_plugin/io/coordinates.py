"""Which direction in space the name of a coordinate stands for."""

import re
from collections.abc import Sequence

_DIRECTIONS = ("x|lon|longitude", "y|lat|latitude", "z|depth|height|altitude|lev|level")
_NAME = r"(?:.*/)?(?:(?:coord(?:inate)?s?|grid|nav)[ _-]?)?(?:{})(?:s|[ _-]?coord\w*| ?[(\[].*)?"


def direction(name: str) -> int | None:
    """0, 1 or 2 for such names as `x`, `grid/y`, `lat` and `z-coordinate`."""
    for index, words in enumerate(_DIRECTIONS):
        if re.fullmatch(_NAME.format(words), name, re.I):
            return index
    return None


def directions(names: Sequence[str]) -> list[int] | None:
    """For each coordinate, which of x, y and z it is; None if the names do not say, or if that is
    just their order."""
    found = [index for index in map(direction, names) if index is not None]
    is_known = len(set(found)) == len(names)
    return found if is_known and found != list(range(len(names))) else None
