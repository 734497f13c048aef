"""The small networks that the operator is assembled from."""

# The tests' shape checks read each signature while its class is still being made.
from __future__ import annotations

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from .fast.products import ExactLinear, Linear, attention, gelu_of_linear, reduced


def may_be_missing[Layer: nn.Module](layer: Layer, as_zeros: bool = True) -> Layer:
    """Weights that were stored without this layer still load: it becomes zero, or stays."""
    layer.register_load_state_dict_pre_hook(_zeros_if_missing if as_zeros else _kept_if_missing)
    return layer


def _zeros_if_missing(layer: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, parameter in layer.named_parameters():
        state.setdefault(prefix + name, torch.zeros_like(parameter))


def _kept_if_missing(layer: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, parameter in layer.named_parameters():
        state.setdefault(prefix + name, parameter.detach())


class Residual(nn.ModuleList):
    """`depth` times h ← h + GELU(W h + b)."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(Linear(width, width) for _ in range(depth))

    def forward(self, h: Float[Tensor, "*points width"]) -> Float[Tensor, "*points width"]:
        for layer in self:
            h = gelu_of_linear(h, layer).add_(h)
        return h


class Embedding(nn.Module):
    """From a few channels, such as coordinates, to many: a `first` layer and `depth` more."""

    def __init__(self, first: ExactLinear, depth: int) -> None:
        super().__init__()
        self.input = first
        self.hidden = Residual(first.out_features, depth)

    def forward(self, x: Tensor) -> Tensor:
        return self.hidden(F.gelu(reduced(self.input(x))))


def readout(width: int, channels: int, depth: int) -> nn.Sequential:
    """The end of a head: from `width`, through `depth` layers, to the output's `channels`."""
    return nn.Sequential(nn.GELU(), Residual(width, depth), ExactLinear(width, channels))


class Rotation(NamedTuple):
    """Turns pairs of channels, each with one partner in either half of the last axis."""

    cos: Tensor
    sin: Tensor

    @classmethod
    def by(cls, angles: Tensor) -> Rotation:
        """With an angle for each pair."""
        cos, sin = angles.cos(), angles.sin()
        return cls(torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1))

    def turn(self, x: Tensor, direction: int = 1) -> Tensor:
        """x, turned by the angles, or with `direction=-1` turned back."""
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
        if places is not None:
            qkv = places.turn(qkv.flatten(2, 3)).view_as(qkv)
        q, k, v = (part.transpose(1, 2) for part in qkv.unbind(2))
        attended = attention(q, k, v).transpose(1, 2)
        if places is not None:
            attended = places.turn(attended, -1)
        z = z + self.projection(attended.flatten(2))
        return z + self.mlp(self.mlp_norm(z))
