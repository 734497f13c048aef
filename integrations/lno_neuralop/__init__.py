"""Importing this package registers `lno` and `transolver` with `neuralop.get_model`."""

from .config import get_model
from .model import LNO, Transolver
from .processor import PointCloudProcessor

__all__ = ["LNO", "PointCloudProcessor", "Transolver", "get_model"]
