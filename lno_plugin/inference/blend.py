"""What follows the networks: a correction at the sensors, and a blend with the linear estimate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data import Samples
from ..evaluation.linear import GappyPOD
from ..shapes.stencils import Ruler
from ..tasks import Predictor
from ..tasks.layouts import for_each_layout
from .kriging import correction

NO_CORRECTION = 100.0  # as a nugget


class Level(NamedTuple):
    """What validation has chosen for so many readings.

    Attributes:
        length, nugget: Of the correction.
        ridge: Of the linear estimate.
        noise: The most that it saw in a validation sample's readings, as a variance.
        share: The linear estimate's.
    """

    sensors: float
    length: float = 1.0
    nugget: float = NO_CORRECTION
    ridge: float = 1.0
    noise: float = 1.0
    share: float = 0.0

    @property
    def corrects(self) -> bool:
        return self.nugget < NO_CORRECTION / 2 and self.share < 1


@dataclass
class Blend:
    """Its `levels` run from the fewest sensors to the most."""

    ruler: Ruler
    levels: list[Level]
    linear: GappyPOD | None = None

    def level(self, batch: Samples) -> Level:
        """For samples that share their sensors: between two levels, or else the last."""
        *sizes, shares = np.array(self.levels).T
        count, known = np.log(batch.tensors["pos"].shape[1]), np.log(sizes[0])
        between = [float(np.exp(np.interp(count, known, np.log(size)))) for size in sizes]
        return Level._make([*between, float(np.interp(count, known, shares))])

    def answer(self, network: Predictor, batch: Samples) -> Tensor:
        answer = self.corrected(network, network(batch), batch)
        return for_each_layout(self._blended, batch.updated(y=answer))

    def corrected(self, network: Predictor, answer: Tensor, batch: Samples) -> Tensor:
        """The network's `answer`, drawn towards the readings."""
        if not any(level.corrects for level in self.levels):
            return answer
        missed = batch.updated(x=residuals(network, batch), y=answer)
        return for_each_layout(self._corrected, missed)

    def mixed(self, answer: Tensor, spread: Tensor, batch: Samples) -> tuple[Tensor, ...]:
        """The mean and the spread of a mixture of the networks and the linear estimate, and the
        deviation that noise adds, in samples that have more of it than validation had."""
        both = batch.updated(y=torch.cat([answer, spread.detach()], dim=-1))
        return for_each_layout(self._mixed, both).to(answer.dtype).chunk(3, dim=-1)

    # These take samples that share their sensors, with the answer so far as `y`.

    def _corrected(self, missed: Samples) -> Tensor:
        if not (level := self.level(missed)).corrects:
            return missed.y
        x, pos, query = missed.tensors["x"], missed.tensors["pos"], missed.output_pos
        return missed.y + correction(x, pos, query, self.ruler, level.length, level.nugget)

    def _blended(self, batch: Samples) -> Tensor:
        level = self.level(batch)
        if not (self.linear and level.share):
            return batch.y
        linear = self.linear.mean(self.linear.fit(batch), batch, level.ridge)
        return batch.y + level.share * (linear - batch.y)

    def _mixed(self, batch: Samples) -> Tensor:
        level, (answer, spread) = self.level(batch), batch.y.chunk(2, dim=-1)
        if not (self.linear and (share := level.share)):
            return torch.cat([answer, spread, torch.zeros_like(spread)], dim=-1)
        fit = self.linear.fit(batch)
        gap = self.linear.mean(fit, batch, level.ridge) - answer
        own = self.linear.variance(fit, batch, level.ridge).detach()
        variance = (1 - share) * spread.square() + share * own + share * (1 - share) * gap.square()
        is_noisier = fit.noise(level.ridge) > level.noise
        from_noise = share * own.sqrt() * is_noisier[:, None, None]
        return torch.cat([answer + share * gap, variance.detach().sqrt(), from_noise], dim=-1)


def residuals(network: Predictor, batch: Samples) -> Tensor:
    """The readings, less the network's answer at the sensors."""
    given = batch.tensors
    return given["x"] - network(
        batch.updated(query=given["pos"], query_mask=given.get("mask"), y=None)
    )
