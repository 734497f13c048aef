"""Training, validation and test samples, and holding the last two out of the first."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..io.arrays import Arrays
from ..io.layout import Layout
from ..io.loading import read_samples

Members = dict[str, list[int]]
# Gives named arrays, of many samples or one at a time. It is only called if they are needed.
Source = Callable[[], Iterable[Arrays]]


@dataclass(frozen=True)
class Splits:
    """What a data set returns.

    Attributes:
        samples: `train`, `val`, `test` and any further test sets, by name.
        layout: The names that `lno predict` looks for in new files.
        members: For splits that were held out of one source: their samples or frames in it.
        resolved: Options to store in the run's config in place of the given ones.
    """

    samples: dict[str, Dataset]
    layout: Layout
    members: Members = field(default_factory=dict)
    resolved: dict[str, Any] = field(default_factory=dict)


def read_splits(
    sources: Mapping[str, Source],
    *,
    training: bool,
    split: str = "random",
    split_seed: int = 0,
    val_size: float = 0.1,
    test_size: float = 0.1,
    **names: Any,
) -> Splits:
    """Splits from a source for each; `val` and `test` are held out of `train` if they have none.

    Unless `training`, only what the test sets need is read. `names` are the fields of `Layout`.
    """
    sizes = {name: n for name, n in (("val", val_size), ("test", test_size)) if name not in sources}
    if not training and "test" in sources:
        sources = {name: s for name, s in sources.items() if name not in ("train", "val")}
    elif "train" not in sources:
        raise ValueError("expected data.train=FILE (or, to evaluate, data.test=FILE), got neither")

    layout, samples = Layout(**names), {}
    for name in sorted(sources, key=lambda name: name != "train"):
        samples[name], own = read_samples(sources[name](), layout, strict=name == "train")
        layout = own if name == "train" else layout

    members: Members = {}
    if sizes and "train" in samples:
        whole = samples["train"]
        if split == "frames":
            members = hold_out(_frames(whole), sizes, "last", split_seed)
            samples |= {name: _cut(whole, frames) for name, frames in members.items()}
        else:
            members = hold_out(len(whole), sizes, str(split), split_seed)
            samples |= {name: whole.subset(indices) for name, indices in members.items()}
            members["unused"] = sorted(set(range(len(whole))).difference(*members.values()))
    order = [name for name in ("train", "val", "test", *samples) if name in samples]
    resolved = {key: value for key, value in asdict(layout).items() if key in names}
    return Splits({name: samples[name] for name in order}, layout, members, resolved)


def _frames(trajectories: Dataset) -> int:
    lengths = {len(item.times) for item in trajectories}
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            "data.split=frames: expected trajectories (data.time_axis) of one length, "
            f"got {sorted(lengths)} frames"
        )
    return lengths.pop()


def _cut(trajectories: Dataset, frames: list[int]) -> Dataset:
    span = slice(frames[-1] + 1)
    return trajectories.map(
        lambda item: replace(
            item.updated(y=item.y[:, :, span]), times=item.times[span], history=frames[0]
        )
    )


def hold_out(count: int, sizes: dict[str, float], split: str, seed: int) -> Members:
    """Indices for `train` and each of `sizes`, which are shares if below 1 and counts otherwise."""
    if split not in ("random", "last"):
        return _read_members(Path(split), count, ["train", *sizes])
    order = np.random.default_rng(seed).permutation(count) if split == "random" else range(count)
    members = {"train": [int(index) for index in order]}
    for name, size in reversed(sizes.items()):
        if not isinstance(size, int | float) or size <= 0:
            raise ValueError(f"data.{name}_size: expected a positive share or count, got {size!r}")
        rest = members["train"]
        taken = int(size) if size >= 1 else max(round(size * len(rest)), 1)
        if taken >= len(rest):
            raise ValueError(
                f"expected enough samples for train and {sizes}, got {count}; "
                "to hold out the later frames of a trajectory, set data.split=frames"
            )
        members |= {"train": rest[:-taken], name: rest[-taken:]}
    return members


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
