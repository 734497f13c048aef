"""A model in the data's own units, and its files."""

from .description import Description
from .model import Surrogate

__all__ = ["Description", "Surrogate"]
