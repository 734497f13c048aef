"""Checks of values. Shapes are the model's to check."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .samples import Samples


def check_values(samples: Samples, labels: Mapping[str, Sequence[str]] | None = None) -> None:
    """Refuse NaN, infinities and empty samples; `labels` name each tensor's channels."""
    for name, tensor in samples.tensors.items():
        names = (labels or {}).get(name)
        real = samples.real(name)
        _refuse(~tensor.isfinite(), real, name, names, "finite values", "NaN or infinite")
        if name == "weights":
            _refuse(tensor < 0, real, name, names, "weights of 0 or more", "negative")

    counted = [samples.tensors[name] > 0 for name in ("mask", "weights") if name in samples.tensors]
    if counted and (empty := ~(counted[0] & counted[-1]).any(1)).any():
        raise ValueError(
            "expected at least one real point of positive weight in each sample, "
            f"got none in sample {empty.nonzero()[0].item()}"
        )


def _refuse(
    bad: Tensor,
    real: Tensor | None,
    name: str,
    names: Sequence[str] | None,
    expected: str,
    got: str,
) -> None:
    if real is not None:
        bad = bad & (real if bad.ndim == 2 else real[..., None])
    if bad.any():
        sample, *rest = map(int, torch.unravel_index(bad.byte().argmax(), bad.shape))
        label = names[rest[-1] % len(names)] if names else name
        raise ValueError(
            f"{label}: expected {expected}, got {bad.sum()} {got}, the first in sample {sample}"
        )
