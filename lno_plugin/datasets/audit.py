"""Finds inputs that give the answer away."""

from collections.abc import Iterator
from itertools import islice

import torch

from .splits import Splits

_SAMPLES_COMPARED = 64
_POINTS_COMPARED = 2048


def rescaled_targets(splits: Splits) -> Iterator[str]:
    """A sentence for each input channel that is a target in other units."""
    train = splits.samples["train"]
    first = train.item(0)
    targets = [name for name, size in first.fields.items() for _ in range(size)]
    beside_targets = {"query_features": "query_features"}
    if "query" not in first.tensors:
        beside_targets["x"] = "inputs"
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
