"""Data sets that are solved on demand, and cached."""

import os
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from tqdm import trange

from ..pdes import darcy as pde
from .assembly import assemble
from .formats import open_arrays, write_arrays
from .layout import Layout
from .samples import Samples
from .splits import Splits

# Part of every cache file's name: raise it when a generator's output changes.
_VERSION = 1
_MAX_RESOLUTION = 512
_MAX_VALUES = 2**31
_LAYOUT = Layout().resolve(["pos", "x", "y"])


def darcy(
    *, training: bool, resolution: int, n_train: int, n_val: int, n_test: int, seed: int
) -> Splits:
    """Permeability `x` to pressure `y`. A seed gives the same media at every resolution."""
    _check_range("resolution", resolution, 4, _MAX_RESOLUTION)
    _check_range("seed", seed, 0, 2**32)
    counts = {"train": n_train, "val": n_val, "test": n_test}
    for name, count in counts.items():
        _check_range(f"n_{name}", count, 1, _MAX_VALUES // resolution**2)
    samples = {
        name: _darcy_samples(resolution, count, seed, stream)
        for stream, (name, count) in enumerate(counts.items())
        if training or name == "test"
    }
    return Splits(samples, _LAYOUT)


def _darcy_samples(resolution: int, count: int, seed: int, stream: int) -> Samples:
    cache = Path(os.environ.get("LNO_CACHE") or user_cache_path("lno-plugin"))
    path = cache / f"darcy-v{_VERSION}-r{resolution}-n{count}-seed{seed}-{stream}.npz"
    if not path.exists():
        x, y = np.empty((2, count, resolution, resolution, 1), np.float32)
        for i in trange(count, desc="Solving Darcy flow", leave=False, disable=None):
            a = pde.random_permeability(np.random.default_rng([seed, stream, i]), resolution)
            x[i, ..., 0], y[i, ..., 0] = a, pde.solve(a)
        write_arrays(path, {"pos": pde.grid(resolution).astype(np.float32), "x": x, "y": y})
    with open_arrays(path) as arrays:
        return assemble(arrays, _LAYOUT)


def _check_range(name: str, value: int, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"data.{name}: expected an integer from {low} to {high}, got {value!r}")
