"""Other operators, written from their papers, to run beside LNO. Each is an `nn.Operator`."""

from .deeponet import DeepONet
from .gnot import GNOT
from .process import NoNetwork
from .transolver import Transolver

__all__ = ["GNOT", "DeepONet", "NoNetwork", "Transolver"]
