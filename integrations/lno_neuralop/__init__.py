"""LNO for neuraloperator. Importing this package registers `lno` with `neuralop.get_model`."""

from .config import get_model
from .model import LNO
from .processor import PointCloudProcessor

__all__ = ["LNO", "PointCloudProcessor", "get_model"]
