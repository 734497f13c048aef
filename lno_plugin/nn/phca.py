"""Physics-Cross-Attention: from points to latent tokens and back.

Both directions read one matrix of scores S (points × tokens). Encoding normalises it over the
points, decoding over the tokens. A batch axis of length 1 is shared by all samples.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor


class Pooled(NamedTuple):
    """A softmax average over some of the points, in a form that merges exactly with the rest."""

    shift: Tensor  # subtracted from the scores to keep exp() in range; it cancels in the mean
    mass: Tensor  # Σ exp(S - shift)
    total: Tensor  # Σ exp(S - shift) Y

    def merge(self, other: Pooled) -> Pooled:
        shift = torch.maximum(self.shift, other.shift)
        mine, theirs = (self.shift - shift).exp(), (other.shift - shift).exp()
        return Pooled(
            shift,
            self.mass * mine + other.mass * theirs,
            self.total * mine + other.total * theirs,
        )

    def mean(self) -> Tensor:
        """The tokens, (batch, tokens, channels). A sample that is all padding gives zeros."""
        return self.total / self.mass.where(self.mass != 0, 1)


def encode(
    scores: Float[Tensor, "#batch points tokens"],
    values: Float[Tensor, "#batch points channels"],
    log_weights: Float[Tensor, "#batch points 1"] | None = None,
) -> Pooled:
    """Z = softmax(S + log w, over the points)ᵀ Y: a quadrature of Y against each token's kernel."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if log_weights is not None:
        scores = scores + log_weights
    peak = scores.detach().amax(1, keepdim=True).clamp_min(torch.finfo(scores.dtype).min)
    # Dividing by √N keeps both the terms and their sum within float16's range.
    shift = peak + 0.5 * math.log(scores.shape[1])
    kernel = (scores - shift).exp_()
    return Pooled(shift.mT, kernel.sum(1, keepdim=True).mT, _product(kernel.mT, values))


def decode(
    scores: Float[Tensor, "#batch queries tokens"],
    tokens: Float[Tensor, "batch tokens channels"],
) -> Float[Tensor, "batch queries channels"]:
    """U = softmax(S, over the tokens) Z."""
    return _product(scores.softmax(-1), tokens)


def _product(weights: Tensor, values: Tensor) -> Tensor:
    # Unlike `@`, bmm reads an operand that the batch shares without copying it.
    batch = max(len(weights), len(values))
    return torch.bmm(weights.to(values.dtype).expand(batch, -1, -1), values.expand(batch, -1, -1))
