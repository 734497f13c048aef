"""One answer for each sample, from its inputs and its shape."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import scipy
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.dataset import store
from ..data.picking import with_queries
from ..shapes import ShapeView, Stretch
from ..shapes.images import Image, images_of
from ..shapes.view import SAMPLES_FITTED, WALL_POINTS, Shape, axes_of
from ..support.progress import progress
from ..support.workers import in_workers
from .base import FITTED, Task

_WORTH_FORKING = 64  # samples


@dataclass(frozen=True)
class Steady(Task):
    """From a sample's inputs, parameters and geometry to its fields. It is the default task.

    Where the samples' walls differ, the model observes the wall as weighted points, beside any
    input fields, and each query gets features of the wall near it.

    Attributes:
        view: The fields of the `ShapeView`, if the walls differ.
        asks_anywhere: If not, the model gets only the sample's own points, with those features.
        has_wall_fields: Whether some queries lie on the wall of a volume, and get its direction.
    """

    name: ClassVar[str] = "steady"
    data_defaults: ClassVar[dict[str, Any]] = {}

    view: dict[str, Any] | None = field(default=None, metadata=FITTED)
    asks_anywhere: bool = field(default=True, metadata=FITTED)
    has_wall_fields: bool = field(default=False, metadata=FITTED)

    @cached_property
    def shape_view(self) -> ShapeView | None:
        return ShapeView.from_plain(self.view) if self.view else None

    @property
    def stretch(self) -> Stretch | None:
        return self.shape_view.stretch if self.shape_view else None

    @property
    def sees_walls(self) -> bool:
        return bool(self.view)

    def resolve(self, train: Dataset) -> Self:
        first = train.item(0)
        if first.wall is None or all(np.array_equal(item.wall, first.wall) for item in train):
            return self
        some = train.subset(range(0, len(train), max(len(train) // SAMPLES_FITTED, 1)))
        points = [_off_the_wall(item) for item in some]
        dimension = len(axes_of(torch.cat(points)))
        if dimension not in WALL_POINTS or first.wall.shape[1] < dimension:
            return self
        view = ShapeView.fit([torch.as_tensor(item.wall) for item in some], points)
        return replace(self, view=asdict(view), has_wall_fields="on_wall" in first.tensors)

    def at_own_points(self) -> Self:
        return replace(self, asks_anywhere=False)

    def smooth(self) -> Self:
        """For a wall that moves: see `ShapeView.is_smooth`."""
        return replace(self, view=self.view and self.view | {"is_smooth": True})

    def case(self, item: Samples) -> Samples:
        _refuse_times(item)
        return self.new_case(item)

    def new_case(self, item: Samples) -> Samples:
        return self._shown(_shape_of(item, self.shape_view), item) if self.shape_view else item

    def cases(self, data: Dataset) -> Dataset:
        if not self.view:
            return data.map(self.case)
        return _worked_out(lambda index: [self.case(data.item(index))], len(data))

    def examples(self, data: Dataset) -> Dataset:
        return self.cases(data)

    def examples_of_images(self, images: Dataset, motions: Sequence[Tensor]) -> Dataset:
        view = self.shape_view
        if not view or view.stretch or not motions:
            return self.examples(images)
        motions = [torch.eye(len(motions[0]), dtype=torch.float64), *motions]
        count = len(images) // len(motions)

        def of_one_sample(index: int) -> list[Samples]:
            items = list(images.subset(range(index, len(images), count)))
            _refuse_times(items[0])
            shapes = images_of(_shape_of(items[0], view), motions)
            return list(map(self._shown, shapes, items, strict=True))

        image_by_image = np.arange(len(images)).reshape(count, -1).T.ravel()
        return _worked_out(of_one_sample, count).subset(image_by_image.tolist())

    def _shown(self, shape: Shape | Image, item: Samples) -> Samples:
        """The sample with what the model is shown of its shape."""
        if not self.asks_anywhere:
            return item.updated(x=self._with_features(shape, item, "x"))
        item = with_queries(item)
        item = item.updated(query_features=self._with_features(shape, item, "query_features"))
        if "x" in item.tensors:
            return _with_wall_and_inputs(shape, item)
        return _with_wall(shape, item)

    def _with_features(self, shape: Shape | Image, item: Samples, known: str) -> Tensor:
        """The tensor `known`, if the sample has it, and the wall's features at its points."""
        pos = item.tensors["pos" if known == "x" else "query"][0].nan_to_num(0, 0, 0)
        features = shape.features(pos)
        if self.has_wall_fields:
            on_wall = item.tensors.get("on_wall", torch.zeros(1, len(pos)))[0] != 0
            along = shape.wall_features(pos[on_wall])
            along = along.new_zeros(len(pos), along.shape[1]).index_put((on_wall,), along)
            features = torch.cat([features, along], dim=1)
        features = features[None].to(torch.promote_types(pos.dtype, torch.float32))
        return torch.cat([item.tensors[known], features], -1) if known in item.tensors else features


def _refuse_times(item: Samples) -> None:
    if item.times:
        raise ValueError(
            "expected task=rollout, task=spacetime or task=sensors for data with a time axis"
        )


def _shape_of(item: Samples, view: ShapeView) -> Shape:
    if item.wall is None:
        raise ValueError(f"{item.origin or 'wall'}: expected walls, as in training, got none")
    return view.of(torch.as_tensor(item.wall))


def _worked_out(cases_of: Callable[[int], list[Samples]], count: int) -> Dataset:
    """The cases of so many samples, stored so that their features are found once."""
    with progress("Finding wall features", count) as show:

        def on_all_cores() -> Iterator[Samples]:
            for index, case in in_workers(cases_of, count):
                show(index)
                yield case

        here = (case for index in range(count) for case in cases_of(index))
        return store(here if count < _WORTH_FORKING else on_all_cores())


def _off_the_wall(item: Samples) -> Tensor:
    """The positions of its targets, without those that it says are on the wall."""
    item = with_queries(item)
    if (on_wall := item.tensors.get("on_wall")) is None:
        return item.values("query")
    real = item.output_mask
    return item.output_pos[~on_wall if real is None else real & ~on_wall]


def _with_wall(shape: Shape | Image, item: Samples) -> Samples:
    """The wall is all that is observed. Its constant coordinates are those of the queries."""
    points, weights, normals = shape.points()
    pos = shape.view.embedded(points, item.values("query")[0])
    x, weights = normals[None].float(), (weights / weights.sum())[None].float()
    return item.updated(pos=pos[None], x=x, weights=weights, mask=None)


def _with_wall_and_inputs(shape: Shape | Image, item: Samples) -> Samples:
    """The wall weighs as much as the sample's own points, and takes the inputs of the nearest."""
    pos, x = item.values("pos"), item.values("x")
    weights = item.tensors.get("weights", torch.ones(item.tensors["pos"].shape[:2]))
    weights = weights[item.tensors["mask"]] if "mask" in item.tensors else weights[0]
    wall = _with_wall(shape, item).tensors
    nearest = scipy.spatial.KDTree(pos.detach()).query(wall["pos"][0].detach())[1]
    on_wall = torch.cat([x[nearest], wall["x"][0], torch.ones(len(nearest), 1)], dim=1)
    elsewhere = torch.nn.functional.pad(x, (0, on_wall.shape[1] - x.shape[1]))
    return item.updated(
        pos=torch.cat([wall["pos"][0], pos])[None],
        x=torch.cat([on_wall, elsewhere])[None],
        weights=torch.cat([wall["weights"][0], (weights / weights.sum()).float()])[None],
        mask=None,
    )
