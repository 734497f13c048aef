"""NumPy's own files. Pickled objects in them are refused."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np


def open_npy(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    """The one array, mapped, under the file's name."""
    return {path.stem: np.lib.format.open_memmap(path, mode="r")}


def open_npz(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    """The archive's arrays, each unpacked when it is first used."""
    archive: Any = np.lib.npyio.NpzFile(stack.enter_context(path.open("rb")), allow_pickle=False)
    names = [name[:-4] for name in archive.zip.namelist() if name.endswith(".npy")]
    return {name: _Member(archive, name) for name in names}


def write_npz(path: Path, arrays: dict[str, Any]) -> None:
    """Uncompressed, since floats hardly compress."""
    np.savez(path, **arrays)


class _Member:
    """An array in an .npz file, which is only unpacked if it is used."""

    def __init__(self, archive: Any, name: str) -> None:
        self._archive, self._name = archive, name
        with archive.zip.open(f"{name}.npy") as file:
            npy = np.lib.format
            is_old = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            self.shape, _, self.dtype = read_header(file)

    @cached_property
    def _array(self) -> Any:
        return self._archive[self._name]

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]
