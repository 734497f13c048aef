"""Inverse problems: from a few readings of a solution to the rest of it, or to its causes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import pick, thinned
from ..data.samples import OBSERVED, QUERIED, collate
from ..data.scaling import Scaler, fit_scalers
from ..io.probes import lacks_times, read_probes
from ..io.readings import read_places
from . import refusals, regions, windows
from .base import FITTED, Task
from .layouts import by_layout
from .patterns import PLACINGS, UNPLACED, Pattern, is_count, is_index

_RECOVERED = {"targets": "y", "inputs": "x", "params": "params"}
_PATTERN = ("share", *PLACINGS, "dead", "noise", "dropout", "faces", "seed")
_FITTED_SAMPLES = 200
_FLAT = 1e-6
# As shares of the domain, whose training points may stop short of its true edge.
_NEAR_REGION, _NEAR_DOMAIN = 0.02, 0.25
# Scattered readings may leave the region a little emptier than the worst of some draws did.
_LANDMARKS, _DRAWS, _EMPTIER = 128, 64, 1.15


@dataclass(frozen=True, kw_only=True)
class Sensors(Pattern):
    """From a few readings of a solution to all of it, or to its causes.

    The model gets the sensors' positions and readings, and nothing else of a sample. An example
    has a sensor at every point of the region, and each step draws some. Time, if the data has
    any, is the first axis. A model refuses readings that lie otherwise than in training.

        Sensors(share=[0.01, 0.1])  # readings scattered in space and time
        Sensors(probes=8)  # any eight probes, each with its whole history
        Sensors(probes="probes.csv", window=8)  # the current field from these probes' last readings

    Attributes:
        share: Sensors at random: a share of the region's points, or a range of shares.
        strides: In place of that, sensors on every so many grid lines of each axis.
        sensors: Or at the points nearest to these places: a table, or lists of coordinates.
        probes: Or at places in space, which each read at all times. A count or a range of counts
            draws them at random; a table, lists of coordinates or a dict by name fixes them.
        spares: How many probes may be dead, as some then are in training; by default a quarter.
        dead: How many probes are dead in validation and test samples.
        noise: Gaussian, as a share of each field's deviation.
        dropout: The chance that a single reading is lost.
        observe_fields: The targets that sensors read; by default all.
        recover: "targets", "inputs" (a coefficient field) or "params" (numbers).
        window: For long records: each frame is recovered from the readings of the last so many.
            The model then has no axis of time.
        region: Where sensors may lie: (low, high) or None for each axis, in the data's units.
        frames: Sensors read at only so many evenly spaced times of the region.
        answer: Where the model answers: everywhere, a box likewise, or "region".
        faces: Score only the first and last points along these axes.
        shifts: Periodic axes along which the problem is the same everywhere. Training moves the
            samples along them at random, and `invert` averages its answers over such moves.
        seed: Fixes the sensors of validation and test samples.
    """

    name: ClassVar[str] = "sensors"
    classical: ClassVar[tuple[str, ...]] = ("gappy_pod", "interpolation")
    from_readings: ClassVar[bool] = True

    observe_fields: list[str] | None = None
    recover: str = "targets"
    window: int | None = None
    region: Any = None
    frames: int | None = None
    answer: Any = None
    faces: list[int] = field(default_factory=list)
    shifts: list[int] = field(default_factory=list)
    seed: int = 0
    # The channels of each observed field, and where parameters are asked for.
    readings: dict[str, int] = field(default_factory=dict, metadata=FITTED)
    centre: list[float] = field(default_factory=list, metadata=FITTED)
    # The time between a window's frames.
    step: float | None = field(default=None, metadata=FITTED)
    # The region's sides. In shares of them, how far a reading may lie from its fixed sensor, or
    # scattered readings from the landmarks. Runs of format 1 have none of these.
    extent: list[float] = field(default_factory=list, metadata=FITTED)
    reach: float = field(default=0.0, metadata=FITTED)
    landmarks: list[list[float]] = field(default_factory=list, metadata=FITTED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recover not in _RECOVERED:
            self._refuse("recover", "targets, inputs or params")
        for name in ("faces", "shifts"):
            if not isinstance(axes := getattr(self, name), list) or not all(map(is_index, axes)):
                self._refuse(name, "a list of axes, such as [0]")
        for name in ("window", "frames"):
            if not (getattr(self, name) is None or is_count(getattr(self, name))):
                self._refuse(name, "a positive integer")
        if not is_index(self.seed):
            self._refuse("seed", "an integer of 0 or more")
        bounded = {axis for box in self.boxes for axis, pair in enumerate(box) if pair}
        if bounded.union(self.faces).intersection(self.shifts):
            self._refuse("shifts", "axes that task.region, answer and faces leave free")

    @classmethod
    def of(cls, task: Task) -> Self:
        if not isinstance(task, cls):
            raise ValueError(f"expected task=sensors, got task={task.name}")
        return task

    @property
    def draws_points(self) -> bool:
        return super().draws_points or bool(self.shifts)

    @property
    def shifted_axes(self) -> list[int]:
        return self.shifts

    @property
    def window_length(self) -> int:
        return self.window or 1

    @property
    def space_dim(self) -> int:
        return len(self.centre) - self.first_in_space

    @property
    def boxes(self) -> tuple[regions.Region, regions.Region]:
        """Where sensors may lie, and where the model answers."""
        region = regions.parse("task.region", self.region)
        is_same = self.answer == "region"
        return region, region if is_same else regions.parse("task.answer", self.answer)

    def resolve(self, train: Dataset) -> Self:
        states = self.states(train)
        first = states.item(0)
        names = self.observe_fields or list(first.fields)
        if not isinstance(names, list) or not set(names) <= first.fields.keys():
            self._refuse("observe_fields", f"a list of targets among {list(first.fields)}")
        times = [] if self.window else list(first.times)
        if self.frames and not times:
            self._refuse("frames", "none without times, or beside task.window")
        pos = domain(replace(first, times=tuple(times)))
        low, high = pos[0].aminmax(dim=0)
        sites = self.sites(pos)
        extent = sites[0].amax(0) - sites[0].amin(0)
        task = replace(
            self,
            readings={name: first.fields[name] for name in names},
            times=times,
            centre=((low + high) / 2).tolist(),
            step=windows.step_of(train) if self.window else None,
            extent=extent.where(extent > _FLAT * extent.max(), 0).tolist(),
        )
        some = states.subset(range(min(len(states), _FITTED_SAMPLES))).map(task._example)
        spread = fit_scalers(some.batches())["x"].scale.tolist()
        task = replace(task, spread=spread)._located()
        if task.has_fixed_probes:
            refusals.check_on_mesh(task.probes, task.places(sites))
        return task if task.probes else task._with_reach(some)

    def with_pattern(self, changes: Mapping[str, Any]) -> Self:
        """A new way of placing the sensors takes the place of the old one."""
        if unknown := sorted(changes.keys() - set(_PATTERN)):
            raise ValueError(
                f"expected a pattern of {', '.join(_PATTERN)}; got {', '.join(unknown)}"
            )
        if changes.keys() & {"share", *PLACINGS}:
            changes = UNPLACED | dict(changes)
        return replace(self, **changes, shifts=[])._located()

    def _located(self) -> Self:
        """With the places that were given as a file. Sensors without a time are probes."""
        if self.sensors and self.times and lacks_times(self.sensors, self.space_dim):
            return replace(self, sensors=None, probes=self.sensors)._located()
        if self.has_fixed_probes:
            return replace(self, probes=self.read_probes(self.probes))
        if self.sensors:
            places = read_places(self.sensors, len(self.centre), in_time=bool(self.times))
            return replace(self, sensors=places)
        return self

    def read_probes(self, source: Any) -> dict[str, list[float]]:
        """Their positions in this task's space, by name."""
        is_flat = self.space_dim == 3 and self.extent[-1:] == [0]
        return read_probes(source, self.space_dim, z=self.centre[-1] if is_flat else None)

    @property
    def _sides(self) -> Tensor:
        """The region's extent, where a flat side counts as long as the longest."""
        extent = torch.tensor(self.extent, dtype=torch.float64)
        return extent.where(extent > 0, extent.max().item() or 1)

    def _with_reach(self, examples: Dataset) -> Self:
        points, extent = examples.item(0).values("pos").double(), self._sides
        if self.sensors:
            listed = torch.tensor(self.sensors, dtype=torch.float64)
            to_the_mesh = refusals.distances(listed, points, extent)[0].max().item()
            return replace(self, reach=to_the_mesh + refusals.SAME_PLACE)
        rng, sparsest = np.random.default_rng(0), replace(self, share=np.min(self.share))
        landmarks = points[rng.permutation(len(points))[:_LANDMARKS].tolist()]
        drawn = (sparsest.observe(examples.item(i % len(examples)), rng) for i in range(_DRAWS))
        emptiest = max(refusals.emptiness(each.values("pos"), landmarks, extent) for each in drawn)
        # Another mesh may have no point at a landmark.
        spacing = len(points) ** (-1 / points.shape[1])
        return replace(self, landmarks=landmarks.tolist(), reach=max(_EMPTIER * emptiest, spacing))

    def examples(self, data: Dataset) -> Dataset:
        return self.states(data).map(self._example)

    def cases(self, data: Dataset) -> Dataset:
        if self.step and abs((step := windows.step_of(data)) / self.step - 1) > windows.SAME_TIME:
            raise ValueError(
                f"expected frames {self.step:.4g} apart, as in training, got {step:.4g}"
            )
        examples = self.examples(data)

        def case(index: int) -> Samples:
            rng = np.random.default_rng([self.seed, index])
            return self.scored(self.observe(examples.item(index), rng))

        return Dataset(len(examples), case)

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
        observed = (self.observe(item, rng, training=True) for item in items)
        batch = collate([self._asked(each, queries, rng) for each in observed])
        return self.shifted(batch, [rng.random() for _ in self.shifts])

    def observes_what_it_recovers(self, fields: Mapping[str, int]) -> bool:
        """`fields` are the data's targets."""
        is_same = list(self.readings) == list(fields)
        return self.recover == "targets" and is_same and self.window_length == 1

    def sites(self, pos: Tensor) -> Tensor:
        """Those of the points where a sensor may lie."""
        return self._sites(pos)[1]

    def reading_times(self) -> tuple[float, ...]:
        if not self.times:
            return ()
        times = self._times_in(self.boxes[0])
        if self.frames:
            _, times = regions.in_frames(times, self.frames)
        return tuple(times.flatten().tolist())

    def answer_times(self) -> tuple[float, ...]:
        return tuple(self._times_in(self.boxes[1]).flatten().tolist()) if self.times else ()

    def _times_in(self, region: regions.Region) -> Tensor:
        times = torch.tensor(self.times, dtype=torch.float64).view(1, -1, 1)
        return regions.inside(times, region[:1])[1]

    def check_inputs(self, batch: Samples, scalers: Mapping[str, Scaler]) -> None:
        if not batch.tensors.keys() >= {"pos", "x"}:
            return
        given = Samples({n: t.detach().cpu() for n, t in batch.tensors.items() if n in OBSERVED})
        self._check_region(given.values("pos").double(), scalers)
        if not self.extent:
            return
        fields = [name for name, count in self.readings.items() for _ in range(count)]
        low, high = scalers["x"].low.cpu(), scalers["x"].high.cpu()
        refusals.check_values(given.values("x"), low, high, fields)
        for part in by_layout(given):
            pos, extent = part.values("pos").double(), self._sides
            if self.probes:
                refusals.check_probes(self, pos, self.reading_times(), extent)
            elif self.sensors:
                refusals.check_sensors(self, pos, self.reach, extent)
            else:
                landmarks = torch.tensor(self.landmarks, dtype=torch.float64)
                refusals.check_scatter(pos, landmarks, self.reach, extent)

    def _check_region(self, pos: Tensor, scalers: Mapping[str, Scaler]) -> None:
        """A model has not learnt to read sensors outside its region, or far from its domain."""
        box = scalers["pos"]
        low, high = regions.corners(self.boxes[0], len(self.centre))
        least, most, extent = (t.cpu() for t in (box.low, box.high, box.scale))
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
        least, most = regions.corners(self.boxes[1], len(self.centre))
        return low.maximum(least), high.minimum(most)

    def answered_part(self, mesh: Samples) -> Samples:
        """Of a mesh in space, with the times if there are any."""
        _, query = regions.inside(mesh.output_pos, self.boxes[1][self.first_in_space :])
        part = mesh if query.shape == mesh.output_pos.shape else Samples({"query": query})
        return replace(part, times=self.answer_times())

    def states(self, data: Dataset) -> Dataset:
        return windows.windows(data, self.window) if self.window else data

    def _sites(self, pos: Tensor) -> tuple[Tensor, Tensor]:
        index, sites = regions.inside(pos, self.boxes[0])
        if not self.frames:
            return index, sites
        kept, sites = regions.in_frames(sites, self.frames)
        return index[kept], sites

    def _example(self, item: Samples) -> Samples:
        parts = dict(zip(item.fields, item.y.split([*item.fields.values()], -1), strict=True))
        if missing := self.readings.keys() - parts.keys():
            raise ValueError(f"expected the observed fields {sorted(missing)}, got {list(parts)}")
        x = torch.cat([parts[name] for name in self.readings], dim=-1)
        if self.window:  # its frames become channels, oldest first
            x, item = x.flatten(2), replace(item.updated(y=item.y[:, :, -1]), times=())
        pos = domain(item)
        sites, site_pos = self._sites(pos)
        y, fields = self._unknown(item)
        if self.recover == "params":
            query = regions.point(tuple(self.centre))
        else:
            answered, query = regions.inside(pos, self.boxes[1])
            y = _on_domain(y, item).index_select(1, answered)
        shape = (len(item.times), *item.shape) if item.times else item.shape
        is_whole = query.shape[1] == pos.shape[1] and item.output_mask is None
        x = _on_domain(x, item).index_select(1, sites)
        tensors = {"pos": site_pos, "x": x, "query": query, "y": y}
        return Samples(
            tensors, fields, shape if is_whole else (-1,), origin=item.origin, name=item.name
        )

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

    def scored(self, example: Samples) -> Samples:
        """With only the queries that count."""
        if not self.faces:
            return example
        index, query = regions.on_faces(example.tensors["query"], tuple(self.faces))
        return replace(pick(example, QUERIED, index).updated(query=query), shape=(-1,))

    def _asked(self, batch: Samples, count: int, rng: np.random.Generator) -> Samples:
        """Up to half of the queries lie on the faces, which are few points and the hardest."""
        if not self.faces:
            return thinned(batch, count, rng)
        faces = thinned(self.scored(batch), count // 2, rng)
        rest = thinned(batch, count - faces.y.shape[1], rng)
        query = torch.cat([faces.output_pos, rest.output_pos], dim=1)
        return batch.updated(query=query, y=torch.cat([faces.y, rest.y], dim=1))

    def shifted(self, batch: Samples, shares: Sequence[float]) -> Samples:
        """Moved along each of the `shifts`, by these shares of the region's extent."""
        if not self.shifts:
            return batch
        offset = torch.zeros(len(self.extent), dtype=torch.float64)
        for axis, share in zip(self.shifts, shares, strict=True):
            offset[axis] = share * self.extent[axis]
        moved = batch.tensors.keys() & ({"pos"} if self.recover == "params" else {"pos", "query"})
        return batch.updated(**{name: batch.tensors[name] + offset for name in moved})


def domain(item: Samples) -> Tensor:
    """The positions of a sample's targets, with time as the first coordinate if it has any."""
    pos, real = item.output_pos, item.output_mask
    return regions.at_times(pos if real is None else pos[real][None], item.times)


def _on_domain(values: Tensor, item: Samples) -> Tensor:
    values = values if item.output_mask is None else values[item.output_mask][None]
    return values.transpose(1, 2).flatten(1, 2) if item.times else values
