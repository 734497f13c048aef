"""The default variant: tokens that have places, and hold local spectra."""

import math
from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import phca, spreading
from ..conditioning import Conditioning, Modulation
from ..fast.products import ExactLinear, Linear, exact_linear, reduced
from ..layers import Embedding, Residual, Rotation, may_be_missing, readout
from ..network import Network
from ..sizes import Sizes
from ..stages import Stage
from ..trunk import Coupling, Places, Scores, Trunk, Waves

# Both in radians per spacing of the tokens: the fastest wave, and the fastest turn in attention.
MAX_FREQUENCY = 4.0
MAX_ATTENTION_FREQUENCY = 0.8
# Far tokens count for nothing either way, and subnormal weights are slow on many CPUs.
LOWEST_SCORE = -40.0
# With fewer distinct points, clusters are less even than a lattice.
MIN_POINTS_PER_PLACE = 8


def build(sizes: Sizes, periodic: Sequence[bool] = ()) -> Network:
    """The network of `LNO()`."""
    width, head_width = sizes.point_channels, sizes.hidden_channels // sizes.n_heads
    if head_width % 2:
        raise ValueError(
            f"hidden_channels: expected an even number for each of n_heads={sizes.n_heads}, "
            f"got {sizes.hidden_channels}"
        )
    periodic, depth = list(periodic) or [False] * sizes.pos_dim, sizes.mlp_layers
    trunk = Anchors(sizes.n_latents, periodic, width, head_width)
    branch = Branch(periodic, sizes.in_channels, width, depth - 1)
    stages: list[Stage] = [
        RotaryStage(width, sizes.hidden_channels, sizes.n_layers, sizes.n_heads)
        for _ in range(sizes.n_stages)
    ]
    conditioning = None
    if sizes.param_channels:
        conditioning = Conditioning(
            sizes.param_channels, sizes.hidden_channels, sizes.n_layers, sizes.n_stages, 2 * width
        )
    return Network(
        sizes, trunk, branch, stages, Head(width, sizes.out_channels, depth), conditioning
    )


def rolled_up(pos: Tensor, periodic: Sequence[bool], radius: float = 1 / math.pi) -> Tensor:
    """With each periodic axis, from -1 to 1, as a circle: by default one of the same length."""
    if not any(periodic):
        return pos
    parts = []
    for axis, is_periodic in zip(pos.unbind(-1), periodic, strict=True):
        angle = math.pi * axis
        parts += [radius * angle.cos(), radius * angle.sin()] if is_periodic else [axis]
    return torch.stack(parts, dim=-1)


class Branch(Embedding):
    """Embeds a position with its values, and passes the values on linearly too."""

    def __init__(self, periodic: Sequence[bool], in_channels: int, width: int, depth: int) -> None:
        super().__init__(ExactLinear(len(periodic) + sum(periodic) + in_channels, width), depth)
        self.periodic, self.linear = periodic, None
        if in_channels:
            self.linear = may_be_missing(ExactLinear(in_channels, width, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        pos, values = x[..., : len(self.periodic)], x[..., len(self.periodic) :]
        if any(self.periodic):
            x = torch.cat([rolled_up(pos, self.periodic, radius=1), values], dim=-1)
        y = super().forward(x)
        return y if self.linear is None else y + reduced(self.linear(values))


class Head(nn.Module):
    """A small network, and a linear path beside it."""

    def __init__(self, width: int, out_channels: int, depth: int) -> None:
        super().__init__()
        for index, layer in enumerate([Linear(width, width), *readout(width, out_channels, depth)]):
            self.add_module(str(index), layer)
        self.linear = may_be_missing(ExactLinear(width, out_channels, bias=False))

    def forward(self, h: Tensor) -> Tensor:
        first, activation, hidden, output, linear = self.children()
        return output(hidden(activation(first(h)))) + linear(h)


class Anchors(Trunk):
    """Gives token m a place aₘ and a reach σₘ, with scores -‖p - aₘ‖² / σₘ², and gives channel c
    a plane wave ω_c. All are learned. Positions lie in [-1, 1].

    Along a periodic axis, distances are measured round a circle, and every wave fits a whole
    number of times.
    """

    starts_nearly_right = True
    spacing: Tensor
    attention_angles: Tensor

    def __init__(
        self, n_latents: int, periodic: Sequence[bool], channels: int, head_width: int
    ) -> None:
        super().__init__()
        self.periodic, pos_dim = periodic, len(periodic)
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
        self.attention_angles[:, 0] = (
            places @ self._fitting(turns * MAX_ATTENTION_FREQUENCY / spacing).T
        )

    def forward(self, pos: Tensor) -> Scores:
        # With the square expanded this is one product, and no points × tokens × d tensor.
        sharpness = (-2 * self.log_reach).exp()
        points, places = rolled_up(pos, self.periodic), rolled_up(self.places, self.periodic)
        weight = torch.cat([2 * places * sharpness, -sharpness], dim=-1)
        bias = -(places.square() * sharpness).sum(-1)
        points = torch.cat([points, points.square().sum(-1, True)], dim=-1)
        scores = exact_linear(points, weight, bias)
        scores = F.threshold(scores, LOWEST_SCORE, LOWEST_SCORE)
        phases = self._phases(pos)
        return Scores(scores, scores, Waves(reduced(phases.cos()), reduced(phases.sin())))

    def token_places(self) -> Places:
        turns = Rotation.by(self.attention_angles)
        return Places(Rotation.by(self._phases(self.places)), Rotation(*map(reduced, turns)))

    def _phases(self, pos: Tensor) -> Tensor:
        return exact_linear(pos, self._fitting(self.frequencies / self.spacing))

    def _fitting(self, frequencies: Tensor) -> Tensor:
        """The nearest wave vectors that repeat along the periodic axes."""
        if not any(self.periodic):
            return frequencies
        axes = zip(frequencies.unbind(-1), self.periodic, strict=True)
        return torch.stack([(f / math.pi).round() * math.pi if p else f for f, p in axes], dim=-1)


class RotaryStage(Stage):
    """Each channel is pooled against its plane wave, with the phase counted from the token's place.

    So a token holds a local spectrum of the field and not only its mean, in terms that are the same
    for every token. Decoding sums those waves again.
    """

    def __init__(self, channels: int, width: int, n_layers: int, n_heads: int) -> None:
        super().__init__(2 * channels, width, n_layers, n_heads)
        self.mlp = Residual(channels, 1)

    def encode(self, coupling: Coupling, values: Tensor) -> phca.Pooled:
        modulated = [values * wave for wave in cast(Waves, coupling.waves)]
        return phca.encode(cast(phca.Kernel, coupling.kernel), *modulated)

    def transform(
        self, pooled: Tensor, z: Tensor | None, places: Places | None, steered: Modulation | None
    ) -> tuple[Tensor, Tensor]:
        phases = cast(Places, places).waves
        z, latent = super().transform(phases.turn(pooled, -1), z, places, steered)
        return z, phases.turn(latent)

    def decode(self, coupling: Coupling, latent: Tensor, h: Tensor | None) -> Tensor:
        shares, waves = cast(Tensor, coupling.shares), cast(Waves, coupling.waves)
        cosines, sines = (phca.decode(shares, half) for half in latent.chunk(2, dim=-1))
        h = cosines * waves.cos if h is None else torch.addcmul(h, cosines, waves.cos)
        return self.mlp(torch.addcmul(h, sines, waves.sin))
