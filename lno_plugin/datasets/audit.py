"""Finds data that would make the errors look better than they are."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import torch

from ..data.dataset import Dataset
from ..data.samples import Samples
from .splits import Splits

_SAMPLES_COMPARED = 64
_POINTS_COMPARED = 2048


def find_leaks(splits: Splits) -> Iterator[str]:
    yield from _rescaled_targets(splits)
    seen: dict[bytes, str] = {}
    for name, data in splits.samples.items():
        digests = [_digest(item) for item in data]
        if repeated := [seen[digest] for digest in digests if seen.get(digest, name) != name]:
            yield f"{len(repeated)} of the {len(data)} samples in {name} are also in {repeated[0]}"
        seen = dict.fromkeys(digests, name) | seen


def fingerprint(data: Dataset) -> str:
    """Tells whether the data has changed since a run was started. It is a rounded sum and no
    hash, because a generator's last bits differ between machines."""
    totals = [
        sum((i + 1) * item.values(name).double().norm().item() for i, item in enumerate(data))
        for name in sorted(data.item(0).tensors.keys() & {"x", "y", "params"})
    ]
    return f"{len(data)} samples, " + ", ".join(f"{total:.5e}" for total in totals)


def _digest(item: Samples) -> bytes:
    """Of all but the positions, which are often shared and large."""
    digest = hashlib.blake2b()
    for name in sorted(item.tensors.keys() & {"x", "y", "params"}):
        digest.update(item.values(name).float().contiguous().numpy().data)
    return digest.digest()


def _rescaled_targets(splits: Splits) -> Iterator[str]:
    train: Dataset = splits.samples["train"]
    first = train.item(0)
    targets = [name for name, size in first.fields.items() for _ in range(size)]
    beside_targets = {"query_features": "query_features"}
    beside_targets |= {} if "query" in first.tensors else {"x": "inputs"}
    for tensor, role in beside_targets.items():
        if tensor not in first.tensors or first.times:
            continue
        pairs = [
            item.updated(y=torch.cat([item.tensors[tensor].double(), item.y], -1)).values("y")
            for item in islice(train, _SAMPLES_COMPARED)
        ]
        values = torch.cat([pair[:: len(pair) // _POINTS_COMPARED + 1] for pair in pairs])
        correlation = values.T.corrcoef()[: -len(targets), -len(targets) :]
        for channel, target in (correlation.abs() > 1 - 1e-6).nonzero().tolist():
            yield (
                f"channel {channel} of the {role} {splits.layout.names(role)} is just the target "
                f"{targets[target]!r}, rescaled"
            )
