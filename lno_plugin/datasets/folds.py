"""Shares the training samples out among the folds of a cross-validation."""

from collections import defaultdict

import numpy as np

from ..data import Dataset
from .identity import digest, kinships


def folds_of(train: Dataset, count: int, seed: int) -> list[list[int]]:
    """The indices in each fold. Copies and groups stay together, and the folds come out as even
    as that allows."""
    kin = defaultdict(list)
    for index, key in enumerate(kinships(train, [*map(digest, train)], settled={})):
        kin[key].append(index)
    if len(kin) < count:
        raise ValueError(
            f"folds: expected at most {len(kin)}, the number of distinct training samples or of "
            f"their groups; got {count}"
        )
    groups = list(kin.values())
    shuffled = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    folds: list[list[int]] = [[] for _ in range(count)]
    for group in sorted(shuffled, key=len, reverse=True):
        min(folds, key=len).extend(group)
    return [sorted(fold) for fold in folds]
