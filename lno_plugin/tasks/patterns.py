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

# Each of these places the sensors in place of `share`.
PLACINGS = ("strides", "sensors", "probes")
UNPLACED: dict[str, Any] = dict.fromkeys([*PLACINGS, "spares"]) | {"dead": 0}
_PROBES_FOR_A_SPARE = 4


@dataclass(frozen=True, kw_only=True)
class Pattern(Task):
    """The options of `Sensors` that say where the readings are taken."""

    share: Any = (0.004, 0.25)
    strides: list[int] | None = None
    sensors: Any = None
    probes: Any = None
    spares: int | None = None
    dead: int = 0
    noise: float = 0.0
    dropout: float = 0.0
    # Each reading's deviation in the training data, and its times if the model has that axis.
    spread: list[float] | None = field(default=None, metadata=FITTED)
    times: list[float] = field(default_factory=list, metadata=FITTED)

    def __post_init__(self) -> None:
        super().__post_init__()
        shares = self.share if isinstance(self.share, list) else [self.share] * 2
        is_range = len(shares) == 2 and all(map(regions.is_number, shares))
        if not (is_range and 0 < shares[0] <= shares[1] <= 1):
            self._refuse("share", "a share above 0 and up to 1, or a range [low,high] of them")
        strides = self.strides or []
        if not isinstance(strides, list) or not all(map(is_count, strides)):
            self._refuse("strides", "a list of positive integers, one for each axis")
        if len(given := [name for name in PLACINGS if getattr(self, name)]) > 1:
            self._refuse(given[0], f"none beside task.{given[1]}")
        if not (regions.is_number(self.noise) and self.noise >= 0):
            self._refuse("noise", "0 or more")
        if not (regions.is_number(self.dropout) and 0 <= self.dropout < 1):
            self._refuse("dropout", "a share from 0 to below 1")
        self._check_probes()

    def _check_probes(self) -> None:
        if self.probes is None:
            if self.dead or self.spares:
                self._refuse("dead" if self.dead else "spares", "none without task.probes")
        elif not (self.probe_counts or self.has_fixed_probes):
            self._refuse("probes", "a count, a range [low,high], a table, or lists of coordinates")
        fewest = self.probe_counts[0] if self.probe_counts else math.inf
        for name, count in {"dead": self.dead, "spares": self.spares or 0}.items():
            if not (is_index(count) and count < fewest):
                self._refuse(name, "0 or more, and fewer than there are probes")

    @property
    def first_in_space(self) -> int:
        """The first of the model's axes that is not time."""
        return 1 if self.times else 0

    @property
    def has_fixed_probes(self) -> bool:
        is_list = isinstance(self.probes, list) and any(type(p) is list for p in self.probes)
        return bool(self.probes) and (is_list or isinstance(self.probes, str | dict))

    @property
    def probe_counts(self) -> tuple[int, int] | None:
        """The fewest and the most; None without probes, or until their table has been read."""
        if self.has_fixed_probes:
            return None if isinstance(self.probes, str) else (len(self.probes),) * 2
        counts: Any = self.probes if isinstance(self.probes, list) else [self.probes] * 2
        is_range = len(counts) == 2 and all(map(is_count, counts)) and counts[0] <= counts[1]
        return (counts[0], counts[1]) if is_range else None

    @property
    def most_dead(self) -> int:
        """The probes that the model learns to do without."""
        if self.spares is not None or not self.probe_counts:
            return self.spares or 0
        return self.probe_counts[0] // _PROBES_FOR_A_SPARE

    @property
    def draws_points(self) -> bool:
        if self.probes:
            return not self.has_fixed_probes
        return not (self.strides or self.sensors or self.share == 1)

    def levels(self, count: int) -> list[dict[str, Any]]:
        """Up to so many patterns, from the fewest sensors of training to the most."""
        if self.probe_counts:
            fewest, most = self.probe_counts[0] - self.most_dead, self.probe_counts[1]
            counts = np.unique(np.geomspace(fewest, most, count).round().astype(int)).tolist()
            return [{"dead": most - n} if self.has_fixed_probes else {"probes": n} for n in counts]
        if self.strides or self.sensors or not isinstance(self.share, list):
            return [{}]
        shares = np.geomspace(self.share[0], self.share[1], count)
        return [{"share": share} for share in np.unique(shares).tolist()]

    def _refuse(self, name: str, expected: str) -> None:
        raise ValueError(f"task.{name}: expected {expected}, got {getattr(self, name)!r}")

    def places(self, sites: Tensor) -> Tensor:
        """The points in space, each once."""
        return regions.apart_from_time(sites)[0] if self.times else sites

    def observe(self, batch: Samples, rng: np.random.Generator, training: bool = False) -> Samples:
        """With only the sensors' points left, for samples that share their points."""
        if self.probes:
            observed = self._probed(batch, rng, training)
        else:
            observed = pick(batch, OBSERVED, self._placed(batch.tensors["pos"], rng, training))
        if self.dropout:
            draws = torch.from_numpy(rng.random(observed.tensors["pos"].shape[1]))
            is_kept = (draws >= self.dropout) | (draws == draws.max())
            observed = pick(observed, OBSERVED, is_kept.nonzero()[:, 0])
        if self.noise:
            observed = observed.updated(x=self.noisy(observed.tensors["x"], rng))
        return observed

    def noisy(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        errors = self.noise * np.array(self.spread) * rng.standard_normal(x.shape)
        return x + torch.from_numpy(errors).to(x.dtype)

    def _placed(self, pos: Tensor, rng: np.random.Generator, training: bool) -> Tensor:
        if self.sensors:
            return regions.nearest(pos, regions.as_key(self.sensors))
        if self.strides:
            return regions.strided(pos, tuple(self.strides), rng)
        share = self.share
        if isinstance(share, list):
            # Training favours few sensors, which are the hardest to read and the cheapest.
            (low, high), height = share, rng.random() ** (2 if training else 1)
            share = low * (high / low) ** height
        count = max(round(share * pos.shape[1]), 1)
        return torch.from_numpy(rng.choice(pos.shape[1], count, replace=False, shuffle=False))

    def _probed(self, batch: Samples, rng: np.random.Generator, training: bool) -> Samples:
        """Each probe that is alive reads at all of the region's times."""
        pos, x = batch.tensors["pos"], batch.tensors["x"]
        places, times = regions.apart_from_time(pos) if self.times else (pos, ())
        frames = x.reshape(-1, places.shape[1], x.shape[-1])
        if self.has_fixed_probes:
            probes, stencil = regions.stencil(places, regions.as_key(self.probes.values()))
            read = stencil.read(frames).to(x.dtype)
        else:
            index = torch.from_numpy(self._random_probes(places.shape[1], rng))
            probes, read = places[:, index], frames[:, index]
        # In over half of the training steps, none is dead.
        dead = max(rng.integers(-self.most_dead, self.most_dead + 1), 0) if training else self.dead
        alive = torch.from_numpy(np.sort(rng.permutation(probes.shape[1])[dead:]))
        readings = read[:, alive].reshape(len(x), -1, x.shape[-1])
        return batch.updated(pos=regions.at_times(probes[:, alive], times), x=readings)

    def _random_probes(self, places: int, rng: np.random.Generator) -> Any:
        assert self.probe_counts
        fewest, most = self.probe_counts
        if most > places:
            self._refuse("probes", f"at most the region's {places} points")
        return rng.choice(places, rng.integers(fewest, most + 1), replace=False, shuffle=False)


def is_index(value: Any) -> bool:
    return type(value) is int and value >= 0


def is_count(value: Any) -> bool:
    return type(value) is int and value > 0
