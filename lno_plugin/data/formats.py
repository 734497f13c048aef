"""Files of named arrays. Reading one never runs code from it."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import torch
from numpy.typing import NDArray

from ..atomic import replacing

Arrays = Mapping[str, NDArray[Any]]


def _open_npz(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    return np.lib.npyio.NpzFile(stack.enter_context(path.open("rb")), allow_pickle=False)


def _open_pt(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    expected = "expected a dict of tensors, saved with torch.save"
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError(f"{expected}, got other Python objects or a damaged file") from None
    if not isinstance(content, dict):
        raise ValueError(f"{expected}, got a {type(content).__name__}")
    return {
        str(name): (t.float() if t.dtype == torch.bfloat16 else t).detach()
        for name, t in content.items()
        if isinstance(t, torch.Tensor)
    }


def _open_hdf5(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    file = stack.enter_context(h5py.File(path, "r"))
    names: list[str] = []
    file.visit(names.append)
    return {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}


def _write_npz(path: Path, arrays: dict[str, Any]) -> None:
    np.savez(path, **arrays)


def _write_pt(path: Path, arrays: dict[str, Any]) -> None:
    torch.save({name: torch.tensor(array) for name, array in arrays.items()}, path)


def _write_hdf5(path: Path, arrays: dict[str, Any]) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays)


class Format(NamedTuple):
    open: Callable[[Path, ExitStack], Mapping[str, Any]]
    write: Callable[[Path, dict[str, Any]], None]


FORMATS = {
    ".npz": Format(_open_npz, _write_npz),
    ".pt": Format(_open_pt, _write_pt),
    ".pth": Format(_open_pt, _write_pt),
    ".h5": Format(_open_hdf5, _write_hdf5),
    ".hdf5": Format(_open_hdf5, _write_hdf5),
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"expected a file ending in {', '.join(FORMATS)}, got {path.name!r}")
    return FORMATS[path.suffix.lower()]


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, Any]]:
    """The file's arrays, each read when `np.asarray` asks. Errors inside name the file."""
    opener = format_of(path).open
    if not path.is_file():
        raise FileNotFoundError(f"expected a file at {path}, found none")
    try:
        with ExitStack() as stack:
            yield opener(path, stack)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"{path}: cannot be read as a {path.suffix} file: {error}") from error


def write_arrays(path: Path, arrays: Arrays) -> None:
    write = format_of(path).write
    with replacing(path) as partial:
        write(partial, dict(arrays))
