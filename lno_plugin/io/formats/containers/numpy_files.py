"""NumPy's own files. Pickled objects in them are refused."""

import io
import math
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

_PIECE_BYTES = 2**18


def open_npy(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    """The one array, mapped, under the file's name."""
    return {path.stem: np.lib.format.open_memmap(path, mode="r")}


def open_npz(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    """The archive's arrays, each unpacked when it is first used."""
    archive = stack.enter_context(ZipFile(path))
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    return {name[:-4]: _Member(stack.enter_context(archive.open(name))) for name in names}


def write_npz(path: Path, arrays: dict[str, Any]) -> None:
    """Uncompressed, since floats hardly compress."""
    np.savez(path, **arrays)


class _Member:
    """An array in an .npz file, which is only unpacked if it is used."""

    def __init__(self, file: Any) -> None:
        self._file = file
        length_bytes = 2 if np.lib.format.read_magic(file) == (1, 0) else 4
        length = file.read(length_bytes)
        header = file.read(int.from_bytes(length, "little"))
        self.shape, self._is_fortran, self.dtype = _parsed(length, header)

    @cached_property
    def _array(self) -> Any:
        if self.dtype.hasobject:
            raise ValueError(f"{self._file.name}: expected numbers or text, got pickled objects")
        content = np.empty(math.prod(self.shape) * self.dtype.itemsize, np.uint8)
        for start in range(0, len(content), _PIECE_BYTES):
            piece = content[start : start + _PIECE_BYTES].data
            if self._file.readinto(piece) < len(piece):
                raise ValueError(f"{self._file.name}: expected {self.shape}, got fewer values")
        return np.ndarray(self.shape, self.dtype, content, order="F" if self._is_fortran else "C")

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]


@lru_cache
def _parsed(length: bytes, header: bytes) -> tuple[tuple[int, ...], bool, Any]:
    """Parsing a header takes longer than reading a small array, and a folder's are often alike."""
    npy = np.lib.format
    parse = npy.read_array_header_1_0 if len(length) == 2 else npy.read_array_header_2_0
    return parse(io.BytesIO(length + header))
