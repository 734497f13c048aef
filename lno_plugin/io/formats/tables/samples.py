"""Tables that hold several samples, with a column that says whose each row is."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from .names import is_sample
from .table import Columns


def sample_columns(columns: Columns) -> list[str]:
    """A column `sample`, or else all those like `case` and `run`."""
    named = [name for name in columns if is_sample(name)]
    return [name for name in named if name.lower() == "sample"] or named


def rows_of_samples(columns: Columns) -> dict[str, Any]:
    """The indices of each sample's rows, by its name; empty if the table names no samples."""
    labels = [name for name in sample_columns(columns) if (columns[name] != "").any()]
    if not labels:
        return {}
    for label in labels:
        if (unnamed := np.flatnonzero(columns[label] == "")).size:
            row = unnamed[0] + 1
            raise ValueError(f"{label}: expected a name in every row, got none in row {row}")
    names = columns[labels[0]]
    for label in labels[1:]:
        names = np.char.add(np.char.add(names, "_"), columns[label])
    typed_as, spellings = pd.factorize(names)
    tidy = np.array([_tidy(spelling) for spelling in spellings], dtype=object)[typed_as]
    return pd.Series(tidy).groupby(tidy, sort=False).indices


def _tidy(name: str) -> str:
    """Names that look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", name).split())
