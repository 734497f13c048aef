"""Which files in a folder, or in folders within it, are the samples."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .formats import containers, format_of, reader_of, tables

_MAX_DEPTH = 6
# A file that lists others stands for them. Each row may list files of the rows below it.
_INDEXES = (
    {".series", ".pvd"},
    {".vtm"},
    {".pvtu", ".pvtp", ".pvts", ".pvtr", ".pvti"},
    {".vtu", ".vtp", ".vts", ".vtr", ".vti", ".vtk"},
)
# So few tables beside folders of data are their parameters and notes.
_FEW_TABLES = 2
_SPLITS = {"train", "test", "val", "valid", "validation"}
_LAST_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)?(?:e[-+]?\d+)?)(\D*)", re.S)


class Entry(NamedTuple):
    """What is opened as one: a file, a case's folder, or `members` that belong together.

    Those are the .npy files of a folder, or if `numbers` tell their order, the steps of a series.
    """

    path: Path
    members: tuple[Path, ...] = ()
    numbers: tuple[float, ...] = ()


def list_entries(path: Path, table: Path | None = None) -> list[Entry]:
    """All of one kind, in natural order: case_2 before case_10."""
    if path.is_file() or (path.is_dir() and format_of(path)):
        return [Entry(path)]
    pattern = str(path)
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    listed = _visible(found, table)
    files = sorted(_data_among(listed, table, _MAX_DEPTH), key=_natural)
    if not files:
        for file in filter(Path.is_file, listed):
            reader_of(file)  # says that its format is not supported
        raise FileNotFoundError(f"expected data at {path}, found none")
    is_nested = not set(files) <= set(listed)
    _check_alike(files, path, is_nested)

    if format_of(files[0]) == ".npy":
        return _npy_folders(files)
    entries = [Entry(file) for file in files]
    # Old versions of foamToVTK number their files and list them nowhere.
    is_converted = is_nested and all(file.parent.name == "VTK" for file in files)
    return as_series(entries) or entries if is_converted else entries


def as_series(entries: Sequence[Entry]) -> list[Entry]:
    """Files whose paths differ only in their last number, as the steps of one sample.

    Empty if they do not fall into such series.
    """
    series: dict[tuple[str, str], dict[Path, str]] = defaultdict(dict)
    for entry in entries:
        match = _LAST_NUMBER.fullmatch(str(entry.path.with_suffix("")))
        if entry.members or not match:
            return []
        series[match[1], match[3]][entry.path] = match[2]
    if any(len(steps) < 2 for steps in series.values()):
        return []
    return [_series(start, steps) for (start, _), steps in series.items()]


def names_of(entries: Sequence[Entry]) -> list[str]:
    """The files' own names if these differ, and otherwise the parts of their paths that do."""
    paths = [(*entry.path.parent.parts, _stem(entry)) for entry in entries]
    names = [path[-1] for path in paths]
    if len(set(names)) == len(names):
        return names
    in_all = set.intersection(*map(set, paths))
    return ["_".join(part for part in path if part not in in_all) for path in paths]


def _stem(entry: Entry) -> str:
    path = Path(os.path.abspath(entry.path))  # noqa: PTH100
    if entry.members or format_of(path) != path.suffix.lower():
        return path.name
    return Path(path.name.removesuffix(".series")).stem


def _visible(paths: Iterable[Path], table: Path | None) -> list[Path]:
    def is_the_table(path: Path) -> bool:
        return table is not None and path.name == table.name and path.resolve() == table.resolve()

    return [
        path
        for path in paths
        if not (path.name.startswith((".", "~$")) or path.name in containers.NOT_DATA)
        and not is_the_table(path)
    ]


def _data_among(paths: list[Path], table: Path | None, depth: int) -> list[Path]:
    """Folders are looked into only if there is no data beside them."""
    kinds: dict[str | None, list[Path]] = defaultdict(list)
    for path in paths:
        kinds[format_of(path)].append(path)
    others = kinds.pop(None, [])
    own_tables = [path for kind in tables.SUFFIXES for path in kinds.pop(kind, [])]
    if cases := [path for path in kinds.get(".foam", []) if path.is_dir()]:
        return cases + [f for f in _in_folders(others, table, depth) if format_of(f) == ".foam"]
    if kinds.keys() & {".xdmf", ".xmf"}:  # their storage
        kinds.pop(".h5", None)
    if len(kinds) > 1:  # the mesh that the solver was given
        kinds.pop(".msh", None)
    listed = next((rank for rank, row in enumerate(_INDEXES) if row & kinds.keys()), len(_INDEXES))
    for kind in set().union(*_INDEXES[listed + 1 :]):
        kinds.pop(kind, None)
    if kinds:
        return [path for same_kind in kinds.values() for path in same_kind]
    if len(own_tables) > _FEW_TABLES:
        return own_tables
    return _in_folders(others, table, depth) or own_tables


def _in_folders(paths: list[Path], table: Path | None, depth: int) -> list[Path]:
    folders = filter(Path.is_dir, paths if depth else ())
    found = [_data_among(_visible(folder.iterdir(), table), table, depth - 1) for folder in folders]
    files = [file for own in found for file in own]
    return [file for file in files if format_of(file) not in tables.SUFFIXES] or files


def _check_alike(files: list[Path], path: Path, is_nested: bool) -> None:
    def refuse(got: Iterable[str], ending: str, example: Path) -> None:
        depth = len(example.parts) - len(path.parts)
        pattern = path.joinpath(*["*"] * (depth - 1), ending) if path.is_dir() else ending
        raise ValueError(
            f"{path}: expected data files of one kind, got {', '.join(sorted(got))}; "
            f"choose with a pattern such as '{pattern}'"
        )

    kinds = {format_of(file) or "": file for file in files}
    if len(kinds) > 1:
        refuse(kinds, f"*{min(kinds)}", kinds[min(kinds)])
    if not is_nested:
        return
    splits = _SPLITS & {part for file in files for part in file.parts[len(path.parts) :]}
    if len(splits) > 1:
        raise ValueError(
            f"{path}: expected one split, got the folders {', '.join(sorted(splits))}; "
            "give each as data.train=, data.val= or data.test="
        )
    # Such as volume_7.vtu and surface_7.vtu in every run's folder.
    roles = {(file.parent, re.sub(r"\d+", "*", file.name)) for file in files}
    repeated = {role for role, folders in Counter(role for _, role in roles).items() if folders > 1}
    shares_a_folder = len({folder for folder, _ in roles}) < len(roles)
    if len(repeated) > 1 and shares_a_folder and ".npy" not in kinds:
        refuse(repeated, min(repeated), files[0])


def _npy_folders(files: list[Path]) -> list[Entry]:
    """Each file is an array. Where names repeat, each folder is a sample or a batch of them."""
    if len({file.stem for file in files}) == len(files):
        return [Entry(Path(os.path.commonpath([file.parent for file in files])), tuple(files))]
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    return [Entry(folder, tuple(members)) for folder, members in folders.items()]


def _series(start: str, steps: dict[Path, str]) -> Entry:
    numbers = {file: float(number) for file, number in steps.items()}
    if len(set(numbers.values())) < len(numbers):  # ParaView's data0.1 and data0.10 are two steps
        numbers = {file: float(number.rpartition(".")[2]) for file, number in steps.items()}
    files = sorted(numbers, key=numbers.__getitem__)
    return Entry(Path(start.rstrip("._-= ")), tuple(files), tuple(map(numbers.__getitem__, files)))


def _natural(path: Path) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]
