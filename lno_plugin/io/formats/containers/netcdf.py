"""NetCDF files of every version, with nested arrays as `group/name`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from ....support.extras import require
from ...arrays import Arrays
from .decoding import Decoded, declares_gaps, float_for


def open_netcdf(path: Path, stack: ExitStack) -> Arrays:
    """Arrays with `dims` and `attrs`, unpacked, with NaN for fill values and invalid values."""
    netcdf4 = require("netCDF4", "netcdf")
    _refuse_truncated(path, netcdf4)
    dataset = stack.enter_context(netcdf4.Dataset(path, auto_complex=True))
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


def _refuse_truncated(path: Path, netcdf4: Any) -> None:
    """The C library would fill the rest of a NetCDF 3 file with zeros."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature in (b"CDF\x01", b"CDF\x02"):
        scipy.io.netcdf_file(path).close()
    elif signature == b"CDF\x05":
        # SciPy does not read this version, but the library notices the end of a piece of memory.
        with netcdf4.Dataset(path, memory=np.memmap(path, mode="r")) as dataset:
            try:
                for variable in dataset.variables.values():
                    if variable.size:
                        variable[(-1,) * variable.ndim]
            except RuntimeError:
                raise ValueError("expected a whole file, got a truncated one") from None
