"""Geometry that a model can see: walls as weighted points, and features of any position."""

from .interpolation import Space
from .stretch import Stretch
from .view import ShapeView

__all__ = ["ShapeView", "Space", "Stretch"]
