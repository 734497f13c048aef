"""Checks of values. Shapes are the model's to check."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .samples import Samples, spread_mask


def check_values(
    samples: Samples, labels: Mapping[str, Sequence[str]] | None = None, first: int = 0
) -> None:
    """Refuse NaN, infinities and empty samples.

    For messages, `labels` name each tensor's channels, and `first` numbers the first sample.
    """

    def refuse(name: str, bad: Tensor, expected: str, got: str) -> None:
        if (real := samples.real(name)) is not None:
            bad = bad & spread_mask(real, bad)
        if bad.any():
            sample, *rest = map(int, torch.unravel_index(bad.byte().argmax(), bad.shape))
            names = (labels or {}).get(name) or [name]
            raise ValueError(
                f"{names[rest[-1] % len(names)]}: expected {expected}, got {bad.sum()} {got}, "
                f"the first in sample {samples.name or first + sample} at index {rest[0]}"
            )

    for name, tensor in samples.tensors.items():
        refuse(name, ~tensor.isfinite(), "finite values", "NaN or infinite")
        if name == "weights":
            refuse(name, tensor < 0, "weights of 0 or more", "negative")

    counted = [samples.tensors[name] > 0 for name in ("mask", "weights") if name in samples.tensors]
    if counted and (empty := ~(counted[0] & counted[-1]).any(1)).any():
        raise ValueError(
            "expected at least one real point of positive weight in each sample, "
            f"got none in sample {first + int(empty.nonzero()[0])}"
        )
