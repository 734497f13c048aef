"""Importing this package registers `lno` and `transolver` with `neuralop.get_model`."""

from . import zencfg_annotations
from .config import get_model
from .model import LNO, Transolver
from .processor import PointCloudProcessor

__all__ = ["LNO", "PointCloudProcessor", "Transolver", "get_model"]

zencfg_annotations.mend()
