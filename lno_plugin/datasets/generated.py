"""Data sets that are solved on demand, and cached."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..io.arrays import Arrays
from ..io.formats import open_arrays, write_arrays
from ..io.groups import as_groups, groups
from ..io.sources import read_source
from ..pdes.problems import PROBLEMS, Named, Problem, check_range
from ..support.paths import cache_folder
from ..support.progress import progress
from ..support.registry import call
from .splits import Splits, read_splits

# Part of every cache file's name: raise it when a generator's output changes.
_VERSION = 1
_MAX_VALUES = 2**31
_SOLVED_TOGETHER = 32
_OF_THE_LAYOUT = ("walls", "period", "mirrors", "odd")


class Generated:
    """One problem's splits. Sample i of a split depends on the seed and on i only."""

    def __init__(
        self, name: str, /, *, n_train: int, n_val: int, n_test: int, seed: int, **physics: Any
    ) -> None:
        self.name, self.seed = name, seed
        self.declared = {key: physics.pop(key) for key in _OF_THE_LAYOUT if key in physics}
        self.problem: Problem = call(f"dataset {name}", PROBLEMS[name], **physics)
        self.counts = {"train": n_train, "val": n_val, "test": n_test}
        check_range("seed", seed, 0, 2**32)
        for split, count in self.counts.items():
            check_range(f"n_{split}", count, 1, _MAX_VALUES // self.problem.values)
        self._settings = "-".join(f"{key}={value}" for key, value in sorted(physics.items()))

    def samples(self) -> Iterator[Named]:
        """Each sample's own arrays: the training samples, then validation, then test."""
        for split, count in self.counts.items():
            with open_arrays(self._cached(split)) as arrays:
                if self.problem.shared is None:
                    yield from ({k: a[...] for k, a in group.items()} for group in groups(arrays))
                else:
                    own = arrays.keys() - self.problem.shared.keys()
                    yield from ({name: arrays[name][i] for name in own} for i in range(count))

    def write(self, path: Path, samples: list[Named]) -> None:
        """Stacked, or with a numbered group for each sample if their meshes differ."""
        if self.problem.shared is None:
            arrays = as_groups(samples)
        else:
            arrays = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
            arrays |= _single_precision(self.problem.shared)
        write_arrays(path, arrays)

    def source(self, split: str) -> Iterable[Arrays]:
        return read_source(self._cached(split))

    def _cached(self, split: str) -> Path:
        count, stream = self.counts[split], list(self.counts).index(split)
        key = f"{self.name}-v{_VERSION}-{self._settings}-seed={self.seed}-{split}={count}"
        path = cache_folder() / f"{key}.npz"
        if not path.exists():
            samples: list[Named] = []
            with progress(f"Solving {self.name}", count) as report:
                for start in range(0, count, _SOLVED_TOGETHER):
                    indices = range(start, min(start + _SOLVED_TOGETHER, count))
                    rngs = [np.random.default_rng([self.seed, stream, i]) for i in indices]
                    samples += map(_single_precision, self.problem.solve(rngs))
                    report(len(samples))
            self.write(path, samples)
        return path


def _single_precision(arrays: Named) -> Named:
    return {
        name: a.astype(np.float32) if a.dtype.kind == "f" and name != "time" else a
        for name, a in arrays.items()
    }


def _dataset(name: str, /, *, training: bool, **options: Any) -> Splits:
    data = Generated(name, **options)
    sources = {split: partial(data.source, split) for split in data.counts}
    splits = read_splits(sources, training=training, **data.declared, **data.problem.layout)
    return replace(splits, resolved={}, is_generated=True)


darcy = partial(_dataset, "darcy")
navier_stokes = partial(_dataset, "navier_stokes")
seepage = partial(_dataset, "seepage")
burgers = partial(_dataset, "burgers")
elasticity = partial(_dataset, "elasticity")
potential_flow = partial(_dataset, "potential_flow")
