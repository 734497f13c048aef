"""Tables that hold several samples, with a column that says whose each row is."""

import re
import unicodedata
from typing import Any

import numpy as np

from ....support.lazy import pd
from .names import TOTAL, is_sample
from .table import Columns


def rows_of_samples(columns: Columns) -> dict[str, Any]:
    """The indices of each sample's rows, by its name; empty if the table names no samples.

    The names are in a column `sample`, or else in all those like `case` and `run` together.
    """
    labels = [name for name in columns if is_sample(name) and (columns[name] != "").any()]
    labels = [name for name in labels if name.lower() == "sample"] or labels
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
    if re.fullmatch(TOTAL, tidy[-1]) and _ends_with_sums(columns):
        tidy = tidy[:-1]
    return pd.Series(tidy).groupby(tidy, sort=False).indices


def _ends_with_sums(columns: Columns) -> bool:
    filled = [c for c in columns.values() if c.dtype.kind == "f" and not np.isnan(c[-1])]
    return all(np.isclose(np.nansum(c[:-1]), c[-1], rtol=1e-3) for c in filled)


def _tidy(name: str) -> str:
    """Names that look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", name).split())
