"""From a file, a folder or a pattern to named arrays: many samples at once, or one at a time."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .arrays import Arrays
from .formats import READERS, meshes, open_arrays, tables
from .parameter_table import rows_of_files


def read_source(path: Path, table: Path | None = None) -> Iterator[Arrays]:
    """Each `Arrays` is open until the next is asked for. `table` has a row for each sample file."""
    files = list_files(path, table)
    rows = rows_of_files(table, files) if table else [{}] * len(files)
    if path.is_file() and not table:
        with open_arrays(path) as arrays:
            yield from groups(arrays)
    elif files[0].suffix.lower() == ".npy" and not table:
        with ExitStack() as stack:
            opened = [stack.enter_context(open_arrays(file)) for file in files]
            yield Arrays({name: a for arrays in opened for name, a in arrays.items()}, str(path))
    else:
        progress = tqdm(files, desc="Reading", leave=False, disable=None, delay=1)
        for file, row in zip(progress, rows, strict=True):
            with open_arrays(file) as arrays:
                arrays.single = True
                yield _with_row(arrays, row)


def list_files(path: Path, table: Path | None = None) -> list[Path]:
    """The data files, all of one kind, in natural order: case_2 before case_10."""
    if path.is_file():
        return [path]
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    kinds = defaultdict(list)
    for file in found:
        is_table = table is not None and file.resolve() == table.resolve()
        if file.suffix.lower() in READERS and not file.name.startswith(".") and not is_table:
            kinds[file.suffix.lower()].append(file)
    if kinds.keys() & {".xdmf", ".xmf"}:  # their storage
        kinds.pop(".h5", None)
    if kinds.keys() - set(tables.SUFFIXES):  # notes, and tables of parameters
        kinds = defaultdict(list, {s: f for s, f in kinds.items() if s not in tables.SUFFIXES})
    if not kinds:
        raise FileNotFoundError(f"expected data at {path}, found none")
    if len(kinds) > 1:
        raise ValueError(
            f"{path}: expected data files of one kind, got {', '.join(sorted(kinds))}; "
            f"choose with a pattern such as '{path / ('*' + min(kinds))}'"
        )
    return sorted(*kinds.values(), key=_natural)


def groups(arrays: Arrays) -> Iterator[Arrays]:
    """A file with a numbered group for each sample, such as `0023/data`, holds single samples."""
    if not arrays or not all(re.match(r"\d+/", name) for name in arrays):
        yield arrays
        return
    members: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, array in arrays.items():
        group, _, rest = name.partition("/")
        members[group][rest] = array
    for group in sorted(members, key=int):
        yield Arrays(members[group], f"{arrays.origin}, group {group}", name=group, single=True)


def as_groups(samples: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The names under which `groups` finds these samples again."""
    return {f"{i}/{name}": a for i, sample in enumerate(samples) for name, a in sample.items()}


def is_mesh(origin: str) -> bool:
    return Path(origin).suffix.lower() in meshes.SUFFIXES


def _natural(path: Path) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def _with_row(arrays: Arrays, row: dict[str, Any]) -> Arrays:
    # A column must not hide a field: tables often list such results as a mean pressure `p`.
    arrays.update({name: value for name, value in row.items() if name not in arrays})
    if at_cells := arrays.at_cells:
        arrays.at_cells = lambda: _with_row(at_cells(), row)
    return arrays
