"""From a case to what a decision needs: its quantities, their intervals, and its novelty."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import pick, with_queries
from ..data.samples import QUERIED
from ..evaluation.gauge import Gauge
from ..support.tensor_files import read_tensors
from ..surrogate import Surrogate
from ..surrogate.kernel_stage import within
from ..tasks import Steady
from .committee import Estimate, estimate
from .intervals import Calibration
from .novelty import Novelty
from .ranking import most_instructive

TRUST = "trust.safetensors"


class Assessment(NamedTuple):
    """What `Run.assess` returns. Each tensor has an entry for each case.

    Attributes:
        quantities, low, high: By name: the values, and the ends of their intervals. The ends are
            NaN if the run had too few validation samples to calibrate on.
        novelty: Above 1 for a case that is stranger than any that was held out in training.
        strange: For each such case what is strangest about it, and for the others "".
    """

    quantities: dict[str, Tensor]
    low: dict[str, Tensor]
    high: dict[str, Tensor]
    novelty: Tensor
    strange: list[str]


class Assessor:
    """It takes samples without their wall's features, and in time with their window as `x`.

    `trust` holds what was fitted after training. A run from before that has none, and no novelty.
    """

    def __init__(self, model: Surrogate, trust: Mapping[str, Tensor]) -> None:
        self.model, self.gauge = model, Gauge.from_plain(model.description.gauge)
        familiar, interval, mesh = (within(trust, f"{p}.") for p in ("novelty", "interval", "mesh"))
        self.novelty = Novelty.from_state(model, familiar) if familiar else None
        self.calibration = Calibration.from_state(interval) if interval else None
        self._known = Samples(mesh) if mesh else None

    def __call__(self, items: Dataset) -> Assessment:
        """Differentiable by all that the samples hold."""
        values = self.quantities(items)
        half = torch.full_like(values.centre, torch.nan)
        if self.calibration:
            half = self.calibration.half_widths(values.spread)
        ends = values.centre, values.centre - half, values.centre + half
        centre, low, high = (dict(zip(self.gauge.quantities, e.T, strict=True)) for e in ends)
        return Assessment(centre, low, high, *self.novelties(items))

    def quantities(self, items: Dataset) -> Estimate:
        """(samples, quantities)."""
        if not self.gauge.quantities:
            nothing = torch.zeros(len(items), 0, dtype=torch.float64)
            return Estimate(nothing, nothing[None])
        centres, members = [], []
        for batch in items.map(self._case).batches():
            self.model.check_shapes(batch.inputs)
            fields = estimate(self.model, batch)
            each = torch.stack([self.gauge.read(batch, y) for y in fields.members])
            centres.append(self.gauge.read(batch, fields.centre) if len(each) > 1 else each[0])
            members.append(each)
        return Estimate(torch.cat(centres), torch.cat(members, dim=1))

    def novelties(self, items: Dataset) -> tuple[Tensor, list[str]]:
        if self.novelty is None:
            return torch.full([len(items)], torch.nan), [""] * len(items)
        self._check(items.item(0))
        return self.novelty(items)

    def most_instructive(self, items: Dataset, count: int) -> list[int]:
        """The indices of the cases to simulate next, the best first."""
        if self.novelty is None:
            raise ValueError("rank: expected a run that has a novelty; train it again")
        return most_instructive(self.novelty.families, self.novelty.traits(items), count)

    def _check(self, item: Samples) -> None:
        """Refuses other channels than the model's. For that, one query's features are enough."""
        task = self.model.task
        if isinstance(task, Steady) and task.sees_walls and task.asks_anywhere:
            item = pick(with_queries(item), QUERIED, torch.tensor([0])).updated(query_mask=None)
        case = task.new_case(item) if task.sees_walls else item
        self.model.check_shapes(task.first_call(case).inputs)

    def _case(self, item: Samples) -> Samples:
        """With shares in the quantities. A wall's features are only found where they count."""
        task, description = self.model.task, self.model.description
        assert isinstance(task, Steady)
        item = replace(item, fields=description.fields, parameters=description.parameters)
        view = task.shape_view if task.asks_anywhere else None
        if view and item.is_wall and "query_features" not in item.tensors:
            item = self.gauge.on_wall_alone(item, view, self.model.scalers["pos"].low.cpu())
            task = task.smooth()
        elif "shares" not in item.tensors:
            item = self.gauge.attach(item, self._known)
        if view and (counted := item.tensors["shares"][0].any(1)).any():
            item = pick(with_queries(item), QUERIED, counted.nonzero()[:, 0])
        return task.new_case(item.updated(y=None))


def read_trust(folder: Path) -> dict[str, Tensor]:
    return read_tensors(folder / TRUST)[0] if (folder / TRUST).exists() else {}
