"""Samples in memory, and their normalisation. Nothing here knows a file format."""

from .dataset import Dataset
from .samples import Samples

__all__ = ["Dataset", "Samples"]
