"""A network's mean answer over shifted and mirrored views of the same readings.

Training only brings it near to the problem's symmetries. What it gets wrong differs from view to
view, and so partly cancels.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data import Samples
from ..shapes.mirrors import Mirror, Symmetries, mirrors_of
from ..surrogate import Surrogate
from ..tasks import Sensors, regions

MAX_VIEWS = 8


class View(NamedTuple):
    """`shift` is a share of the region's extent, along the task's `shifts`."""

    mirror: Mirror | None
    shift: float


class Averaged:
    """A surrogate's `predict`, averaged over views like those that training has shown it."""

    def __init__(self, surrogate: Surrogate) -> None:
        self.surrogate, self.task = surrogate, Sensors.of(surrogate.task)
        mirrors = _mirrors(surrogate, self.task)
        count = MAX_VIEWS if self.task.shifts else min(len(mirrors), MAX_VIEWS)
        self.views = [View(mirrors[i % len(mirrors)], i / count) for i in range(count)]

    def __call__(self, batch: Samples) -> Tensor:
        return torch.stack([self._answer(view, batch) for view in self.views]).mean(0)

    def _answer(self, view: View, batch: Samples) -> Tensor:
        batch = self.task.shifted(batch, [view.shift] * len(self.task.shifts))
        if not (mirror := view.mirror):
            return self.surrogate.predict(batch)
        moved = {n: mirror.moved(t) for n, t in batch.tensors.items() if n in ("pos", "query")}
        image = batch.updated(**moved, x=mirror.mapped(batch.tensors["x"]))
        return mirror.mapped_back(self.surrogate.predict(image))


def _mirrors(surrogate: Surrogate, task: Sensors) -> list[Mirror | None]:
    """None, and those whose images of any readings are like the readings of training."""
    layout, fields = surrogate.description.layout, surrogate.description.fields
    has_fixed_places = task.has_fixed_probes or task.sensors
    if has_fixed_places or not task.observes_what_it_recovers(fields):
        return [None]

    def keeps(mirror: Mirror, box: regions.Region) -> bool:
        corners = torch.stack(regions.corners(box, len(task.centre)))
        return torch.allclose(mirror.moved(corners).sort(0).values, corners)

    symmetries = Symmetries(layout.mirrors, layout.vectors, layout.odd)
    mirrors = mirrors_of(fields, symmetries, task.space_dim)
    return [None, *(m for m in mirrors if all(keeps(m, box) for box in task.boxes))]
