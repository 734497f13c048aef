"""The training batches, which follow from the seed and the number of the step alone."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from ..data import Dataset, Samples
from ..data.picking import padded_to_usual_sizes
from ..surrogate import Surrogate
from .own_loss import with_own_queries
from .ranks import Ranks
from .settings import Settings


class Batches:
    """Each pass gives the rest of an epoch, from step `served` on: this rank's share of it.

    `examples` holds so many `images` of each, one set after the other. An epoch takes one of each.
    """

    def __init__(
        self,
        examples: Dataset,
        surrogate: Surrogate,
        settings: Settings,
        seed: int = 0,
        ranks: Ranks | None = None,
        images: int = 1,
    ) -> None:
        self.examples, self.surrogate, self.settings = examples, surrogate, settings
        self.seed, self.ranks, self.served = seed, ranks or Ranks(), 0
        self.images, self.count = images, len(examples) // images

    def __len__(self) -> int:
        return math.ceil(self.count / self.settings.batch_size)

    def __iter__(self) -> Iterator[Samples]:
        task = self.surrogate.task
        batches = self._rest_of_epoch(*divmod(self.served, len(self)))
        # On a CPU, the step itself keeps every core busy.
        if self.settings.device == "cuda":
            batches = _one_ahead(map(_pinned, batches), self.surrogate.device)
        for batch in batches:
            self.served += 1  # not after the yield, which a trainer need not come back to
            # The wall's features are worked out once, so no derivative would pass through them.
            if callable(self.settings.loss) and not task.sees_walls:
                batch = with_own_queries(batch, self.surrogate.model)
            yield batch

    def typical(self) -> Samples:
        """A whole batch, to tell sizes by."""
        return self._draw(self.examples.subset(range(self.size_at(0))), np.random.default_rng(0))

    def size_at(self, step: int) -> int:
        """The samples that all ranks together take in a step."""
        size = self.settings.batch_size
        return min(size, self.count - step % len(self) * size)

    def _rest_of_epoch(self, epoch: int, first: int) -> Iterator[Samples]:
        rng = np.random.default_rng([self.seed, epoch])
        shuffled = rng.permutation(self.count)
        order = (shuffled + self.count * rng.integers(self.images, size=self.count)).tolist()
        size = self.settings.batch_size
        for index in range(first, len(self)):
            rng = np.random.default_rng([self.seed, epoch, index + 1])
            chosen = self.examples.subset(order[index * size : (index + 1) * size])
            yield self.ranks.share(self._draw(chosen, rng))

    def _draw(self, chosen: Dataset, rng: np.random.Generator) -> Samples:
        settings, task = self.settings, self.surrogate.task
        batch = task.draw(chosen, range(len(chosen)), settings.max_queries, rng, settings.points)
        return padded_to_usual_sizes(batch, task.draws_points) if settings.cuda_graphs else batch


def _one_ahead(batches: Iterator[Samples], card: torch.device) -> Iterator[Samples]:
    """While one batch is in use, another thread makes the next."""
    # A new thread would pin through the first card, whatever the rank.
    with ThreadPoolExecutor(1, initializer=partial(torch.cuda.set_device, card)) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def _pinned(batch: Samples) -> Samples:
    """From pinned memory, a copy to the GPU does not hold up the host."""
    return batch.updated(**{name: t.contiguous().pin_memory() for name, t in batch.tensors.items()})
