"""The steady task, which the others refine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import thinned

Predictor = Callable[[Samples], Tensor]


@dataclass(frozen=True)
class Task:
    name: ClassVar[str] = "steady"

    def resolve(self, train: Dataset) -> Self:
        """With what prediction needs to know of the training data."""
        return self

    def cases(self, data: Dataset) -> Dataset:
        return data.map(self.case)

    def case(self, item: Samples) -> Samples:
        if item.times:
            raise ValueError(
                "expected task=rollout, task=spacetime or task=sensors for data with a time axis"
            )
        return item

    def new_case(self, item: Samples) -> Samples:
        """For an input whose answer is not known."""
        return item

    def examples(self, data: Dataset) -> Dataset:
        return data.map(self.case)

    def draw(
        self, examples: Dataset, indices: Sequence[int], queries: int, rng: np.random.Generator
    ) -> Samples:
        """A training batch. Queries do not depend on each other, so some of them are enough."""
        return thinned(examples[indices], queries, rng)

    def posed(self, case: Samples) -> Samples:
        """What the model is given first."""
        return case

    def predict(self, predictor: Predictor, case: Samples) -> Tensor:
        return predictor(case)

    def baselines(self) -> dict[str, Predictor]:
        return {}
