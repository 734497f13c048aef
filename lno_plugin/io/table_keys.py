"""Finds the column of a table that names the samples' files, and by it each file's row.

A cell may hold a file's name, that of a folder above it, or the number in either.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from .formats.tables.names import is_label, is_numbering
from .formats.tables.table import Columns

_FOLDERS_ABOVE = 4
# A whole number, and the word before it: `run` and `12` in `run_012`.
_NUMBERED = re.compile(r"([^\W\d_]*)[ _=-]?(?<![\d.])0*(\d+)(?!\.?\d)")

Names = Sequence[str]  # one for each file


class _Evidence(IntEnum):
    """How sure it is that a column that fits the files is meant to name them."""

    SAME_NUMBERS = 0  # which row numbers are by chance
    FEW_WORDS = 1  # the names of a few files, which may be mentioned in notes
    NAMED_AS_KEY = 2  # numbers in a column such as `case`
    NAMED_IN_PATH = 3  # numbers in a column `run`, for `run_12`
    SAME_WORDS = 4
    SAME_WORDS_AS_KEY = 5


class _Numbers(NamedTuple):
    """A number that tells the files apart."""

    level: int  # 0 in their own names, 1 in their folders', and so on
    word: str  # which stands before it
    digits: Names


class _Match(NamedTuple):
    column: str
    evidence: _Evidence
    rows: list[list[int]]  # for each file, all that name it

    @property
    def found(self) -> int:
        return sum(map(bool, self.rows))

    @property
    def covers_most(self) -> bool:
        return self.found > len(self.rows) / 2


def match_rows(columns: Columns, files: list[Path]) -> tuple[str, list[int]]:
    """The key column, and each file's row. All `columns` are text."""
    levels = _levels(files)
    if not levels:
        raise ValueError("expected files, or their folders, with distinct names")
    words = [names for paths in levels for names in _spellings(paths)]
    numbers = _numbers(levels)
    matches = []
    for name, column in columns.items():
        cells = [_plain(cell) for cell in column.tolist()]
        by_words = list(_match_words(name, cells, words))
        # `1.10` and `007` are names first, and numbers only if that finds more files.
        most = max((match.found for match in by_words), default=-1)
        by_numbers = [m for m in _match_numbers(name, cells, numbers) if m.found > most]
        matches += by_numbers or by_words

    # A key that lacks most files is still the key, but a few equal numbers are chance.
    matches = [m for m in matches if m.evidence > _Evidence.SAME_NUMBERS or m.covers_most]
    if not matches:
        raise ValueError(f"expected one row that names {_shown(files[0], files)}, got 0")
    best = _best(matches, files)
    for file, rows in zip(files, best.rows, strict=True):
        if len(rows) != 1:
            raise ValueError(
                f"expected one row that names {_shown(file, files)}, got {len(rows)} "
                f"in the column {best.column!r}"
            )
    return best.column, [row for [row] in best.rows]


def _best(matches: list[_Match], files: list[Path]) -> _Match:
    """The match with the best evidence. Others as good must agree with it."""
    best = max(matches, key=lambda match: (match.evidence, match.found))
    for other in matches:
        if other.evidence != best.evidence:
            continue
        for file, ours, theirs in zip(files, best.rows, other.rows, strict=True):
            if len(ours) == len(theirs) == 1 and ours != theirs:
                raise ValueError(
                    f"{_shown(file, files)} could be row {ours[0] + 1}, by the column "
                    f"{best.column!r}, or row {theirs[0] + 1}, by {other.column!r}; "
                    "remove or rename the one that does not name the files"
                )
    return best


def _match_words(name: str, cells: list[str], words: list[Names]) -> Iterator[_Match]:
    for names in words:
        # The cells may be whole paths, from another machine.
        length = names[0].count("/") + 1
        ends = ["/".join(cell.split("/")[-length:]) for cell in cells]
        rows = _rows_with(names, ends)
        matched = [word for word, found in zip(names, rows, strict=True) if found]
        if not matched:
            continue
        if all(word.isdecimal() for word in matched):
            evidence = _Evidence.NAMED_AS_KEY if is_label(name) else _Evidence.SAME_NUMBERS
        elif is_label(name):
            evidence = _Evidence.SAME_WORDS_AS_KEY
        else:
            evidence = _Evidence.SAME_WORDS if len(matched) > len(rows) / 2 else _Evidence.FEW_WORDS
        yield _Match(name, evidence, rows)


def _match_numbers(name: str, cells: list[str], numbers: list[_Numbers]) -> Iterator[_Match]:
    """`run_012` is the row with `Run 12` in any column, or with `12` in one such as `run`."""
    if any(cell.startswith("-") for cell in cells):  # is `angle-5` the row 5, or the row -5?
        return
    parsed = [_NUMBERED.fullmatch(cell.removesuffix(".0")) for cell in cells]
    words_in_cells = {match[1] for match in parsed if match}

    def rows_for(own: _Numbers) -> list[list[int]]:
        keys = [match[2] if match and match[1] in ("", own.word) else "" for match in parsed]
        return _rows_with(own.digits, keys)

    def is_named_by(word: str) -> bool:
        before, found, after = name.casefold().partition(word)
        is_in_name = found and not before and (not after or is_numbering(after.strip(" _-")))
        return bool(is_in_name) or word in words_in_cells

    if not words_in_cells:
        return
    if named := [own for own in numbers if own.word and is_named_by(own.word)]:
        for own in named:
            yield _Match(name, _Evidence.NAMED_IN_PATH, rows_for(own))
    elif is_label(name) or is_numbering(name):
        evidence = _Evidence.NAMED_AS_KEY if is_label(name) else _Evidence.SAME_NUMBERS
        for own in numbers:
            # Without a word to go by, a number further up the path may be anything.
            if own.level == numbers[0].level and "" in words_in_cells:
                yield _Match(name, evidence, rows_for(own))


def _rows_with(names: Names, keys: list[str]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return [rows.get(name, []) for name in names]


def _levels(files: list[Path]) -> list[list[Path]]:
    """The files, then their folders and so on, for as long as these are distinct."""
    levels: list[list[Path]] = []
    paths = [file.absolute() for file in files]
    while len(set(paths)) == len(paths) and paths[0].name and len(levels) <= _FOLDERS_ABOVE:
        levels.append(paths)
        paths = [path.parent for path in paths]
    return levels


def _spellings(paths: list[Path]) -> Iterator[Names]:
    """The shortest ends that tell the paths apart, with and without a file's suffix."""
    variants = [paths]
    if paths[0].suffix and not paths[0].is_dir():
        variants.append([path.with_suffix("") for path in paths])
    for variant in variants:
        for length in range(1, len(paths[0].parts)):
            names = [_plain("/".join(path.parts[-length:])) for path in variant]
            if len(set(names)) == len(names):
                yield names
                break


def _numbers(levels: list[list[Path]]) -> list[_Numbers]:
    numbers = []
    for level, paths in enumerate(levels):
        stems = [path.name if path.is_dir() else path.stem for path in paths]
        numbered = [_NUMBERED.findall(_plain(stem)) for stem in stems]
        for place in zip(*numbered, strict=False):
            words, digits = zip(*place, strict=True)
            if len(set(digits)) == len(digits) and len(set(words)) == 1:
                numbers.append(_Numbers(level, words[0], digits))
    return numbers


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").rstrip("/")


def _shown(file: Path, files: list[Path]) -> str:
    """The file's name, with its folder if others have that name too."""
    is_shared = sum(other.name == file.name for other in files) > 1
    return f"{file.parent.name}/{file.name}" if is_shared else file.name
