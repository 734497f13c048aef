"""One round of encode, transform, decode: the published stage and the default one."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import phca
from .layers import Anchors, LatentBlock, Residual

# What each point carries through a stage. It depends on the point's position and on earlier
# stages' tokens, never on its own observed value, so any query has one too.
Stream = tuple[Tensor, ...]


class Stage(nn.Module, ABC):
    """Softmax weights sum to 1, so the Linears next to the PhCA run here, on the few tokens."""

    def __init__(self, point_width: int, width: int, n_layers: int, n_heads: int) -> None:
        super().__init__()
        self.to_tokens = nn.Linear(point_width, width)
        self.blocks = nn.Sequential(*(LatentBlock(width, n_heads) for _ in range(n_layers)))
        self.to_points = nn.Linear(width, point_width)

    @abstractmethod
    def enter(self, h: Tensor, pos: Tensor) -> Stream:
        """Score the points' embeddings h against the tokens."""

    @abstractmethod
    def encode(self, stream: Stream, values: Tensor, log_weights: Tensor | None) -> phca.Pooled:
        """Pool the embedded observations into the tokens."""

    @abstractmethod
    def transform(self, pooled: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """Update the tokens z; return them, and the latent that `decode` reads."""

    @abstractmethod
    def decode(self, stream: Stream, latent: Tensor) -> Tensor:
        """The points' new embeddings."""


class AnchoredStage(Stage):
    """Tokens with a place. Both directions multiply by the stream h, so that a token holds, and
    gives back, how the field varies within its reach and not only its mean."""

    def __init__(
        self,
        point_width: int,
        width: int,
        n_layers: int,
        n_heads: int,
        n_latents: int,
        pos_dim: int,
    ) -> None:
        super().__init__(point_width, width, n_layers, n_heads)
        self.scores = nn.Linear(point_width, n_latents, bias=False)
        self.anchors = Anchors(n_latents, pos_dim)
        self.identity = nn.Parameter(torch.empty(n_latents, width))
        self.norm = nn.LayerNorm(width)
        self.mlp = Residual(point_width, 1)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.identity, std=0.1)

    def enter(self, h: Tensor, pos: Tensor) -> Stream:
        return h, self.scores(h) + self.anchors(pos)

    def encode(self, stream: Stream, values: Tensor, log_weights: Tensor | None) -> phca.Pooled:
        h, scores = stream
        return phca.encode(scores, _modulate(h, values), log_weights)

    def transform(self, pooled: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        z = self.blocks(z + self.to_tokens(pooled) + self.identity)
        return z, self.to_points(self.norm(z))

    def decode(self, stream: Stream, latent: Tensor) -> Tensor:
        h, scores = stream
        return self.mlp(_modulate(h, phca.decode(scores, latent)))


def _modulate(h: Tensor, update: Tensor) -> Tensor:
    """h + update ⊙ (1 + h)."""
    return torch.addcmul(h + update, h, update)


class PublishedStage(Stage):
    """The paper's PhCA: scores from an MLP of the position, one for both directions or one each.

    The trunk's last Linear is `trunk_output`, the branch's is `to_tokens`, and the output MLP's
    first is `to_points`.
    """

    def __init__(
        self, width: int, n_layers: int, n_heads: int, n_latents: int, mlp_layers: int, tied: bool
    ) -> None:
        super().__init__(width, width, n_layers, n_heads)
        self.trunk_output = nn.Linear(width, width)
        self.scores = nn.ModuleList(
            _ScoreNetwork(width, n_latents, mlp_layers) for _ in range(1 if tied else 2)
        )

    def enter(self, h: Tensor, pos: Tensor) -> Stream:
        return tuple(network(h, self.trunk_output) for network in self.scores)

    def encode(self, stream: Stream, values: Tensor, log_weights: Tensor | None) -> phca.Pooled:
        return phca.encode(stream[0], values, log_weights)

    def transform(self, pooled: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        z = self.blocks(z + self.to_tokens(pooled))
        return z, self.to_points(z)

    def decode(self, stream: Stream, latent: Tensor) -> Tensor:
        return phca.decode(stream[-1], latent)


class _ScoreNetwork(nn.Module):
    def __init__(self, width: int, n_latents: int, depth: int) -> None:
        super().__init__()
        self.input = nn.Linear(width, width)
        self.hidden = Residual(width, depth)
        self.output = nn.Linear(width, n_latents)

    def forward(self, h: Tensor, before: nn.Linear) -> Tensor:
        """The scores of `before(h)`; two Linears in a row are one."""
        h = F.linear(h, self.input.weight @ before.weight, self.input(before.bias))
        return self.output(self.hidden(F.gelu(h)))
