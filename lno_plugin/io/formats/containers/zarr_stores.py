"""Zarr stores of version 2 and 3, as a folder or as a zip file."""

import base64
import zipfile
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ....support.extras import require
from ...arrays import Arrays
from .decoding import PACKING, Decoded, declares_gaps, float_for, gaps_to_nan

_METADATA = ("zarr.json", ".zgroup", ".zarray")


def is_zarr(path: Path) -> bool:
    """Whether this folder, or zip file, is a store, whatever it is called."""
    if path.is_dir():
        return any((path / name).is_file() for name in _METADATA)
    return path.suffix.lower() == ".zip" and _root_in_zip(path) is not None


def open_zarr(path: Path, stack: ExitStack) -> Arrays:
    """Arrays like those of NetCDF, with `dims` if xarray wrote them."""
    if not is_zarr(path):
        raise ValueError("expected a Zarr store; other archives are not supported, so unpack them")
    zarr = require("zarr", "zarr")
    if path.is_dir():
        root = zarr.open(path, mode="r")
    else:
        store = stack.enter_context(zarr.storage.ZipStore(path, mode="r"))
        root = zarr.open(store, mode="r", path=_root_in_zip(path))
    members = [(path.stem, root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    stored = {name: item for name, item in members if isinstance(item, zarr.Array)}
    arrays = Arrays({})
    for name in sorted(stored):
        if stored[name].dtype.kind in "biufc":
            arrays[name] = _decoded(stored[name])
            arrays.has_gaps |= declares_gaps(arrays[name].attrs, stored[name].fill_value)
    return arrays


def _root_in_zip(path: Path) -> str | None:
    """The store's folder in the archive: zipping a folder puts everything one level down."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        names = map(PurePosixPath, archive.namelist())
        folders = [name.parent.parts for name in names if name.name in _METADATA]
    if not folders:
        return None
    outermost = min(folders, key=len)
    return "/".join(outermost)


def _decoded(array: Any) -> Decoded:
    attrs = dict(array.attrs)
    dims = attrs.pop("_ARRAY_DIMENSIONS", None) or getattr(array.metadata, "dimension_names", None)
    # xarray keeps a fill value in base64 in version 3, and as that of the storage in version 2.
    if isinstance(fill := attrs.get("_FillValue"), str):
        attrs["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    if array.dtype.kind not in "iuf":
        return Decoded(array, np.asarray, array.dtype, attrs, dims or ())
    has_gaps = declares_gaps(attrs, array.fill_value)
    is_packed = any(name in attrs for name in PACKING)

    def decode(values: Any) -> Any:
        if has_gaps:
            values = gaps_to_nan(values, attrs, array.fill_value)
        if is_packed:
            values = values * np.float64(attrs.get("scale_factor", 1)) + attrs.get("add_offset", 0)
        return values

    return Decoded(array, decode, float_for(array.dtype, attrs), attrs, dims or ())
