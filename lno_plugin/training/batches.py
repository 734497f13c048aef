"""The training batches, which follow from the seed and the number of the step alone."""

import math
from collections.abc import Iterator

import numpy as np

from ..data import Dataset, Samples
from ..tasks import Task
from .ranks import Ranks
from .settings import Settings


class Batches:
    """Each pass gives the rest of an epoch, from step `served` on: this rank's share of it."""

    def __init__(
        self, examples: Dataset, task: Task, settings: Settings, seed: int, ranks: Ranks
    ) -> None:
        self.examples, self.task, self.settings = examples, task, settings
        self.seed, self.ranks, self.served = seed, ranks, 0

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.settings.batch_size)

    def __iter__(self) -> Iterator[Samples]:
        epoch, first = divmod(self.served, len(self))
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.examples)).tolist()
        size, queries = self.settings.batch_size, self.settings.max_queries
        for index in range(first, len(self)):
            rng = np.random.default_rng([self.seed, epoch, index + 1])
            batch = self.task.draw(
                self.examples, order[index * size : (index + 1) * size], queries, rng
            )
            self.served += 1  # not after the yield, which a trainer need not come back to
            yield self.ranks.share(batch)

    def size_at(self, step: int) -> int:
        """The samples that all ranks together take in a step."""
        size = self.settings.batch_size
        return min(size, len(self.examples) - step % len(self) * size)
