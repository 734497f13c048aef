"""neuraloperator's data sets that `data=files` cannot read as they are."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lno_plugin.datasets import Splits, read_splits
from lno_plugin.io import Arrays
from lno_plugin.io.formats import open_arrays


def burgers(*, folder: str, resolution: int, **options: Any) -> Splits:
    """The initial state, observed at t = 0, to the solution at all (t, x) in the unit square."""
    root = Path(str(folder)).expanduser().absolute()
    sources = {
        name: partial(_with_coordinates, root / f"burgers_{name}_{resolution}.pt")
        for name in ("train", "test")
    }
    return replace(read_splits(sources, **options), resolved={"folder": str(root)})


def _with_coordinates(path: Path) -> Iterator[Arrays]:
    with open_arrays(path) as arrays:
        _, frames, points = arrays["y"].shape
        axes = np.linspace(0, 1, frames), np.arange(points) / points
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1, dtype=np.float32)
        yield Arrays(arrays | {"pos": grid[0], "query": grid}, str(path))
