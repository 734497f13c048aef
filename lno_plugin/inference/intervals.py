"""Error bars from an ensemble's spread, calibrated on validation data."""

from collections.abc import Mapping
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
    """Half an interval is factor × (spread + floor), channel by channel.

    It holds for so many `sensors`, which are 0 in a task without any.
    """

    sensors: float
    floor: list[float]
    factor: list[float]

    @classmethod
    def fit(cls, sensors: float, error: Tensor, spread: Tensor, coverage: float) -> Self:
        """From validation values (entries, channels), so that `coverage` of them lie inside.

        They are NaN where a channel does not exist.
        """
        floor = (_FLOOR * spread.double().nanmean(0)).clamp_min(torch.finfo(torch.float32).tiny)
        level = min(coverage * (1 + 1 / len(error)), 1)  # as in split conformal prediction
        factor = np.nanquantile(error.abs() / (spread + floor), level, axis=0)
        return cls(sensors, floor.tolist(), factor.tolist())

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        return cls(state["sensors"].item(), state["floor"].tolist(), state["factor"].tolist())

    def state(self) -> dict[str, Tensor]:
        return {name: torch.tensor(own, dtype=torch.float64) for name, own in vars(self).items()}

    def half_widths(self, spread: Tensor) -> Tensor:
        factor, floor = (self.state()[name].to(spread.device) for name in ("factor", "floor"))
        return (factor * (spread + floor)).to(spread.dtype)


def is_enough(count: int, coverage: float) -> bool:
    """Whether a new value stays within the largest of so many errors as often as that."""
    return count / (count + 1) >= coverage


def spread_about(members: Tensor, centre: Tensor) -> Tensor:
    """The root mean square distance of the members' answers, which lie along the first axis."""
    return (members - centre).norm(dim=0) / len(members) ** 0.5


def with_ends(y: Tensor, half: Tensor, fields: dict[str, int]) -> tuple[Tensor, dict[str, int]]:
    """The answer with the ends of its intervals as further fields, NAME_low and NAME_high."""
    names = {f"{name}{end}": size for end in ("", "_low", "_high") for name, size in fields.items()}
    return torch.cat([y, y - half, y + half], dim=-1), names


def check_coverage(coverage: object) -> None:
    if not isinstance(coverage, float) or not 0 < coverage < 1:
        raise ValueError(f"coverage: expected a share between 0 and 1, got {coverage!r}")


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
