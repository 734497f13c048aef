"""Reads and writes files by their suffix. Reading one never runs code from it.

A reader is a function `(path, stack)` that returns `Arrays` or any mapping of arrays, and leaves
what must stay open on the `ExitStack`. It is registered under its suffix, without the dot, in the
entry point group `lno_plugin.readers`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ...support import registry
from ...support.atomic import replacing
from ..arrays import Arrays, reading
from . import containers

Reader = Callable[[Path, ExitStack], Mapping[str, Any]]

WRITERS: dict[str, Callable[[Path, dict[str, Any]], None]] = {
    ".npz": containers.write_npz,
    ".pt": containers.write_pt,
    **dict.fromkeys((".h5", ".hdf5"), containers.write_hdf5),
}
_SIGNS_OF_OPENFOAM = ("constant/polyMesh", "system/controlDict", "processor0/constant")


@cache
def readable() -> list[str]:
    """The suffixes that have a reader."""
    return [f".{name}" for name in registry.names("reader")]


def format_of(path: Path) -> str | None:
    """The suffix of the reader for this file, or for a folder that is one data set; else None."""
    suffix = path.suffix.lower()
    if path.is_dir():
        if any((path / sign).exists() for sign in _SIGNS_OF_OPENFOAM):
            return ".foam"
        return ".zarr" if containers.is_zarr(path) else None
    if suffix == ".zip" and not containers.is_zarr(path):
        return None
    return suffix if suffix in readable() else None


def reader_of(path: Path) -> Reader:
    """Importing it may need an extra, which the error then names."""
    if not path.exists():
        raise FileNotFoundError(f"expected a file at {path}, found none")
    kind = format_of(path)
    if kind is None:
        raise ValueError(
            f"{path}: the format {path.suffix or 'of this file'} is not supported; "
            f"expected one of {', '.join(readable())}"
        )
    return _reader(kind)


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    """The arrays can be read until the context ends."""
    reader = reader_of(path)
    with ExitStack() as stack:
        with reading(path):
            content = reader(path, stack)
        arrays = content if isinstance(content, Arrays) else Arrays(content)
        arrays.origin, arrays.name = str(path), path.stem
        arrays.mesh_file = str(path) if arrays.mesh else ""
        yield arrays


def by_suffix[T](options: Mapping[str, T], path: Path) -> T:
    """The option for this file's suffix."""
    if path.suffix.lower() not in options:
        raise ValueError(f"expected a file ending in {', '.join(options)}, got {path.name!r}")
    return options[path.suffix.lower()]


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Whole or not at all."""
    write = by_suffix(WRITERS, path)
    with replacing(path) as partial:
        write(partial, dict(arrays))


@cache
def _reader(suffix: str) -> Reader:
    return registry.find("reader", suffix.removeprefix("."))
