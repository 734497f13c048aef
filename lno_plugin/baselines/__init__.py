"""Other operators, written from their papers, and classical predictors, to run beside LNO."""

from .deeponet import DeepONet
from .gnot import GNOT
from .transolver import Transolver

__all__ = ["GNOT", "DeepONet", "Transolver"]
