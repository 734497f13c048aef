"""Libraries that take longer to import than a prediction takes, and that most calls never use.

SciPy needs no stand-in: after `import scipy`, it loads each of its parts on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import bs4 as bs4
    import h5py as h5py
    import pandas as pd
else:
    bs4, h5py, pd = map(_OnFirstUse, ["bs4", "h5py", "pandas"])

__all__ = ["bs4", "h5py", "pd"]
