"""One answer for each sample."""

from dataclasses import dataclass
from typing import ClassVar

from ..data import Samples
from .base import Task


@dataclass(frozen=True)
class Steady(Task):
    """From a sample's inputs, parameters and geometry to its fields. It is the default task."""

    name: ClassVar[str] = "steady"

    def case(self, item: Samples) -> Samples:
        if item.times:
            raise ValueError(
                "expected task=rollout, task=spacetime or task=sensors for data with a time axis"
            )
        return item
