"""The model. Needs torch only; checks shapes, never values."""

from .lno import LNO

__all__ = ["LNO"]
