"""Training, validation and test samples, with no sample in two of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from ..data import Dataset
from ..io import Arrays, Layout
from ..io.loading import read_samples
from .holdout import HoldOut, Members
from .identity import digest, fingerprint, kinships

# Gives named arrays, of many samples or one at a time. It is only called if they are needed.
Source = Callable[[], Iterable[Arrays]]
# What samples, known by their digests, were used for: "train", "val" or "test". For a trajectory
# that is split in time, how: "frames 16 train, 2 val, 2 test".
Uses = dict[str, str]


@dataclass(frozen=True)
class Splits:
    """What a data set returns; `read_splits` makes one.

    Attributes:
        samples: `train`, `val`, `test` and any further test sets, by name.
        layout: The names that `lno predict` looks for in new files.
        members: For splits that were held out of one source: their samples or frames in it.
        resolved: Options to store in the run's config in place of the given ones.
        is_generated: Whether the samples follow from the data set's options alone.
        sources: The samples as they were read, before any were held out or left out.
        hold_out: How the splits without a source are taken from the training source.
        uses: The use of each sample in `samples`.
    """

    samples: dict[str, Dataset]
    layout: Layout
    members: Members = field(default_factory=dict)
    resolved: dict[str, Any] = field(default_factory=dict)
    is_generated: bool = False
    sources: dict[str, Dataset] = field(default_factory=dict)
    hold_out: HoldOut = field(default_factory=HoldOut)
    uses: Uses = field(default_factory=dict)

    def fingerprints(self) -> dict[str, str]:
        """Tell whether a split has changed since a run was started."""
        if self.is_generated:  # a solver's last bits differ between machines
            return {name: f"{len(data)} generated samples" for name, data in self.samples.items()}
        return {name: fingerprint(data) for name, data in self.samples.items()}


def use_of(split: str) -> str:
    return split if split in ("train", "val") else "test"


def read_splits(sources: Mapping[str, Source], *, training: bool, **options: Any) -> Splits:
    """Splits from a source for each; `val` and `test` are held out of `train` if they have none.

    Unless `training`, only what the test sets need is read. `options` are the fields of `HoldOut`
    and of `Layout`.
    """
    if not training and "test" in sources:
        sources = {name: source for name, source in sources.items() if use_of(name) == "test"}
    elif "train" not in sources:
        raise ValueError("expected data.train=FILE (or, to evaluate, data.test=FILE), got neither")
    hold_out = HoldOut(
        **{f.name: options.pop(f.name) for f in fields(HoldOut) if f.name in options}
    )

    layout, samples = Layout(**options), {}
    if "train" in sources:
        samples["train"], layout = read_samples(sources["train"](), layout, strict=True)
    for name, source in sources.items():
        if name != "train":
            samples[name], _ = read_samples(source(), layout, strict=False)
    resolved = {key: value for key, value in asdict(layout).items() if key in options}
    return divide(Splits(samples, layout, resolved=resolved, hold_out=hold_out), earlier={})


def divide(splits: Splits, earlier: Uses) -> Splits:
    """Shares out the sources' samples, so that all copies of one have the same use.

    That is the use that it had `earlier`, if any. Otherwise a copy in a test source keeps the
    sample out of validation, and one in either keeps it out of training.
    """
    sources = {name: _named(data) for name, data in (splits.sources or splits.samples).items()}
    digests = {name: [digest(sample) for sample in data] for name, data in sources.items()}
    hold_out = splits.hold_out
    held_out = [name for name in ("val", "test") if name not in sources and hold_out.size_of(name)]
    scored = {*held_out, *map(use_of, sources)} - {"train"}
    settled = _settled(digests, earlier, scored)

    samples, members = {}, splits.members
    uses: Uses = {}
    for name, data in sources.items():
        use = use_of(name)
        own = [i for i, sample in enumerate(digests[name]) if settled.get(sample, use) == use]
        kept = {name: own}
        if name == "train" and held_out and hold_out.split != "frames":
            kept = hold_out.members(kinships(data, digests[name], settled), held_out, settled)
            members = kept | {"unused": sorted(set(range(len(data))).difference(*kept.values()))}
        for split, indices in kept.items():
            if not indices:
                raise ValueError(
                    f"expected samples in {split} that have no other use, but each is a copy of "
                    "one that is or was in another split"
                )
            samples[split] = data.subset(indices)
            uses |= {digests[name][index]: use_of(split) for index in indices}

    if "train" in sources and held_out and hold_out.split == "frames":
        whole = samples["train"]
        members = hold_out.members(range(_frames(whole)), held_out, settled={})
        samples |= {name: _cut(whole, frames) for name, frames in members.items()}
        in_time = "frames " + ", ".join(f"{len(own)} {name}" for name, own in members.items())
        uses |= {sample: in_time for sample, use in uses.items() if use == "train"}
    if scored:
        _check_frames(earlier, uses)
    ordered = {name: samples[name] for name in ("train", "val", "test") if name in samples}
    return replace(splits, samples=ordered | samples, members=members, sources=sources, uses=uses)


def _settled(digests: Mapping[str, list[str]], earlier: Uses, scored: set[str]) -> Uses:
    """The uses that are not left to the hold-out."""
    settled = dict.fromkeys(digests.get("val", []), "val")
    for name, samples in digests.items():
        if use_of(name) == "test":
            settled |= dict.fromkeys(samples, "test")
    for sample, use in earlier.items():
        if use in scored:
            settled[sample] = use
        elif use != "test":  # what has had a say in the model can never be a test
            settled[sample] = "train"
    return settled


def _check_frames(earlier: Uses, uses: Uses) -> None:
    """Or frames that were trained on would be scored, or the other way round."""
    for sample in earlier.keys() & uses.keys():
        before, now = earlier[sample], uses[sample]
        if before != now and (before.startswith("frames") or now.startswith("frames")):
            raise ValueError(
                "data.split, val_size and test_size: expected a trajectory to be used as in the "
                f"earlier run ({before}), got ({now})"
            )


def _named(data: Dataset) -> Dataset:
    """Samples without a name of their own are called by their index in their file."""
    named, counts = [], dict[str, int]()
    for sample in data:
        index = counts.get(sample.origin, 0)
        counts[sample.origin] = index + 1
        named.append(replace(sample, name=sample.name or str(index)))
    return replace(data, item=named.__getitem__)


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
