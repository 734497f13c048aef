"""The default variant: tokens that have places, and hold local spectra."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import phca, spreading
from ..fast.products import ExactLinear, Linear, exact_linear, reduced
from ..layers import Embedding, Residual, Rotation, readout
from ..network import Network
from ..sizes import Sizes
from ..stages import Stage, add
from ..trunk import Coupling, Places, Scores, Trunk

# Both in radians per spacing of the tokens: the fastest wave, and the fastest turn in attention.
MAX_FREQUENCY = 4.0
MAX_ATTENTION_FREQUENCY = 0.8
# Far tokens count for nothing either way, and subnormal weights are slow on many CPUs.
LOWEST_SCORE = -40.0
# With fewer distinct points, clusters are less even than a lattice.
MIN_POINTS_PER_PLACE = 8


def build(sizes: Sizes) -> Network:
    """The network of `LNO()`."""
    width, head_width = sizes.point_channels, sizes.hidden_channels // sizes.n_heads
    if head_width % 2:
        raise ValueError(
            f"hidden_channels: expected an even number for each of n_heads={sizes.n_heads}, "
            f"got {sizes.hidden_channels}"
        )
    depth = sizes.mlp_layers
    return Network(
        sizes,
        trunk=Anchors(sizes.n_latents, sizes.pos_dim, width, head_width),
        branch=Embedding(ExactLinear(sizes.pos_dim + sizes.in_channels, width), depth - 1),
        stages=[
            RotaryStage(width, sizes.hidden_channels, sizes.n_layers, sizes.n_heads)
            for _ in range(sizes.n_stages)
        ],
        head=nn.Sequential(Linear(width, width), *readout(width, sizes.out_channels, depth)),
    )


class Anchors(Trunk):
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
        """Start the tokens on a lattice over the box."""
        count, dim = self.places.shape
        self._start(spreading.in_box(count, dim), torch.full((count, 1), 2 / count ** (1 / dim)))

    def spread_over(self, cloud: Tensor) -> None:
        """Start them at the centres of clusters, each reaching to its two nearest neighbours."""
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


class RotaryStage(Stage):
    """Each channel is pooled against its plane wave, with the phase counted from the token's place.

    So a token holds a local spectrum of the field and not only its mean, in terms that are the same
    for every token. Decoding sums those waves again.
    """

    def __init__(self, channels: int, width: int, n_layers: int, n_heads: int) -> None:
        super().__init__(2 * channels, width, n_layers, n_heads)
        self.mlp = Residual(channels, 1)

    def encode(self, coupling: Coupling, y: Tensor, h: Tensor | None) -> phca.Pooled:
        modulated = add(h, y)[:, :, None] * cast(Tensor, coupling.waves)
        return phca.encode(cast(phca.Kernel, coupling.kernel), modulated.flatten(2))

    def transform(
        self, pooled: Tensor, z: Tensor | None, places: Places | None
    ) -> tuple[Tensor, Tensor]:
        phases = cast(Places, places).waves
        z, latent = super().transform(phases.turn(pooled, -1), z, places)
        return z, phases.turn(latent)

    def decode(self, coupling: Coupling, latent: Tensor, h: Tensor | None) -> Tensor:
        amplitudes = super().decode(coupling, latent, h).unflatten(-1, (2, -1))
        cosines, sines = (amplitudes * cast(Tensor, coupling.waves)).unbind(2)
        return self.mlp(add(h, cosines + sines))
