"""The samples of a folder often share one mesh, whose geometry is then worked out once."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from .blocks import Block


def kept_for_the_same_mesh[R](function: Callable[..., R]) -> Callable[..., R]:
    """For a function of blocks and arrays: repeats its latest result while their points, cells
    and values stay the same."""
    latest: dict[str, Any] = {"parts": []}

    @wraps(function)
    def keeping(blocks: Sequence[Block], *arrays: Any) -> R:
        parts, known = [*arrays], latest["parts"]
        for block in blocks:
            parts += [block.dimension, block.points, *(block.corners if block.n_cells else ())]
        if len(known) != len(parts) or not all(map(np.array_equal, known, parts, strict=True)):
            latest.update(result=function(blocks, *arrays), parts=[*map(np.array, parts)])
        return latest["result"]

    return keeping
