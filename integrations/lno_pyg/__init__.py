"""LNO for PyTorch Geometric. For GraphGym, import `lno_pyg.graphgym` too."""

from .conv import LNOConv
from .model import LNO

__all__ = ["LNO", "LNOConv"]
