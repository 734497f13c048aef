"""Reads and writes files by their suffix. Reading one never runs code from it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ...support.atomic import replacing
from ..arrays import Arrays, reading
from . import containers, meshes, tables

T = TypeVar("T")

READERS: dict[str, Callable[[Path, ExitStack], Mapping[str, Any]]] = {
    ".npy": containers.open_npy,
    ".npz": containers.open_npz,
    ".mat": containers.open_mat,
    **dict.fromkeys((".pt", ".pth"), containers.open_pt),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), containers.open_hdf5),
    **dict.fromkeys((".nc", ".nc4"), containers.open_netcdf),
    **dict.fromkeys((".zarr", ".zip"), containers.open_zarr),
    **dict.fromkeys(meshes.SUFFIXES, meshes.open_mesh),
    **dict.fromkeys(tables.SUFFIXES, tables.open_table),
}
WRITERS: dict[str, Callable[[Path, dict[str, Any]], None]] = {
    ".npz": containers.write_npz,
    ".pt": containers.write_pt,
    **dict.fromkeys((".h5", ".hdf5"), containers.write_hdf5),
}


def by_suffix(options: Mapping[str, T], path: Path) -> T:
    if path.suffix.lower() not in options:
        raise ValueError(f"expected a file ending in {', '.join(options)}, got {path.name!r}")
    return options[path.suffix.lower()]


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    is_store = containers.is_zarr(path)
    if not (is_store or path.is_file()):
        raise FileNotFoundError(f"expected a file at {path}, found none")
    reader = containers.open_zarr if is_store else by_suffix(READERS, path)
    with ExitStack() as stack:
        with reading(path):
            content = reader(path, stack)
        arrays = content if isinstance(content, Arrays) else Arrays(content)
        arrays.origin, arrays.name = str(path), path.stem
        yield arrays


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    write = by_suffix(WRITERS, path)
    with replacing(path) as partial:
        write(partial, dict(arrays))
