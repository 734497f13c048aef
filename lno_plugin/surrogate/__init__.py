"""A model in the data's own units, and its files."""

from .model import Description, Surrogate

__all__ = ["Description", "Surrogate"]
