"""Normalisation, channel by channel."""

import torch
from torch import Tensor, nn


class Scaler(nn.Module):
    """(value - shift) / scale, in float64, so that a large offset costs no precision."""

    shift: Tensor
    scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("shift", torch.zeros(channels, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(channels, dtype=torch.float64))

    def fit_moments(self, values: Tensor) -> None:
        """To mean 0 and deviation 1, from values (entries, channels)."""
        moments = [torch.std_mean(channel.double(), correction=0) for channel in values.unbind(1)]
        deviation, mean = torch.tensor(moments, dtype=torch.float64).T
        self._set(mean, deviation.where(values.amax(0) > values.amin(0), 0))

    def fit_box(self, values: Tensor) -> None:
        """To the unit box."""
        low, high = values.amin(0).double(), values.amax(0).double()
        self._set(low, high - low)

    def _set(self, shift: Tensor, spread: Tensor) -> None:
        # A constant channel has no spread; its own size keeps the result free of units.
        size = shift.abs().where(shift != 0, 1)
        self.shift.copy_(shift)
        self.scale.copy_(spread.where(spread > 0, size))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.shift) / self.scale

    def inverse(self, values: Tensor) -> Tensor:
        return values * self.scale + self.shift
