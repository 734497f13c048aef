"""Stored arrays whose values need decoding, which happens as they are sliced."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

PACKING = ("scale_factor", "add_offset")
_FILLS = ("_FillValue", "missing_value")
_RANGES = ("valid_range", "valid_min", "valid_max")


class Decoded:
    """An array whose slices go through `decode`, and come out as `dtype`.

    Attributes:
        dims: The names of its axes, if the format has such.
        attrs: What the file says about it, such as its units.
    """

    def __init__(
        self,
        stored: Any,
        decode: Callable[[Any], Any],
        dtype: Any,
        attrs: Mapping[str, Any],
        dims: Sequence[str] = (),
    ) -> None:
        self._stored, self._decode = stored, decode
        self.shape, self.dtype = tuple(stored.shape), np.dtype(dtype)
        self.attrs, self.dims = attrs, tuple(dims)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self._decode(self._stored[index]), dtype=self.dtype)


def declares_gaps(attrs: Mapping[str, Any], storage_fill: Any = None) -> bool:
    """Whether some values of an array stand for no data."""
    return _marks_gaps(storage_fill) or any(name in _FILLS + _RANGES for name in attrs)


def gaps_to_nan(values: Any, attrs: Mapping[str, Any], storage_fill: Any = None) -> Any:
    """NaN in place of fill values, and of values outside the valid range.

    `storage_fill` is what the format returns for the parts of an array that were never written.
    """
    values = np.asarray(values)
    fills = [attrs[name] for name in _FILLS if name in attrs]
    if _marks_gaps(storage_fill):
        fills.append(storage_fill)
    is_gap = np.zeros(values.shape, dtype=bool)
    # An attribute of 1e20 is not the 1e20 of an array in single precision.
    precision = values.dtype if values.dtype.kind == "f" else float
    for fill in fills:
        is_gap |= np.isin(values, np.asarray(fill).astype(precision))
    low, high = np.ravel(attrs.get("valid_range", (-np.inf, np.inf)))
    is_gap |= (values < attrs.get("valid_min", low)) | (values > attrs.get("valid_max", high))
    return np.where(is_gap, np.nan, values)


def float_for(dtype: Any, attrs: Mapping[str, Any]) -> Any:
    """The smallest type with NaN that holds an array's values, after any unpacking."""
    packing = [np.asarray(attrs[name]).dtype for name in PACKING if name in attrs]
    return np.result_type(dtype, np.float32, *packing)


def _marks_gaps(storage_fill: Any) -> bool:
    """Arrays are also made as zeros or as ones, and those are values."""
    return storage_fill is not None and storage_fill not in (0, 1)
