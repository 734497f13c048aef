"""MATLAB's files: version 5 through SciPy, and version 7.3, which is HDF5."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ....support.lazy import h5py
from .hdf5 import open_hdf5


def open_mat(path: Path, stack: ExitStack) -> Mapping[str, Any]:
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
