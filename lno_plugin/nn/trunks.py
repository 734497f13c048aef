"""All that depends on positions alone: how points score against the tokens."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import spreading
from .fast.products import Linear, exact_linear, in_a_row, reduced
from .layers import Embedding, Residual, Rotation, UnitBoxLinear

# Both in radians per spacing of the tokens: the fastest wave, and the fastest turn in attention.
MAX_FREQUENCY = 4.0
MAX_ATTENTION_FREQUENCY = 0.8
# Far tokens count for nothing either way, and subnormal weights are slow on many CPUs.
LOWEST_SCORE = -40.0
# With fewer distinct points, clusters are less even than a lattice.
MIN_POINTS_PER_PLACE = 8


class Scores(NamedTuple):
    encode: Tensor  # (batch or 1, points, tokens)
    decode: Tensor
    waves: Tensor | None = None  # (batch or 1, points, 2, channels): cos ω·p and sin ω·p


class Places(NamedTuple):
    """Where the tokens are, as rotations."""

    waves: Rotation  # by ω·a, (tokens, 2 × channels)
    attention: Rotation  # (tokens, 1, head width)


class Anchors(nn.Module):
    """Gives token m a place aₘ and a reach σₘ, with scores -‖p - aₘ‖² / σₘ², and gives channel c
    a plane wave ω_c. All are learned. Positions lie in [-1, 1]."""

    spacing: Tensor
    attention_angles: Tensor

    def __init__(self, n_latents: int, pos_dim: int, channels: int, head_width: int) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.empty(n_latents, pos_dim))
        self.log_reach = nn.Parameter(torch.empty(n_latents, 1))
        self.frequencies = nn.Parameter(torch.empty(channels, pos_dim))  # per spacing
        self.register_buffer("spacing", torch.empty(()))
        self.register_buffer("attention_angles", torch.empty(n_latents, 1, head_width // 2))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        count, dim = self.places.shape
        self._start(spreading.in_box(count, dim), torch.full((count, 1), 2 / count ** (1 / dim)))

    def spread_over(self, cloud: Tensor) -> None:
        count = len(self.places)
        if count > 2 and len(cloud.unique(dim=0)) >= MIN_POINTS_PER_PLACE * count:
            places = spreading.over_cloud(count, cloud)
            neighbours = torch.cdist(places, places).topk(3, largest=False).values[:, 1:]
            self._start(places.cpu(), neighbours.mean(1, keepdim=True).cpu())

    @torch.no_grad()
    def _start(self, places: Tensor, reach: Tensor) -> None:
        spacing, dim = reach.median(), places.shape[1]
        self.places.copy_(places)
        self.log_reach.copy_(reach.log())
        self.spacing.copy_(spacing)
        self.frequencies.copy_(MAX_FREQUENCY * spreading.in_half_ball(len(self.frequencies), dim))
        turns = spreading.in_half_ball(self.attention_angles.shape[-1], dim).to(places)
        self.attention_angles[:, 0] = places @ turns.T * MAX_ATTENTION_FREQUENCY / spacing

    def forward(self, pos: Tensor) -> Scores:
        # With the square expanded this is one product, and no points × tokens × d tensor.
        sharpness = (-2 * self.log_reach).exp()
        weight = torch.cat([2 * self.places * sharpness, -sharpness], dim=-1)
        bias = -(self.places.square() * sharpness).sum(-1)
        scores = exact_linear(torch.cat([pos, pos.square().sum(-1, True)], dim=-1), weight, bias)
        scores = F.threshold(scores, LOWEST_SCORE, LOWEST_SCORE)
        phases = self._phases(pos)
        return Scores(scores, scores, reduced(torch.stack([phases.cos(), phases.sin()], dim=-2)))

    def token_places(self) -> Places:
        turns = Rotation.by(self.attention_angles)
        return Places(Rotation.by(self._phases(self.places)), Rotation(*map(reduced, turns)))

    def _phases(self, pos: Tensor) -> Tensor:
        return exact_linear(pos, self.frequencies / self.spacing)


class ScoreNetworks(nn.Module):
    """The paper's trunk MLP, then a score MLP for both directions, or one for each."""

    def __init__(self, pos_dim: int, width: int, n_latents: int, depth: int, tied: bool) -> None:
        super().__init__()
        self.embed = Embedding(UnitBoxLinear(pos_dim, 0, width), depth)
        self.output = nn.Linear(width, width)
        self.scores = nn.ModuleList(
            _ScoreNetwork(width, n_latents, depth) for _ in range(1 if tied else 2)
        )

    def spread_over(self, cloud: Tensor) -> None:
        """These tokens have no place."""

    def token_places(self) -> None:
        return None

    def forward(self, pos: Tensor) -> Scores:
        h = self.embed(pos)
        scores = [network(h, self.output) for network in self.scores]
        return Scores(scores[0], scores[-1])


class _ScoreNetwork(nn.Module):
    def __init__(self, width: int, n_latents: int, depth: int) -> None:
        super().__init__()
        self.input = nn.Linear(width, width)
        self.hidden = Residual(width, depth)
        self.output = Linear(width, n_latents)

    def forward(self, h: Tensor, before: nn.Module) -> Tensor:
        """The scores of `before(h)`."""
        return self.output(self.hidden(F.gelu(in_a_row(h, before, self.input))))


Trunk = Anchors | ScoreNetworks
