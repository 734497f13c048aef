"""Error bars from an ensemble's spread, calibrated on validation data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..data import Samples

# A few members sometimes agree by chance, so this share of the usual spread is always added.
_FLOOR = 0.5


@dataclass(frozen=True)
class Calibration:
    """For so many sensors, half an interval is factor × (spread + floor), channel by channel."""

    sensors: float
    floor: list[float]
    factor: list[float]

    @classmethod
    def fit(cls, sensors: float, error: Tensor, spread: Tensor, coverage: float) -> Self:
        """From validation values (entries, channels), so that `coverage` of them lie inside."""
        floor = (_FLOOR * spread.double().mean(0)).clamp_min(torch.finfo(torch.float32).tiny)
        level = min(coverage * (1 + 1 / len(error)), 1)  # as in split conformal prediction
        factor = np.quantile(error.abs() / (spread + floor), level, axis=0)
        return cls(sensors, floor.tolist(), factor.tolist())


def half_widths(calibrations: list[Calibration], spread: Tensor, batch: Samples) -> Tensor:
    """Between two calibrated counts of sensors it interpolates, and beyond them keeps the last."""
    known = np.log([c.sensors for c in calibrations])

    def at_counts(rows: list[list[float]]) -> Tensor:
        channels = [np.interp(np.log(sensor_counts(batch)), known, c) for c in np.array(rows).T]
        return torch.from_numpy(np.stack(channels, axis=-1))[:, None]

    floor = at_counts([c.floor for c in calibrations])
    return at_counts([c.factor for c in calibrations]) * (spread + floor)


def sensor_counts(batch: Samples) -> list[int]:
    mask = batch.tensors.get("mask")
    return [batch.tensors["pos"].shape[1]] * len(batch) if mask is None else mask.sum(1).tolist()
