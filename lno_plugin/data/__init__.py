"""Samples, where they come from, and their normalisation."""

from .layout import Layout
from .samples import Samples
from .splits import Splits, read_splits

__all__ = ["Layout", "Samples", "Splits", "read_splits"]
