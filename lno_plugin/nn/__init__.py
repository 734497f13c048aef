"""The model. Needs torch only; checks shapes, never values.

`network` has the equations, `variants` the parts that they are filled in with, and `fast` the
tiles and kernels that run them. `lno` is what users call.
"""

from .lno import LNO
from .operator import Operator

__all__ = ["LNO", "Operator"]
