"""Inverse problems: from a few readings of a solution to the rest of it, or to its causes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import pick, thinned
from ..data.samples import QUERIED, collate
from ..data.scaling import Scaler, fit_scalers
from ..io.readings import read_places
from . import regions
from .base import FITTED, Task
from .patterns import Pattern

_RECOVERED = {"targets": "y", "inputs": "x", "params": "params"}
_PLACING = {"share", "strides", "sensors"}
_PATTERN = ("share", "strides", "sensors", "noise", "dropout", "faces", "seed")
_FITTED_SAMPLES = 200
# As shares of the domain, whose training points may stop short of its true edge.
_NEAR_REGION, _NEAR_DOMAIN = 0.02, 0.25


@dataclass(frozen=True, kw_only=True)
class Sensors(Pattern):
    """From a few readings of a solution to all of it, or to its causes.

    The model gets the sensors' positions and readings, and nothing else of a sample. An example
    has a sensor at every point of the region, and each step draws some. Time, if the data has
    any, is the first axis.

    Attributes:
        share: Sensors at random: a share of the region's points, or a range of shares.
        strides: In place of that, sensors on every so many grid lines of each axis.
        sensors: Or at the points nearest to these places: a table, or lists of coordinates.
        noise: Gaussian, as a share of each field's deviation.
        dropout: The chance that a sensor gives no reading.
        observe_fields: The targets that sensors read; by default all.
        recover: "targets", "inputs" (a coefficient field) or "params" (numbers).
        region: Where sensors may lie: (low, high) or None for each axis, in the data's units.
        answer: Where the model answers: everywhere, a box likewise, or "region".
        faces: Score only the first and last points along these axes.
        seed: Fixes the sensors of validation and test samples.
    """

    name: ClassVar[str] = "sensors"
    classical: ClassVar[tuple[str, ...]] = ("gappy_pod", "interpolation")
    from_readings: ClassVar[bool] = True

    observe_fields: list[str] | None = None
    recover: str = "targets"
    region: Any = None
    answer: Any = None
    faces: list[int] = field(default_factory=list)
    seed: int = 0
    # The channels of each observed field, the data's times, and where parameters are asked for.
    readings: dict[str, int] = field(default_factory=dict, metadata=FITTED)
    times: list[float] = field(default_factory=list, metadata=FITTED)
    centre: list[float] = field(default_factory=list, metadata=FITTED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recover not in _RECOVERED:
            self._refuse("recover", "targets, inputs or params")
        if not isinstance(self.faces, list) or not all(map(_is_index, self.faces)):
            self._refuse("faces", "a list of axes, such as [0]")
        if not _is_index(self.seed):
            self._refuse("seed", "an integer of 0 or more")
        self._regions()

    @classmethod
    def of(cls, task: Task) -> Self:
        if not isinstance(task, cls):
            raise ValueError(f"expected task=sensors, got task={task.name}")
        return task

    def resolve(self, train: Dataset) -> Self:
        first = train.item(0)
        names = self.observe_fields or list(first.fields)
        if not isinstance(names, list) or not set(names) <= first.fields.keys():
            self._refuse("observe_fields", f"a list of targets among {list(first.fields)}")
        low, high = domain(first)[0].aminmax(dim=0)
        task = replace(
            self,
            readings={name: first.fields[name] for name in names},
            times=list(first.times),
            centre=((low + high) / 2).tolist(),
        )
        some = task.examples(train.subset(range(min(len(train), _FITTED_SAMPLES))))
        return replace(task, spread=fit_scalers(some.batches())["x"].scale.tolist())._located()

    def with_pattern(self, changes: Mapping[str, Any]) -> Self:
        """A new way of placing the sensors takes the place of the old one."""
        if unknown := sorted(changes.keys() - set(_PATTERN)):
            raise ValueError(
                f"expected a pattern of {', '.join(_PATTERN)}; got {', '.join(unknown)}"
            )
        task = replace(self, strides=None, sensors=None) if changes.keys() & _PLACING else self
        return replace(task, **changes)._located()

    def _located(self) -> Self:
        """With the places of a fixed list of sensors, if that was given as a file."""
        if self.sensors is None:
            return self
        return replace(self, sensors=read_places(self.sensors, len(self.centre), bool(self.times)))

    def examples(self, data: Dataset) -> Dataset:
        return data.map(self._example)

    def cases(self, data: Dataset) -> Dataset:
        def case(index: int) -> Samples:
            rng = np.random.default_rng([self.seed, index])
            return self._scored(self.observe(self._example(data.item(index)), rng))

        return Dataset(len(data), case)

    def draw(
        self,
        examples: Dataset,
        indices: Sequence[int],
        queries: int,
        rng: np.random.Generator,
        points: int | None = None,
    ) -> Samples:
        """The pattern says how many points are observed."""
        items = [examples.item(index) for index in indices]
        # On one mesh, a step's samples share their sensors, and so the work on positions.
        if all(item.tensors["pos"] is items[0].tensors["pos"] for item in items):
            items = [collate(items)]
        return collate([self._asked(self.observe(item, rng), queries, rng) for item in items])

    def observes_what_it_recovers(self, item: Samples) -> bool:
        return self.recover == "targets" and list(self.readings) == list(item.fields)

    def sites(self, pos: Tensor) -> Tensor:
        """Those of the points where a sensor may lie."""
        return regions.inside(pos, self._regions()[0])[1]

    def check_sensors(self, pos: Tensor, domain: Scaler) -> None:
        """A model has not learnt to read sensors outside its region, or far from its domain."""
        low, high = regions.corners(self._regions()[0], len(self.centre))
        least, most, extent = (t.cpu() for t in (domain.low, domain.high, domain.scale))
        outside = (pos < low - _NEAR_REGION * extent) | (pos > high + _NEAR_REGION * extent)
        outside |= (pos < least - _NEAR_DOMAIN * extent) | (pos > most + _NEAR_DOMAIN * extent)
        if (outside := outside.any(-1)).any():
            raise ValueError(
                f"expected sensors in the region from {low.maximum(least).tolist()} to "
                f"{high.minimum(most).tolist()}, got {outside.sum()} outside it, "
                f"the first at {pos[outside][0].tolist()}"
            )

    def answer_box(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """The part of a box that the model is trained to answer in."""
        least, most = regions.corners(self._regions()[1], len(self.centre))
        return low.maximum(least), high.minimum(most)

    def answer_times(self) -> tuple[float, ...]:
        times = torch.tensor(self.times, dtype=torch.float64).view(1, -1, 1)
        region = self._regions()[1][:1]
        return tuple(regions.inside(times, region)[1].flatten().tolist()) if self.times else ()

    def answered_part(self, mesh: Samples) -> Samples:
        """Of a mesh in space, with the times if there are any."""
        box = self._regions()[1]
        in_space = box[1:] if self.times else box
        _, query = regions.inside(mesh.output_pos, in_space)
        part = mesh if query.shape == mesh.output_pos.shape else Samples({"query": query})
        return replace(part, times=self.answer_times())

    def _regions(self) -> tuple[regions.Region, regions.Region]:
        region = regions.parse("region", self.region)
        return region, region if self.answer == "region" else regions.parse("answer", self.answer)

    def _example(self, item: Samples) -> Samples:
        pos, (region, answer) = domain(item), self._regions()
        parts = dict(zip(item.fields, item.y.split([*item.fields.values()], -1), strict=True))
        if missing := self.readings.keys() - parts.keys():
            raise ValueError(f"expected the observed fields {sorted(missing)}, got {list(parts)}")
        sites, site_pos = regions.inside(pos, region)
        x = _on_domain(torch.cat([parts[name] for name in self.readings], dim=-1), item)
        y, fields = self._unknown(item)
        if self.recover == "params":
            query = regions.point(tuple(self.centre))
        else:
            answered, query = regions.inside(pos, answer)
            y = _on_domain(y, item).index_select(1, answered)
        shape = (len(item.times), *item.shape) if item.times else item.shape
        is_whole = query.shape[1] == pos.shape[1] and item.output_mask is None
        tensors = {"pos": site_pos, "x": x.index_select(1, sites), "query": query, "y": y}
        return Samples(tensors, fields, shape if is_whole else (-1,), name=item.name)

    def _unknown(self, item: Samples) -> tuple[Tensor, dict[str, int]]:
        name = _RECOVERED[self.recover]
        if name not in item.tensors or (name == "x" and "query" in item.tensors):
            where = " at the targets' points" if name == "x" else ""
            raise ValueError(
                f"task.recover={self.recover}: expected data with {self.recover}{where}"
            )
        values, count = item.tensors[name], item.tensors[name].shape[-1]
        if name == "params":
            labels = [f"params:{i}" for i in range(count)] if count > 1 else ["params"]
            return values[:, None], dict.fromkeys(labels, 1)
        if name == "x" and item.times:
            values = values[:, :, None].expand(-1, -1, len(item.times), -1)
        return values, item.fields if name == "y" else {name: count}

    def _scored(self, example: Samples) -> Samples:
        if not self.faces:
            return example
        index, query = regions.on_faces(example.tensors["query"], tuple(self.faces))
        return replace(pick(example, QUERIED, index).updated(query=query), shape=(-1,))

    def _asked(self, batch: Samples, count: int, rng: np.random.Generator) -> Samples:
        """Up to half of the queries lie on the faces, which are few points and the hardest."""
        if not self.faces:
            return thinned(batch, count, rng)
        faces = thinned(self._scored(batch), count // 2, rng)
        rest = thinned(batch, count - faces.y.shape[1], rng)
        query = torch.cat([faces.output_pos, rest.output_pos], dim=1)
        return batch.updated(query=query, y=torch.cat([faces.y, rest.y], dim=1))


def domain(item: Samples) -> Tensor:
    """The positions of a sample's targets, with time as the first coordinate if it has any."""
    pos, real = item.output_pos, item.output_mask
    return regions.at_times(pos if real is None else pos[real][None], item.times)


def _on_domain(values: Tensor, item: Samples) -> Tensor:
    values = values if item.output_mask is None else values[item.output_mask][None]
    return values.transpose(1, 2).flatten(1, 2) if item.times else values


def _is_index(value: Any) -> bool:
    return type(value) is int and value >= 0
