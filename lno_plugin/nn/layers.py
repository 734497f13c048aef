"""The small networks that the operator is assembled from."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn


def exact_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear map that autocast leaves alone: bfloat16 cannot tell nearby points apart."""
    with torch.autocast(x.device.type, enabled=False):
        return F.linear(x.to(weight.dtype), weight, bias)


class ExactLinear(nn.Linear):
    """A Linear in the weights' own precision, for coordinates and for the final output."""

    def forward(self, x: Tensor) -> Tensor:
        return exact_linear(x, self.weight, self.bias)


class Waves(nn.Linear):
    """sin(ω (W p + b)) for p in [-1, 1]: learned plane waves, a few periods across the domain."""

    OMEGA = 12.0

    def forward(self, pos: Tensor) -> Tensor:
        return exact_linear(pos, self.OMEGA * self.weight, self.OMEGA * self.bias).sin()


class Residual(nn.ModuleList):
    """`depth` times h ← h + GELU(W h + b)."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(nn.Linear(width, width) for _ in range(depth))

    def forward(self, h: Float[Tensor, "*points width"]) -> Float[Tensor, "*points width"]:
        for layer in self:
            h = h + F.gelu(layer(h))
        return h


class LatentBlock(nn.Module):
    """A pre-LayerNorm Transformer block on the latent tokens."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, z: Float[Tensor, "batch tokens width"]
    ) -> Float[Tensor, "batch tokens width"]:
        qkv = self.qkv(self.attention_norm(z)).unflatten(-1, (3, self.n_heads, -1))
        attended = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
        z = z + self.projection(attended.transpose(1, 2).flatten(2))
        return z + self.mlp(self.mlp_norm(z))


class Anchors(nn.Module):
    """A learned place aₘ and reach σₘ for each token; scores -‖p - aₘ‖² / σₘ² for p in [-1, 1]."""

    def __init__(self, n_latents: int, pos_dim: int) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.empty(n_latents, pos_dim))
        self.log_reach = nn.Parameter(torch.empty(n_latents, 1))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        n_latents, pos_dim = self.places.shape
        self.places.copy_(2 * _spread(n_latents, pos_dim) - 1)
        self.log_reach.fill_(2 / n_latents ** (1 / pos_dim)).log_()

    def forward(self, pos: Float[Tensor, "batch points d"]) -> Float[Tensor, "batch points tokens"]:
        # With the square expanded this is one product, and no points × tokens × d tensor.
        sharpness = (-2 * self.log_reach).exp()
        weight = torch.cat([2 * self.places * sharpness, -sharpness], dim=-1)
        bias = -(self.places.square() * sharpness).sum(-1)
        return exact_linear(torch.cat([pos, pos.square().sum(-1, True)], dim=-1), weight, bias)


def _spread(count: int, dim: int) -> Tensor:
    """Evenly spread points in the unit box, for any count: a generalised golden-ratio lattice."""
    ratio = 2.0
    for _ in range(32):
        ratio = (1 + ratio) ** (1 / dim)
    steps = torch.tensor([1 / count] + [ratio**-axis for axis in range(1, dim)])
    return ((torch.arange(count)[:, None] + 0.5) * steps) % 1
