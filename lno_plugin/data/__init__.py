"""Samples, where they come from, and their normalisation."""

from .arrays import Arrays
from .dataset import Dataset
from .layout import Layout
from .samples import Samples
from .splits import Splits, read_splits

__all__ = ["Arrays", "Dataset", "Layout", "Samples", "Splits", "read_splits"]
