"""The small networks that the operator is assembled from."""

from __future__ import annotations

from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from .products import ExactLinear, Linear, attention, gelu_of_linear, reduced


class Residual(nn.ModuleList):
    """`depth` times h ← h + GELU(W h + b)."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(Linear(width, width) for _ in range(depth))

    def forward(self, h: Float[Tensor, "*points width"]) -> Float[Tensor, "*points width"]:
        for layer in self:
            h = gelu_of_linear(h, cast(Linear, layer)).add_(h)
        return h


class Embedding(nn.Module):
    """From a few channels, such as coordinates, to `width`."""

    def __init__(self, channels: int, width: int, depth: int) -> None:
        super().__init__()
        self.input = ExactLinear(channels, width)
        self.hidden = Residual(width, depth)

    def forward(self, x: Tensor) -> Tensor:
        return self.hidden(F.gelu(reduced(self.input(x))))


class Rotation(NamedTuple):
    """Turns pairs of channels, each with one partner in either half of the last axis."""

    cos: Tensor
    sin: Tensor

    @classmethod
    def by(cls, angles: Tensor) -> Rotation:
        cos, sin = angles.cos(), angles.sin()
        return cls(torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1))

    def turn(self, x: Tensor, direction: int = 1) -> Tensor:
        partners = x.roll(x.shape[-1] // 2, -1)
        return torch.addcmul(x * self.cos, partners, self.sin, value=direction)


class LatentBlock(nn.Module):
    """A pre-LayerNorm Transformer block on the latent tokens."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = Linear(width, 3 * width)
        self.projection = Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(Linear(width, 2 * width), nn.GELU(), Linear(2 * width, width))

    def forward(
        self, z: Float[Tensor, "batch tokens width"], places: Rotation | None = None
    ) -> Float[Tensor, "batch tokens width"]:
        """Turned by their `places`, tokens see each other by their offsets."""
        qkv = self.qkv(self.attention_norm(z)).unflatten(-1, (3, self.n_heads, -1))
        qkv = qkv if places is None else places.turn(qkv.flatten(2, 3)).view_as(qkv)
        q, k, v = (part.transpose(1, 2) for part in qkv.unbind(2))
        attended = attention(q, k, v).transpose(1, 2)
        attended = attended if places is None else places.turn(attended, -1)
        z = z + self.projection(attended.flatten(2))
        return z + self.mlp(self.mlp_norm(z))
