"""Checks of values. Shapes are the model's to check."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .samples import Samples, spread_mask


def check_values(
    samples: Samples,
    labels: Mapping[str, Sequence[str]] | None = None,
    first: int = 0,
    advice: str = "",
) -> None:
    """Refuse NaN, infinities and empty samples.

    For messages, `labels` name each tensor's channels, `first` numbers the first sample, and
    `advice` says what to do about NaN.
    """

    def refuse(name: str, bad: Tensor, expected: str, got: str, then: str = "") -> None:
        if (real := samples.real(name)) is not None:
            bad = bad & spread_mask(real, bad)
        if bad.any():
            sample, *rest = map(int, torch.unravel_index(bad.byte().argmax(), bad.shape))
            names = (labels or {}).get(name) or [name]
            raise ValueError(
                f"{names[rest[-1] % len(names)]}: expected {expected}, got {bad.sum()} {got}, "
                f"the first in sample {samples.name or first + sample} at index {rest[0]}{then}"
            )

    for name, tensor in samples.tensors.items():
        refuse(name, ~tensor.isfinite(), "finite values", "NaN or infinite", advice)
        if name == "weights":
            refuse(name, tensor < 0, "weights of 0 or more", "negative")

    observed = samples.tensors.get("mask")
    if (weights := samples.tensors.get("weights")) is not None:
        observed = weights > 0 if observed is None else observed & (weights > 0)
    for real in (observed, samples.output_mask):
        if real is not None and (empty := ~real.any(1)).any():
            raise ValueError(
                "expected at least one real point of positive weight in each sample, "
                f"got none in sample {samples.name or first + int(empty.nonzero()[0])}"
            )
