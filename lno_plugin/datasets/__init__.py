"""Data sets as training, validation and test samples: users' files, generated sets, benchmarks."""

from .splits import Splits, read_splits

__all__ = ["Splits", "read_splits"]
