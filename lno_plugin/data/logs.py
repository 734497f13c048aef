"""Logarithmic scales, for positive values that span decades."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..nn.fast.private import UncastModule

# The least ratio of the largest value to the smallest. A parameter such as a stiffness acts
# through its ratios. A field may merely fall towards zero somewhere, so it has to span more.
SPANS = {"params": 10, "x": 100, "y": 100}
# And such a field has most of its values near the top: its geometric mean lies above this share
# of the way from the smallest value to the largest, on a logarithmic scale.
_HIGHEST_CENTRE = 2 / 3
_MAX_DEVIATIONS = 20
# The scale is a true logarithm down to the least training value over this.
_BELOW_TRAINING = 10


class Logarithm(NamedTuple):
    """Of one channel: the mean, the deviation and the least of its logarithms in training."""

    channel: int
    mean: float
    deviation: float
    least: float

    def suits_a_field(self, largest_value: float) -> bool:
        """Whether the values fill their decades, and do not merely fall off towards zero."""
        return self.mean - self.least <= _HIGHEST_CENTRE * (math.log(largest_value) - self.least)


class Logs(UncastModule):
    """Standardises the logarithms of the channels that it `applies` to."""

    applies: Tensor
    mean: Tensor
    deviation: Tensor
    floor: Tensor

    def __init__(self, channels: int, logarithms: Sequence[Logarithm]) -> None:
        super().__init__()
        table = torch.tensor([[0.0, 1.0, 0.0]] * channels, dtype=torch.float64)
        applies = torch.zeros(channels, dtype=torch.bool)
        for channel, *numbers in logarithms:
            table[channel], applies[channel] = torch.tensor(numbers, dtype=torch.float64), True
        mean, deviation, least = table.T.clone()
        floor = least.exp() / _BELOW_TRAINING
        buffers = {"applies": applies, "mean": mean, "deviation": deviation, "floor": floor}
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        # Below the floor it goes on with the same slope, so zero and less stay finite.
        is_above = values >= self.floor
        above = values.where(is_above, self.floor).log()
        below = (2 - values.where(~is_above, self.floor) / self.floor).log()
        return (above - below - self.mean) / self.deviation

    def inverse(self, values: Tensor) -> Tensor:
        """Always positive."""
        values = values.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return (values * self.deviation + self.mean).exp()
