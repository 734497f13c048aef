"""The published model (Wang and Wang, NeurIPS 2024, arXiv 2406.03923)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..fast.products import ExactLinear, Linear, in_a_row
from ..layers import Embedding, Residual, readout
from ..network import Network
from ..sizes import Sizes
from ..stages import Stage
from ..trunk import Scores, Trunk

DARCY_SIZES = {
    "hidden_channels": 128,
    "n_latents": 256,
    "n_layers": 4,
    "n_heads": 8,
    "n_stages": 1,
    "mlp_layers": 2,
}
# How wide the unit box looks to each first layer at the start. With a narrower one, the trunk's
# scores barely vary at the published depth; with a wider one, the branch overlooks the values.
TRUNK_STRETCH = 40
BRANCH_STRETCH = 10


def build(sizes: Sizes, tied: bool = True) -> Network:
    """The network of `LNO.paper()`."""
    width, depth = sizes.hidden_channels, sizes.mlp_layers
    if (sizes.n_stages, sizes.point_channels) != (1, width):
        raise ValueError(
            f"the published model has n_stages=1 and point_channels=hidden_channels={width}, "
            f"got n_stages={sizes.n_stages} and point_channels={sizes.point_channels}"
        )
    return Network(
        sizes,
        trunk=ScoreNetworks(sizes.pos_dim, width, sizes.n_latents, depth, tied),
        branch=Embedding(
            UnitBoxLinear(sizes.pos_dim, sizes.in_channels, width, BRANCH_STRETCH), depth
        ),
        stages=[Stage(width, width, sizes.n_layers, sizes.n_heads)],
        head=readout(width, sizes.out_channels, depth),
    )


def build_untied(sizes: Sizes) -> Network:
    """The same, with a score network for encoding and another for decoding."""
    return build(sizes, tied=False)


class UnitBoxLinear(ExactLinear):
    """A first layer whose leading `pos_dim` inputs are coordinates in [0, 1].

    It starts as a usual layer would on a centred box that is `stretch` wide. Started as usual, it
    is nearly constant over the unit box: every token then pools the same mean, and training can
    stay at a constant answer for good.
    """

    def __init__(self, pos_dim: int, other_channels: int, width: int, stretch: float) -> None:
        self.pos_dim, self.stretch = pos_dim, stretch  # nn.Linear's constructor resets parameters
        super().__init__(pos_dim + other_channels, width)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        with torch.no_grad():
            slopes = self.weight[:, : self.pos_dim].mul_(self.stretch)
            self.bias.sub_(slopes.sum(1) / 2)


class ScoreNetworks(Trunk):
    """The paper's trunk MLP, then a score MLP for both directions, or one for each."""

    def __init__(self, pos_dim: int, width: int, n_latents: int, depth: int, tied: bool) -> None:
        super().__init__()
        self.embed = Embedding(UnitBoxLinear(pos_dim, 0, width, TRUNK_STRETCH), depth)
        self.output = nn.Linear(width, width)
        self.scores = nn.ModuleList(
            _ScoreNetwork(width, n_latents, depth) for _ in range(1 if tied else 2)
        )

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
