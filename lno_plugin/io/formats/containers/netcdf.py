"""NetCDF files of every version, with nested arrays as `group/name`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ....support.extras import require
from ...arrays import Arrays
from .decoding import Decoded, declares_gaps, float_for


def open_netcdf(path: Path, stack: ExitStack) -> Arrays:
    """Arrays with `dims` and `attrs`, unpacked, with NaN for fill values and invalid values."""
    netcdf4 = require("netCDF4", "netcdf")
    with path.open("rb") as file:
        signature = file.read(4)
    # The C library fills a truncated NetCDF 3 file with zeros. SciPy refuses one, but for CDF-5.
    if signature in (b"CDF\x01", b"CDF\x02"):
        scipy.io.netcdf_file(path).close()
    dataset = stack.enter_context(netcdf4.Dataset(path, auto_complex=True))
    if signature == b"CDF\x05" and path.stat().st_size < _least_cdf5_size(dataset):
        raise ValueError("expected a whole file, got a truncated one")
    return Arrays(dict(_variables(dataset, "")), has_gaps=True)


def _variables(group: Any, prefix: str) -> Iterator[tuple[str, Decoded]]:
    for name, variable in group.variables.items():
        yield prefix + name, _decoded(variable)
    for name, inner in group.groups.items():
        yield from _variables(inner, f"{prefix}{name}/")


def _decoded(variable: Any) -> Decoded:
    attrs, dtype = vars(variable), np.dtype(variable.dtype)
    if dtype.kind not in "iufc":
        variable.set_auto_chartostring(False)
        return Decoded(variable, np.asarray, dtype, attrs, variable.dimensions)
    # Bytes have no default fill value, though netCDF4 gives them one: 255 is white.
    if dtype.itemsize == 1 and not declares_gaps(attrs):
        variable.set_auto_mask(False)
    floats = float_for(dtype, attrs)

    def decode(values: Any) -> Any:
        return np.ma.filled(np.ma.asarray(values, floats), np.nan)

    return Decoded(variable, decode, floats, attrs, variable.dimensions)


def _least_cdf5_size(dataset: Any) -> int:
    """The bytes that the header and the values take, by the format's specification."""

    def padded(size: int) -> int:
        return size + -size % 4

    def name_size(name: str) -> int:
        return 8 + padded(len(name))

    def attributes_size(owner: Any) -> int:
        size = 12
        for name, value in vars(owner).items():
            length = len(value) if isinstance(value, str) else np.asarray(value).nbytes
            size += name_size(name) + 12 + padded(length)
        return size

    size = 36 + attributes_size(dataset) + sum(name_size(name) + 8 for name in dataset.dimensions)
    for name, variable in dataset.variables.items():
        size += name_size(name) + 8 * variable.ndim + attributes_size(variable) + 28
        size += variable.size * variable.dtype.itemsize
    return size
