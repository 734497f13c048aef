"""From files to samples and back: formats, the roles of their arrays, and writers."""

from .arrays import Arrays
from .layout import Layout

__all__ = ["Arrays", "Layout"]
