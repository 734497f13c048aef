"""Options as JSON and YAML can hold them."""

import math
import os
from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """With lists for tuples and arrays, text for paths, and Python's numbers for NumPy's."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def is_number(value: Any) -> bool:
    """Finite, and no truth value."""
    return type(value) in (int, float) and math.isfinite(value)
