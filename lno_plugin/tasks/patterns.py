"""Where sensors are, and what they get wrong."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data import Samples
from ..data.picking import pick
from ..data.samples import OBSERVED
from . import regions
from .base import FITTED, Task


@dataclass(frozen=True, kw_only=True)
class Pattern(Task):
    """The options of `Sensors` that can change after training."""

    share: Any = (0.004, 0.25)
    strides: list[int] | None = None
    sensors: Any = None
    noise: float = 0.0
    dropout: float = 0.0
    # Each reading's deviation in the training data.
    spread: list[float] | None = field(default=None, metadata=FITTED)

    def __post_init__(self) -> None:
        super().__post_init__()
        shares = self.share if isinstance(self.share, list) else [self.share] * 2
        is_range = len(shares) == 2 and all(map(regions.is_number, shares))
        if not (is_range and 0 < shares[0] <= shares[1] <= 1):
            self._refuse("share", "a share above 0 and up to 1, or a range [low,high] of them")
        strides = self.strides or []
        if not isinstance(strides, list) or not all(type(s) is int and s > 0 for s in strides):
            self._refuse("strides", "a list of positive integers, one for each axis")
        if self.strides and self.sensors:
            self._refuse("strides", "none beside task.sensors")
        if not (regions.is_number(self.noise) and self.noise >= 0):
            self._refuse("noise", "0 or more")
        if not (regions.is_number(self.dropout) and 0 <= self.dropout < 1):
            self._refuse("dropout", "a share from 0 to below 1")

    @property
    def draws_points(self) -> bool:
        return not (self.strides or self.sensors or self.share == 1)

    def _refuse(self, name: str, expected: str) -> None:
        raise ValueError(f"task.{name}: expected {expected}, got {getattr(self, name)!r}")

    def observe(self, batch: Samples, rng: np.random.Generator) -> Samples:
        """With only the sensors' points left, for samples that share their points."""
        index = self._placed(batch.tensors["pos"], rng)
        if self.dropout:
            draws = rng.random(len(index))
            index = index[(draws >= self.dropout) | (draws == draws.max())]
        observed = pick(batch, OBSERVED, index)
        if not self.noise:
            return observed
        x = observed.tensors["x"]
        errors = self.noise * np.array(self.spread) * rng.standard_normal(x.shape)
        return observed.updated(x=x + torch.from_numpy(errors).to(x.dtype))

    def _placed(self, pos: Tensor, rng: np.random.Generator) -> Tensor:
        if self.sensors:
            return regions.nearest(pos, tuple(map(tuple, self.sensors)))
        if self.strides:
            return regions.strided(pos, tuple(self.strides), rng)
        share = self.share
        if isinstance(share, list):  # few sensors get as much practice as many
            share = math.exp(rng.uniform(*np.log(share)))
        count = max(round(share * pos.shape[1]), 1)
        return torch.from_numpy(rng.choice(pos.shape[1], count, replace=False, shuffle=False))
