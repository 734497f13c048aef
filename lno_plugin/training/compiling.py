"""A job's usual steps, compiled. torch keeps the code on disk for later runs."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..data import Samples


class CompiledSteps:
    """Each new shape would take a minute to compile, so only batches like the `usual` one are."""

    def __init__(self, model: Any, usual: Samples) -> None:
        self._model, self._shapes = model, usual.shapes
        self._works = True

    def predict(self, predictor: Callable[[Samples], Tensor], batch: Samples) -> Tensor:
        if self._works and batch.shapes == self._shapes:
            try:
                with self._model.compiled():
                    return predictor(batch)
            except RuntimeError:  # such as no compiler; a fault of the step itself comes again
                self._works = False
        return predictor(batch)
