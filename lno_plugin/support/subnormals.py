"""Far-away tokens' weights underflow, and some CPUs are very slow on subnormal numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def flushing_subnormals() -> Iterator[None]:
    """Keep it close around the model: the mode holds for every library in the thread, and in it
    SciPy's KDTree crashes on points with many zero coordinates."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
