"""What tells one case from another, as vectors of a fixed length whatever its mesh."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import torch
from torch import Tensor

from ..data import Samples
from ..data.picking import with_queries
from ..data.samples import channel_names
from ..shapes import ShapeView
from ..shapes.facets import centres
from ..shapes.view import Shape
from ..surrogate import Surrogate

SHAPE, BENDS, PARAMETERS = "shape", "bends", "params"
# Each kind of input field, and the positions that it lies at.
_FIELDS = {"x": "pos", "query_features": "query"}
_PROBES, _CHUNK = 256, 2**11
# Probes lie round the walls at about this share of their size.
_SCATTER = 0.15
# An extreme counts as much as the probes' number over this.
_PROBES_PER_EXTREME = 32
_MESHED_BEND, _MESHED_EXTENT, _ROUNDING = 0.03, 0.15, 1e-5


class Traits:
    """The parameters; the inputs at fixed `probes`, and their extremes; and the shape, as its
    distance from the probes, its extent and how sharply it bends. All are differentiable.

    It is given samples without their wall's features, and in time with their window as `x`.
    """

    def __init__(self, model: Surrogate, probes: dict[str, Tensor]) -> None:
        self.model, self.probes = model, probes
        self._view: ShapeView | None = getattr(model.task, "shape_view", None)
        self._latest: dict[str, tuple[Tensor, Tensor]] = {}

    @classmethod
    def fit(cls, model: Surrogate, some: list[Samples]) -> Self:
        """With probes among these samples' points and round their walls."""
        generator, unplaced = torch.Generator().manual_seed(0), cls(model, {})

        def drawn(parts: list[Tensor]) -> Tensor:
            points = torch.cat([_thinned(part) for part in parts]).unique(dim=0)
            return points[torch.randperm(len(points), generator=generator)[:_PROBES]]

        if model.task.from_readings:  # sensors move, so only their extremes can be compared
            return unplaced
        probes = {
            name: drawn([_positions(item, at) for item in some])
            for name, at in _FIELDS.items()
            if name in some[0].tensors
        }
        if view := unplaced._view:
            points = drawn([centres(view.of(torch.as_tensor(item.wall)).facets) for item in some])
            size = (points.amax(0) - points.amin(0)).prod() ** (1 / points.shape[1])
            noise = torch.randn(points.shape, generator=generator, dtype=points.dtype)
            probes[SHAPE] = points + _SCATTER * size * noise
        elif not model.mesh:
            probes[SHAPE] = drawn([_positions(item, "pos") for item in some])
        return cls(model, probes)

    def __call__(self, items: Iterable[Samples]) -> dict[str, Tensor]:
        """Each trait as (samples, entries)."""
        rows, previous = defaultdict(list), None
        for item in items:
            for name in _FIELDS.keys() & item.tensors.keys():
                rows[name].append(self._of_field(item, name))
            if PARAMETERS in item.tensors:
                rows[PARAMETERS].append(item.tensors[PARAMETERS][0])
            if previous is None or not _share_their_shape(item, previous):
                of_shape, previous = self._of_shape(item), item
            for name, row in of_shape.items():
                rows[name].append(row)
        traits = {name: torch.stack(rows[name]) for name in sorted(rows)}
        if PARAMETERS in traits:
            traits[PARAMETERS] = self._scaled(PARAMETERS, traits[PARAMETERS])
        return traits

    def name(self, item: Samples, trait: str, offsets: Tensor) -> str:
        """In words, the entry of a trait that has the largest of these offsets."""
        index, probes = int(offsets.abs().argmax()), self.probes.get(trait, torch.empty(0))
        if trait == PARAMETERS:
            return f"the combination of the parameters, most of all {self.parameters[index]}"
        if trait == BENDS and self._view:
            points, sharpness = self._view.of(torch.as_tensor(item.wall)).sharpness()
            where = _spelled(points[sharpness.argmax()])
            return (
                f"the shape's sharp bend at {where}" if offsets[0] > 0 else "the shape's flatness"
            )
        if trait == SHAPE:
            extent = index - len(probes)
            if extent < 0:
                return f"the shape near {_spelled(probes[index])}"
            n_axes = (len(offsets) - len(probes)) // 2
            axis = self._view.axes[extent % n_axes] if self._view else extent % n_axes
            return f"the shape's extent along {'xyz'[axis] if axis < 3 else axis}"
        count = item.tensors[trait].shape[-1]
        row, channel = divmod(index, count)
        names = channel_names(item.input_fields.get(trait, {}))
        name = f"the input {names[channel]}" if len(names) == count else "the inputs"
        if row < len(probes):
            return f"{name} near {_spelled(probes[row])}"
        return f"the {'least' if row == len(probes) else 'largest'} value of {name}"

    def tolerance(self, trait: str, usual: Tensor) -> float:
        """What another mesh of the same case may change in a trait, though it never varied."""
        if trait == BENDS:
            return _MESHED_BEND
        if trait != SHAPE or SHAPE in self.probes:
            return _ROUNDING * max(usual.abs().max().item(), 1e-30 if trait == SHAPE else 1)
        low, high = usual.chunk(2)
        return max(_MESHED_EXTENT * (high - low).max().item(), 1e-30)

    @property
    def parameters(self) -> list[str]:
        return channel_names(self.model.description.parameters)

    def _of_field(self, item: Samples, name: str) -> Tensor:
        values = item.values(name)
        extremes = self._scaled(name, torch.stack([values.amin(0), values.amax(0)]))
        if name not in self.probes:
            return extremes.flatten()
        nearest = self._nearest(name, _positions(item, _FIELDS[name]))
        weight = (len(nearest) / _PROBES_PER_EXTREME) ** 0.5
        return torch.cat([self._scaled(name, values[nearest]), weight * extremes]).flatten()

    def _of_shape(self, item: Samples) -> dict[str, Tensor]:
        if self._view:
            return self._of_wall(self._view.of(torch.as_tensor(item.wall)))
        if self.model.task.from_readings:
            return {}
        return {SHAPE: self._of_points(_positions(item, "pos"))}

    def _of_wall(self, shape: Shape) -> dict[str, Tensor]:
        feet, sharpness = shape.nearest(self.probes[SHAPE])[0], shape.sharpness()[1]
        bends = torch.stack([sharpness.max(), sharpness.mean()])
        return {SHAPE: self._outline(shape.facets.flatten(0, 1), feet), BENDS: bends}

    def _of_points(self, points: Tensor) -> Tensor:
        """Of a mesh that never changed, only the extent: it may come in any resolution."""
        if SHAPE not in self.probes:
            return _extent(points)
        return self._outline(points, points[self._nearest(SHAPE, points)])

    def _outline(self, points: Tensor, nearest: Tensor) -> Tensor:
        weight = (len(nearest) / _PROBES_PER_EXTREME) ** 0.5
        return torch.cat([(nearest - self.probes[SHAPE]).norm(dim=1), weight * _extent(points)])

    def _scaled(self, name: str, values: Tensor) -> Tensor:
        """A model that sees walls has further channels after the sample's own."""
        scaler, count = self.model.scalers[name], values.shape[-1]
        padded = torch.nn.functional.pad(values, (0, len(scaler.scale) - count))
        return scaler(padded.to(scaler.scale.device)).cpu()[..., :count]

    def _nearest(self, name: str, points: Tensor) -> Tensor:
        """To each probe. Samples often share their points, so the latest answer is kept."""
        points = points.detach()
        if name not in self._latest or not torch.equal(self._latest[name][0], points):
            self._latest[name] = points, _nearest_to(self.probes[name], points)
        return self._latest[name][1]


def _share_their_shape(a: Samples, b: Samples) -> bool:
    """As the designs in a table of parameters do."""
    return a.wall is b.wall and all(a.tensors.get(n) is b.tensors.get(n) for n in ("pos", "mask"))


def _positions(item: Samples, name: str) -> Tensor:
    return (item if name in item.tensors else with_queries(item)).values(name).double()


def _nearest_to(probes: Tensor, points: Tensor) -> Tensor:
    """For so few probes, comparing all pairs is quicker than building a tree."""
    parts = (points - probes[0]).split(_CHUNK)
    squares = (torch.addmm(p.square().sum(1), probes - probes[0], p.T, alpha=-2) for p in parts)
    least, indices = map(torch.stack, zip(*(part.min(1) for part in squares), strict=True))
    chunk = least.argmin(0)
    return chunk * _CHUNK + indices[chunk, torch.arange(len(probes))]


def _extent(points: Tensor) -> Tensor:
    return torch.cat([points.amin(0), points.amax(0)])


def _thinned(points: Tensor) -> Tensor:
    return points[:: len(points) // (16 * _PROBES) + 1]


def _spelled(point: Tensor) -> str:
    return f"({', '.join(f'{coordinate:.3g}' for coordinate in point)})"
