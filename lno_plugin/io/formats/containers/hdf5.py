"""HDF5 files, with nested arrays as `group/name`."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ....support.lazy import h5py
from ...arrays import Arrays
from .decoding import Decoded, declares_gaps, float_for, gaps_to_nan

# Links let a small file have any number of names.
_MAX_NAMES = 2**22
# h5py itself takes `r` and `i` for a complex number. MATLAB and others name the parts otherwise.
_COMPLEX_PARTS = (("real", "imag"), ("re", "im"))


def open_hdf5(path: Path, stack: ExitStack) -> Arrays:
    """Each array under each of its names, links included. Declared fill values are NaN."""
    file = stack.enter_context(h5py.File(path, "r"))
    datasets = dict(islice(_datasets(file, "", ()), _MAX_NAMES + 1))
    if len(datasets) > _MAX_NAMES:
        raise ValueError(f"expected at most {_MAX_NAMES:,} arrays, got more")
    arrays = Arrays(datasets)
    for name, dataset in datasets.items():
        dtype = dataset.dtype
        if dtype.kind in "iuf":
            fill = dataset.fillvalue
            if declares_gaps(dataset.attrs, fill):
                decode = partial(gaps_to_nan, attrs=dataset.attrs, storage_fill=fill)
                arrays[name] = Decoded(dataset, decode, float_for(dtype, {}), dataset.attrs)
                arrays.has_gaps = True
        elif dtype.names in _COMPLEX_PARTS:
            complex_type = np.result_type(dtype[0], np.complex64)
            arrays[name] = Decoded(dataset, _as_complex, complex_type, dataset.attrs)
        elif h5py.check_string_dtype(dtype):
            arrays[name] = Decoded(dataset, _as_text, str, dataset.attrs)
    return arrays


def write_hdf5(path: Path, arrays: dict[str, Any]) -> None:
    """Text is written as UTF-8 strings."""
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            is_text = array.dtype.kind == "U"
            file[name] = array.astype(h5py.string_dtype()) if is_text else array


def _datasets(group: Any, prefix: str, above: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """Unlike `visit`, this finds a mesh that several groups link to in each of them."""
    for name, item in group.items():
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            yield prefix + name, item
        elif isinstance(item, h5py.Group) and item not in (*above, group):
            yield from _datasets(item, f"{prefix}{name}/", (*above, group))


def _as_complex(values: Any) -> Any:
    real, imaginary = values.dtype.names
    return values[real] + 1j * values[imaginary]


def _as_text(values: Any) -> Any:
    return np.char.decode(np.asarray(values, dtype=bytes), "utf-8", "replace")
