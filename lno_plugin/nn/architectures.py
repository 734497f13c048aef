"""The parts of the default and of the published model."""

from typing import NamedTuple

from torch import nn

from .fast.products import ExactLinear, Linear
from .layers import Embedding, Residual, UnitBoxLinear
from .limits import check_counts, check_heads, check_limits
from .network import Network
from .stages import RotaryStage, Stage
from .trunks import Anchors, ScoreNetworks


class Sizes(NamedTuple):
    in_channels: int
    out_channels: int
    pos_dim: int
    hidden_channels: int
    point_channels: int
    n_latents: int
    n_layers: int
    n_heads: int
    n_stages: int
    mlp_layers: int
    param_channels: int
    query_channels: int


def build(architecture: str, sizes: Sizes) -> Network:
    check_counts(**sizes._asdict())
    width = max(sizes.hidden_channels, sizes.point_channels)
    layers = sizes.n_stages * (sizes.n_layers + 1) + sizes.mlp_layers
    # A block holds 8 squares of the width, and no other layer more; the rest is one size each.
    check_limits(layers, parameters=width * (8 * width * layers + 2 * sum(sizes)))
    check_heads(sizes.hidden_channels, sizes.n_heads)
    if architecture == "rotary":
        return _rotary(sizes)
    if architecture in ("paper", "paper_untied"):
        return _published(sizes, tied=architecture == "paper")
    raise ValueError(f"architecture: expected rotary, paper or paper_untied, got {architecture!r}")


def _rotary(s: Sizes) -> Network:
    width, head_width = s.point_channels, s.hidden_channels // s.n_heads
    if head_width % 2:
        raise ValueError(
            f"hidden_channels: expected an even number for each of n_heads={s.n_heads}, "
            f"got {s.hidden_channels}"
        )
    return Network(
        trunk=Anchors(s.n_latents, s.pos_dim, width, head_width),
        branch=Embedding(ExactLinear(s.pos_dim + s.in_channels, width), s.mlp_layers - 1),
        stages=[
            RotaryStage(width, s.hidden_channels, s.n_layers, s.n_heads) for _ in range(s.n_stages)
        ],
        head=nn.Sequential(Linear(width, width), *_readout(width, s.out_channels, s.mlp_layers)),
        embed_params=_optional(s.param_channels, s.hidden_channels),
        embed_features=_optional(s.query_channels, width),
    )


def _published(s: Sizes, tied: bool) -> Network:
    width = s.hidden_channels
    if (s.n_stages, s.point_channels) != (1, width):
        raise ValueError(
            f"the published model has n_stages=1 and point_channels=hidden_channels={width}, "
            f"got n_stages={s.n_stages} and point_channels={s.point_channels}"
        )
    return Network(
        trunk=ScoreNetworks(s.pos_dim, width, s.n_latents, s.mlp_layers, tied),
        branch=Embedding(UnitBoxLinear(s.pos_dim, s.in_channels, width), s.mlp_layers),
        stages=[Stage(width, width, s.n_layers, s.n_heads)],
        head=_readout(width, s.out_channels, s.mlp_layers),
        embed_params=_optional(s.param_channels, width),
        embed_features=_optional(s.query_channels, width),
    )


def _optional(channels: int, width: int) -> nn.Module | None:
    return ExactLinear(channels, width, bias=False) if channels else None


def _readout(width: int, channels: int, depth: int) -> nn.Sequential:
    return nn.Sequential(nn.GELU(), Residual(width, depth), ExactLinear(width, channels))
