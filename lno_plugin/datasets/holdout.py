"""Holds validation and test samples out of the training source."""

import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# The indices of each split's samples, or frames, in their source.
Members = dict[str, list[int]]


@dataclass(frozen=True)
class HoldOut:
    """How to hold out the splits that have no source of their own.

    Attributes:
        split: "random", "last", "frames" (each trajectory's last), or a JSON file of indices.
        split_seed: For "random".
        val_size, test_size: A share if below 1, otherwise a count; 0 holds out nothing.
    """

    split: str = "random"
    split_seed: int = 0
    val_size: float = 0.1
    test_size: float = 0.1

    def __post_init__(self) -> None:
        for name in ("val_size", "test_size"):
            size = getattr(self, name)
            if not isinstance(size, int | float) or not 0 <= size < np.inf:
                raise ValueError(f"data.{name}: expected a share or a count, got {size!r}")

    def size_of(self, split: str) -> float:
        return self.val_size if split == "val" else self.test_size

    def members(
        self, samples: Sequence[Hashable], splits: list[str], settled: Mapping[Any, str]
    ) -> Members:
        """The members of `train` and of `splits`.

        Equal `samples` are copies, and stay together. Those in `settled` go to the split that it
        names, or to none if that split is not among these.
        """
        if self.split not in ("random", "last", "frames"):
            listed = _read_members(Path(str(self.split)), len(samples), ["train", *splits])
            owner = {samples[index]: name for name in listed for index in listed[name]}
            owner |= settled
            return {
                name: [index for index in indices if owner[samples[index]] == name]
                for name, indices in listed.items()
            }

        members: Members = {name: [] for name in ("train", *splits)}
        copies = defaultdict(list)
        for index in self._order(len(samples)):
            if samples[index] not in settled:
                copies[samples[index]].append(index)
            elif settled[samples[index]] in members:
                members[settled[samples[index]]].append(index)
        free = list(copies.values())
        left = sum(map(len, [*free, *members.values()]))
        for name in reversed(splits):
            size = self.size_of(name)
            wanted = int(size) if size >= 1 else max(round(size * left), 1)
            while free and len(members[name]) < wanted:
                members[name][:0] = free.pop()
            left -= len(members[name])
        members["train"] += [index for group in free for index in group]
        if not all(members.values()):
            sizes = {name: self.size_of(name) for name in splits}
            raise ValueError(
                f"expected enough samples for train and {sizes}, got {len(copies)} that are "
                "distinct, unrelated and in no other split; "
                "to hold out the later frames of a trajectory, set data.split=frames"
            )
        return members

    def _order(self, count: int) -> Sequence[int]:
        if self.split == "random":
            return np.random.default_rng(self.split_seed).permutation(count).tolist()
        return range(count)


def _read_members(path: Path, count: int, names: list[str]) -> Members:
    expected = f"data.split: expected random, last, frames, or a JSON file with index lists {names}"
    try:
        content = json.loads(path.read_bytes())
        members = {name: list(content[name]) for name in names}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{expected}, got {str(path)!r} ({error!r})") from error
    # A run's own record accounts for every sample; in changed data its indices mean others.
    if "unused" in content and (recorded := sum(map(len, content.values()))) != count:
        raise ValueError(f"{path}: expected the {recorded} samples that it records, got {count}")
    seen: set[int] = set()
    for name, indices in members.items():
        if not indices:
            raise ValueError(f"{path}: expected at least one sample in {name}, got none")
        for index in indices:
            if type(index) is not int or not 0 <= index < count or index in seen:
                raise ValueError(
                    f"{path}: expected indices from 0 to {count - 1}, each in one split only; "
                    f"got {index!r} in {name}"
                )
            seen.add(index)
    return members
