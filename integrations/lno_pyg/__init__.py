"""LNO for PyTorch Geometric. For GraphGym, import `lno_pyg.graphgym` too."""

from .conv import LNOConv
from .model import LNO
from .transforms import WallFeatures

__all__ = ["LNO", "LNOConv", "WallFeatures"]
