"""What every task can do, with the behaviour of the simplest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import thinned, with_fewer_points
from ..data.scaling import Scaler
from ..shapes import Stretch
from ..support.plain import plain

Predictor = Callable[[Samples], Tensor]
# Marks a field that `resolve` fills from the training data, and that is no option.
FITTED = {"fitted": True}
_MANY_POINTS = 2**14


@dataclass(frozen=True)
class Task:
    """Turns samples into *cases*, which are scored, and *examples*, which a model is fitted on.

    A subclass is a frozen dataclass whose fields are its options. It overrides what differs from
    one call of the model for each sample.
    """

    name: ClassVar[str]
    # The classical predictors that are compared with the model, where the data suits them.
    classical: ClassVar[tuple[str, ...]] = ("nearest_neighbour", "pod_interpolation")
    # Coordinates that the task puts before those in space.
    time_axes: ClassVar[int] = 0
    # Whether the model is given sensors' readings, and not a sample's own arrays.
    from_readings: ClassVar[bool] = False

    # For options of the data that are not given.
    data_defaults: ClassVar[dict[str, Any]] = {"walls": [], "places": {}}

    def __post_init__(self) -> None:
        for option in fields(self):
            object.__setattr__(self, option.name, plain(getattr(self, option.name)))

    @property
    def options(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.metadata != FITTED}

    @property
    def observes_targets(self) -> bool:
        """Whether a new input has to bring frames of the targets."""
        return False

    @property
    def draws_points(self) -> bool:
        """Whether the observed points change from step to step, even on one mesh."""
        return False

    @property
    def n_frames(self) -> int:
        """The answers at each query of a new input."""
        return 1

    @property
    def sees_walls(self) -> bool:
        """Whether cases are made from the samples' walls."""
        return False

    @property
    def stretch(self) -> Stretch | None:
        """How the coordinates that vary are drawn in before the model sees them."""
        return None

    @property
    def shifted_axes(self) -> list[int]:
        """Those along which training moves the samples, so that they have to be periodic."""
        return []

    def check_inputs(self, batch: Samples, scalers: Mapping[str, Scaler]) -> None:
        """Refuses new inputs that training has not prepared the model for."""

    def at_own_points(self) -> Self:
        """For a model that answers only at its input points."""
        return self

    def resolve(self, train: Dataset) -> Self:
        """With what prediction needs to know of the training data."""
        return self

    def with_steps(self, steps: int) -> Self:
        """For so many frames ahead."""
        raise ValueError("steps: expected a run that was trained on a task in time")

    def with_pattern(self, changes: Mapping[str, Any]) -> Self:
        """With other sensors than in training."""
        raise ValueError(f"expected task=sensors, got task={self.name}")

    def states(self, data: Dataset) -> Dataset:
        """The samples as they are scored: one for each case."""
        return data

    def case(self, item: Samples) -> Samples:
        """What is given and what is asked of a sample whose answer is known."""
        return item

    def cases(self, data: Dataset) -> Dataset:
        return data.map(self.case)

    def new_case(self, item: Samples) -> Samples:
        """For an input whose answer is not known."""
        return item

    def examples(self, data: Dataset) -> Dataset:
        """Each is answered by one call of the model."""
        return data.map(self.case)

    def examples_of_images(self, images: Dataset, motions: Sequence[Tensor]) -> Dataset:
        """The `examples` of samples that are followed by their images under each of `motions`."""
        return self.examples(images)

    def draw(
        self,
        examples: Dataset,
        indices: Sequence[int],
        queries: int,
        rng: np.random.Generator,
        points: int | None = None,
    ) -> Samples:
        """A training batch, with at most so many queries and observed `points` of each sample.

        Queries do not depend on each other, so some of them are enough.
        """

        def fewer(item: Samples) -> Samples:
            """Before the samples are joined, which would copy all of a large mesh."""
            if item.times or item.n_points <= (points or _MANY_POINTS):
                return item
            return with_fewer_points(thinned(item, queries, rng), points or item.n_points, rng)

        return thinned(examples.map(fewer)[indices], queries, rng)

    def first_call(self, case: Samples) -> Samples:
        """What the model is given first."""
        return case

    def n_calls(self, case: Samples) -> int:
        """How often `predict` calls the model."""
        return 1

    def predict(self, predictor: Predictor, case: Samples) -> Tensor:
        """The answer to a case, in the shape of its `y`."""
        return predictor(case)

    def baselines(self) -> dict[str, Predictor]:
        """Simple predictors whose errors stand beside the model's in every report."""
        return {}
