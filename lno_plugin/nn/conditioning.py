"""How a sample's parameters steer the network."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .fast.products import ExactLinear
from .layers import may_be_missing


class Modulation(NamedTuple):
    """For one stage. Each tensor is (batch, 1, channels), and zeros change nothing."""

    scales: tuple[Tensor, ...]  # of the tokens, before each block
    shifts: tuple[Tensor, ...]
    gain: Tensor  # of the latent, so that amplitudes can follow the parameters

    def before_block(self, index: int, z: Tensor) -> Tensor:
        return torch.addcmul(z + self.shifts[index], z, self.scales[index])

    def amplified(self, latent: Tensor) -> Tensor:
        return torch.addcmul(latent, latent, self.gain)


class Conditioning(nn.Module):
    """A small network from the parameters to each stage's `Modulation`."""

    def __init__(
        self, param_channels: int, width: int, n_layers: int, n_stages: int, latent_channels: int
    ) -> None:
        super().__init__()
        self.n_stages = n_stages
        self.parts = [width] * 2 * n_layers + [latent_channels]
        self.input = ExactLinear(param_channels, width)
        self.hidden = ExactLinear(width, width)
        self.output = _SilentLinear(width, n_stages * sum(self.parts))
        may_be_missing(self.output)
        for layer in (self.input, self.hidden):
            may_be_missing(layer, as_zeros=False)

    def forward(self, params: Tensor) -> list[Modulation]:
        h = F.gelu(self.input(params))
        h = h + F.gelu(self.hidden(h))
        modulations = []
        for own in self.output(h)[:, None].chunk(self.n_stages, dim=-1):
            *blocks, gain = own.split(self.parts, dim=-1)
            modulations.append(Modulation(tuple(blocks[::2]), tuple(blocks[1::2]), gain))
        return modulations


class _SilentLinear(ExactLinear):
    """Starts at zero."""

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
