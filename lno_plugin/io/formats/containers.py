"""Files that hold named arrays and know nothing of what they mean."""

import pickle
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import torch

from ...support.extras import require

Named = Mapping[str, Any]


def open_npy(path: Path, stack: ExitStack) -> Named:
    return {path.stem: np.lib.format.open_memmap(path, mode="r")}


def open_npz(path: Path, stack: ExitStack) -> Named:
    archive: Any = np.lib.npyio.NpzFile(stack.enter_context(path.open("rb")), allow_pickle=False)
    names = [name[:-4] for name in archive.zip.namelist() if name.endswith(".npy")]
    return {name: _Member(archive, name) for name in names}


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


def open_pt(path: Path, stack: ExitStack) -> Named:
    expected = "expected a tensor or a dict of tensors, saved with torch.save"
    try:
        content = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise ValueError(f"{expected}, got other Python objects or a damaged file") from None
    if not isinstance(content, dict | torch.Tensor):
        raise ValueError(f"{expected}, got a {type(content).__name__}")
    return {
        str(name): (t.float() if t.dtype == torch.bfloat16 else t).detach().numpy()
        for name, t in (content if isinstance(content, dict) else {path.stem: content}).items()
        if isinstance(t, torch.Tensor)
    }


def open_hdf5(path: Path, stack: ExitStack) -> Named:
    file = stack.enter_context(h5py.File(path, "r"))
    names: list[str] = []
    file.visit(names.append)
    return {name: item for name in names if isinstance(item := file[name], h5py.Dataset)}


def open_mat(path: Path, stack: ExitStack) -> Named:
    """Arrays in the shapes that MATLAB shows; a struct's fields as `struct/field`."""
    if not h5py.is_hdf5(path):
        variables = scipy.io.loadmat(path).items()
        return dict(item for name, value in variables for item in _numeric(name, value))
    return {
        name: _Reversed(array)
        for name, array in open_hdf5(path, stack).items()
        if not name.startswith("#")
        and array.attrs.get("MATLAB_class") not in (b"char", b"cell")
        and "MATLAB_empty" not in array.attrs
    }


def _numeric(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _numeric(f"{name}/{field}", value[field].item())
    elif value.dtype.kind in "biufc":
        yield name, value


class _Reversed:
    """MAT v7.3 is HDF5 with the axes in reverse order."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, array.shape[::-1], array.dtype

    def __getitem__(self, index: Any) -> Any:
        index = index if isinstance(index, tuple) else (index,)
        whole = (slice(None),) * (len(self.shape) - len(index))
        return self._array[(*index, *whole)[::-1]].T


def open_netcdf(path: Path, stack: ExitStack) -> Named:
    """The arrays also have `dims`, so that axes can be named."""
    xarray = require("xarray", "netcdf")
    # The C library fills a truncated NetCDF 3 file with zeros; SciPy refuses it.
    engine = "netcdf4" if h5py.is_hdf5(path) else "scipy"
    dataset = xarray.open_dataset(path, engine=engine, decode_times=False, decode_timedelta=False)
    return dict(stack.enter_context(dataset).variables)


def write_npz(path: Path, arrays: dict[str, Any]) -> None:
    np.savez(path, **arrays)


def write_pt(path: Path, arrays: dict[str, Any]) -> None:
    torch.save({name: torch.tensor(array) for name, array in arrays.items()}, path)


def write_hdf5(path: Path, arrays: dict[str, Any]) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays)
