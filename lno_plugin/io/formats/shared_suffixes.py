"""Suffixes that a mesh format shares with tables or with plain arrays."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...support.lazy import h5py
from ...support.registry import find
from . import containers, tables

_TECPLOT = re.compile(rb"(?i)(\s*#.*\n)*\s*((TITLE|VARIABLES|FILETYPE)\s*=|ZONE\b)")


def open_dat(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    """Tecplot's, or a table."""
    with path.open("rb") as file:
        is_tecplot = _TECPLOT.match(file.read(4096))
    return find("reader", "tec")(path, stack) if is_tecplot else tables.open_table(path, stack)


def open_hdf(path: Path, stack: ExitStack) -> Mapping[str, Any]:
    """VTKHDF, or named arrays."""
    with h5py.File(path, "r") as file:
        is_mesh = "VTKHDF" in file
    return find("reader", "vtkhdf")(path, stack) if is_mesh else containers.open_hdf5(path, stack)
