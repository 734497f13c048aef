"""The training batches, which follow from the seed and the number of the step alone."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..data import Dataset, Samples
from ..surrogate import Surrogate
from .own_loss import with_own_queries
from .ranks import Ranks
from .settings import Settings


class Batches:
    """Each pass gives the rest of an epoch, from step `served` on: this rank's share of it."""

    def __init__(
        self,
        examples: Dataset,
        surrogate: Surrogate,
        settings: Settings,
        seed: int = 0,
        ranks: Ranks | None = None,
    ) -> None:
        self.examples, self.surrogate, self.settings = examples, surrogate, settings
        self.seed, self.ranks, self.served = seed, ranks or Ranks(), 0

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.settings.batch_size)

    def __iter__(self) -> Iterator[Samples]:
        epoch, first = divmod(self.served, len(self))
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.examples)).tolist()
        size = self.settings.batch_size
        for index in range(first, len(self)):
            rng = np.random.default_rng([self.seed, epoch, index + 1])
            batch = self.ranks.share(self._draw(order[index * size : (index + 1) * size], rng))
            # The wall's features are worked out once, so no derivative would pass through them.
            if callable(self.settings.loss) and not self.surrogate.task.sees_walls:
                batch = with_own_queries(batch, self.surrogate.model)
            self.served += 1  # not after the yield, which a trainer need not come back to
            yield batch

    def typical(self) -> Samples:
        """A whole batch, to tell sizes by."""
        return self._draw(range(self.size_at(0)), np.random.default_rng(0))

    def size_at(self, step: int) -> int:
        """The samples that all ranks together take in a step."""
        size = self.settings.batch_size
        return min(size, len(self.examples) - step % len(self) * size)

    def _draw(self, indices: Sequence[int], rng: np.random.Generator) -> Samples:
        queries, points = self.settings.max_queries, self.settings.points
        return self.surrogate.task.draw(self.examples, indices, queries, rng, points)
