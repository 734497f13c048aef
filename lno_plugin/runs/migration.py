"""What run folders in format 1 recorded differently, or not at all."""

import json
from pathlib import Path
from typing import Any

from ..data import Dataset
from ..datasets.catalogue import Data
from ..datasets.identity import digest
from ..datasets.splits import Uses, use_of


def is_format_1(config: dict[str, Any]) -> bool:
    return not isinstance(config.get("fingerprint"), dict)


def fingerprint_1(train: Dataset) -> str:
    """Format 1 knew its data by rounded sums over the training samples."""
    totals = [
        sum((i + 1) * item.values(name).double().norm().item() for i, item in enumerate(train))
        for name in sorted(train.item(0).tensors.keys() & {"x", "y", "params"})
    ]
    return f"{len(train)} samples, " + ", ".join(f"{total:.5e}" for total in totals)


def recovered_uses(config: dict[str, Any], split_file: Path) -> Uses | None:
    """The samples' uses, from the run's data; None if that is gone or has changed."""
    try:
        splits = Data.from_config(config["data"]).read()
    except OSError, ValueError:
        return None
    if splits.hold_out.split == "frames":
        is_unchanged = fingerprint_1(splits.samples["train"]) == config["fingerprint"]
        return splits.uses if is_unchanged else None
    samples = dict(splits.sources)
    members = json.loads(split_file.read_bytes()) if split_file.exists() else {}
    if members.pop("unused", None) is not None:  # samples were held out
        if max(map(max, members.values())) >= len(samples["train"]):
            return None
        samples |= {name: samples["train"].subset(indices) for name, indices in members.items()}
    if fingerprint_1(samples["train"]) != config["fingerprint"]:
        return None
    # Copies could lie in several splits, and then count as trained on.
    order = sorted(samples, key=lambda name: ("test", "val", "train").index(use_of(name)))
    return {digest(sample): use_of(name) for name in order for sample in samples[name]}
