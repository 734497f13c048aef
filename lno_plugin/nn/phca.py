"""Physics-Cross-Attention: from points to latent tokens and back.

Both directions read one matrix of scores S (points × tokens). Encoding normalises it over the
points, decoding over the tokens. The two softmaxes depend on positions alone, so they are apart
from their use. A batch axis of length 1 is shared by all samples.
"""

# The tests' shape checks read each signature while its class is still being made.
from __future__ import annotations

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from .fast.products import batched, reduced

_LOG2_E = math.log2(math.e)


class Pooled(NamedTuple):
    """A softmax average over some of the points, in a form that merges exactly with the rest."""

    shift: Tensor  # subtracted from the scores to keep exp() in range; it cancels in the mean
    mass: Tensor  # Σ exp(S - shift)
    total: Tensor  # Σ exp(S - shift) Y

    def merge(self, other: Pooled) -> Pooled:
        """The average over both sets of points."""
        my_shift, their_shift = self.shift.detach(), other.shift.detach()
        shift = torch.maximum(my_shift, their_shift)
        mine, theirs = (my_shift - shift).exp(), (their_shift - shift).exp()
        return Pooled(
            shift,
            self.mass * mine + other.mass * theirs,
            self.total * mine + other.total * theirs,
        )

    def mean(self) -> Tensor:
        """The tokens, (batch, tokens, channels). A sample that is all padding gives zeros."""
        return self.total / self.mass.where(self.mass != 0, 1)


class Kernel(NamedTuple):
    """The encoder's softmax over some of the points, before its division."""

    weights: Tensor  # exp(S - shift), (batch or 1, points, tokens)
    shift: Tensor
    mass: Tensor


def over_points(
    scores: Float[Tensor, "#batch points tokens"],
    log_weights: Float[Tensor, "#batch points 1"] | None = None,
) -> Kernel:
    """The encoder's softmax of S + log w. Its statistics are in float32 at least."""
    exact = torch.promote_types(scores.dtype, torch.float32)
    if log_weights is not None:
        scores = scores + log_weights
    shift = scores.detach().amax(1, keepdim=True).to(exact)
    shift = shift.clamp_min(torch.finfo(exact).min / 2)  # finite, even if all is padding
    if reduced(shift).dtype == torch.float16 or scores.dtype == torch.float16:
        shift = shift + 0.5 * math.log(scores.shape[1])  # keeps both terms and sum in its range
    weights = torch.add(-_LOG2_E * shift, scores, alpha=_LOG2_E).exp2_()  # faster than exp
    return Kernel(reduced(weights), shift.mT, weights.sum(1, keepdim=True).mT)


def over_tokens(
    scores: Float[Tensor, "batch queries tokens"],
) -> Float[Tensor, "batch queries tokens"]:
    """The decoder's softmax: each query's shares of the tokens."""
    return reduced(scores.softmax(-1))


def encode(kernel: Kernel, *values: Float[Tensor, "#batch points channels"]) -> Pooled:
    """Z = softmax(S + log w, over the points)ᵀ Y: a quadrature of Y against each token's kernel.

    The channels of Y may come in several parts, which are then joined on the few tokens.
    """
    totals = [batched(kernel.weights, part, transpose=True) for part in values]
    return Pooled(kernel.shift, kernel.mass, torch.cat(totals, dim=-1))


def decode(
    shares: Float[Tensor, "#batch queries tokens"],
    tokens: Float[Tensor, "batch tokens channels"],
) -> Float[Tensor, "batch queries channels"]:
    """U = softmax(S, over the tokens) Z."""
    return batched(shares, reduced(tokens))
