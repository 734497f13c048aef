"""Reads a run's quantities off fields, true or predicted, on any mesh or on a wall alone."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data import Dataset, Samples
from ..data.dataset import store
from ..data.places import VOLUME
from ..io import Layout
from ..io.walls import WALL
from ..shapes import ShapeView
from ..shapes.facets import check_winding
from .bare_wall import WallMeshing
from .cells import Cells, moved_to, shares_at
from .quantities import INTERIOR, SUMS, Quantity, regions_of

_SAME_SIZE = 0.01


@dataclass(frozen=True)
class Gauge:
    """`attach` gives a sample its points' `shares` in each quantity, and `read` sums with them.

    Attributes:
        quantities: Each with the patches that it is taken over, unless the data has no cells.
        regions: The blocks that the columns of a sample's `cell_sizes` stand for.
        places: As in the layout.
        is_surface: Whether the training samples were walls without a volume.
        facing: Which way the normals of their walls pointed.
        on_walls: The quantities that a wall alone is enough for.
        meshing: Of the training walls.
        sizes, spreads: For each quantity, the usual sum of its shares, and its own deviation.
    """

    quantities: dict[str, Quantity] = field(default_factory=dict)
    regions: list[str] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)
    is_surface: bool = False
    facing: list[float] = field(default_factory=list)
    on_walls: list[str] = field(default_factory=list)
    meshing: WallMeshing = field(default_factory=WallMeshing)
    sizes: list[float] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)

    @classmethod
    def fit(
        cls, given: Mapping[str, Quantity], train: Dataset, layout: Layout, view: ShapeView | None
    ) -> Self:
        """With a quantity for each target that is a number, too."""
        first = train.item(0)
        numbers = {name: Quantity("number", name) for name in layout.names("numbers")}
        if not (given or numbers):
            return cls()
        if first.times:
            raise ValueError("quantities: expected data without a time axis")
        if taken := given.keys() & {*numbers, *first.parameters}:
            raise ValueError(f"quantities.{min(taken)}: expected a name that the data lacks")
        regions = layout.names("measured") or (regions_of(given) if given else [])
        cells = Cells.of(first, regions)
        way = cells.facing.tolist() if cells.size_in([WALL]).any() else []
        gauge = cls({}, regions, layout.places or {}, cells.is_surface, way)
        placed = {name: gauge._placed(own, first, cells) for name, own in given.items()}
        gauge = replace(gauge, quantities=placed | numbers)

        attached = gauge.attach_all(train)
        values = torch.cat([gauge.read(batch, batch.y) for batch in attached.batches()])
        sizes = torch.cat([item.tensors["shares"].abs().sum(1) for item in attached]).mean(0)
        spreads = values.std(0, correction=0)
        spreads = spreads.where(spreads > 0, values.abs().mean(0)).clamp_min(1e-300)
        gauge = replace(gauge, sizes=sizes.tolist(), spreads=spreads.tolist())
        if view is None or "query_features" in first.tensors:  # a wall alone would lack those
            return gauge
        return gauge._for_walls(attached.item(0), cells, view)

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        quantities = {name: Quantity(**own) for name, own in plain.get("quantities", {}).items()}
        meshing = WallMeshing(**plain.get("meshing", {}))
        return cls(**{**plain, "quantities": quantities, "meshing": meshing})

    def as_plain(self) -> dict[str, Any]:
        return asdict(self) if self.quantities else {}

    def attach_all(self, data: Dataset) -> Dataset:
        """For samples with targets, each of which has to have every quantity."""

        def checked() -> Iterator[Samples]:
            known = None
            for item in data:
                known = self.attach(item, known)
                for name, shares in zip(self.quantities, known.tensors["shares"][0].T, strict=True):
                    try:
                        _check(self.quantities[name], known, shares)
                    except ValueError as error:
                        raise ValueError(f"quantities.{name}, in {item.origin}: {error}") from None
                yield known

        return store(checked()) if self.quantities else data

    def attach(self, item: Samples, known: Samples | None = None) -> Samples:
        """With `shares` (1, points, quantities), all 0 for a quantity that its mesh cannot give.

        If a `known` sample has the same points, its shares serve again.
        """
        if known is not None and _has_the_points_of(known, item):
            same = {name: known.tensors[name] for name in ("shares", "cell_normals")}
            return item.updated(cell_sizes=None, **same)
        cells = Cells.of(item, self.regions)
        if cells.is_surface:
            cells = cells.turned_like(self.facing)
        if (cells.is_surface or item.is_wall) and not self.is_surface:
            cells = cells._replace(sizes=cells.sizes | {INTERIOR: 0 * cells.points[:, 0]})
        shares = [self._shares(quantity, item, cells) for quantity in self.quantities.values()]
        return _with_shares(item, shares, cells.normals)

    def on_wall_alone(self, item: Samples, view: ShapeView, anchor: Tensor) -> Samples:
        """As `attach`, with queries all over the sample's wall; differentiable by that wall.

        `anchor` is a point of the training domain, and gives the coordinates that do not vary.
        """
        facets = view.facets(torch.as_tensor(item.wall))
        wanted = [self.quantities[name] for name in self.on_walls]
        if any(quantity.needs_a_boundary for quantity in wanted):
            check_winding(facets.detach())
        wall = self.meshing.cells(facets, view, anchor).turned_like(self.facing)
        # A value in the volume is asked for at its own point, after those of the wall.
        probes = [quantity for quantity in wanted if quantity.at and view.lengths]
        query = torch.cat([wall.points, *(moved_to(q.at, anchor, view.axes)[None] for q in probes)])
        rows, count = torch.arange(len(query)), len(wall.points)
        on_wall, sizes = rows < count, F.pad(wall.sizes[WALL], (0, len(probes)))

        def shares_of(quantity: Quantity) -> Tensor:
            if quantity in probes:
                return (rows == count + probes.index(quantity)).double()
            if quantity not in wanted:
                return torch.zeros_like(sizes)
            return shares_at(quantity.at, query, on_wall) if quantity.at else sizes

        flags = on_wall[None] if self.places else None
        item = item.updated(query=query[None], query_mask=None, on_wall=flags)
        normals = F.pad(wall.normals, (0, 0, 0, len(probes)))
        return _with_shares(item, [*map(shares_of, self.quantities.values())], normals)

    def read(self, batch: Samples, y: Tensor) -> Tensor:
        """The quantities (samples, quantities) of the fields `y`; NaN where the mesh lacks one."""
        values = []
        all_shares = batch.updated(y=None).zero_padding(batch.tensors["shares"].double())
        for quantity, shares in zip(self.quantities.values(), all_shares.unbind(-1), strict=True):
            counts = shares != 0
            terms = quantity.terms(batch, y.double().where(counts[..., None], 0))
            if quantity.kind == "max":
                value = terms.where(counts, -torch.inf).amax(1)
            elif quantity.kind == "min":
                value = terms.where(counts, torch.inf).amin(1)
            else:
                value = (terms.where(counts, 0) * shares).sum(1)
            if quantity.kind in ("mean", "number"):
                value = value / shares.sum(1).clamp_min(1e-300)
            values.append(value.where(counts.any(1), torch.nan))
        return torch.stack(values, dim=-1)

    def loss(self, prediction: Tensor, batch: Samples) -> Tensor:
        """For each sample: the quantities' errors in their deviations, times their weights.

        A step has only some of a sample's points, so sums are scaled up to the whole.
        """
        errors = (self.read(batch, prediction) - self.read(batch, batch.y)).nan_to_num().abs()
        drawn = batch.tensors["shares"].abs().sum(1).clamp_min(1e-30)
        is_sum = errors.new_tensor([own.kind in SUMS for own in self.quantities.values()]).bool()
        upscaling = (errors.new_tensor(self.sizes) / drawn).where(is_sum, 1)
        weights = errors.new_tensor([own.weight for own in self.quantities.values()])
        return errors * upscaling @ (weights / errors.new_tensor(self.spreads))

    def _placed(self, quantity: Quantity, item: Samples, cells: Cells) -> Quantity:
        """Without patches, it is taken over the interior if its field is there, else the wall."""
        if quantity.patches or not cells.sizes:
            return quantity
        is_inside = (cells.size_in([INTERIOR]) * self._exists(quantity, item)).any()
        is_inside &= not (quantity.needs_a_boundary or cells.is_surface)
        return replace(quantity, patches=[INTERIOR if is_inside else WALL])

    def _shares(self, quantity: Quantity, item: Samples, cells: Cells) -> Tensor:
        is_cloud = not cells.sizes and quantity.patches == [INTERIOR]
        if quantity.patches and not (is_cloud and quantity.kind in ("min", "max", "value")):
            size = cells.size_in(quantity.patches)
        else:
            size = torch.full_like(cells.points[:, 0], quantity.kind not in SUMS)
        size = size * self._exists(quantity, item)
        return shares_at(quantity.at, cells.points, size > 0) if quantity.at else size

    def _exists(self, quantity: Quantity, item: Samples) -> Tensor:
        """The points that have all its fields."""
        everywhere = torch.ones(item.output_pos.shape[:2], dtype=torch.bool)
        exists = everywhere if item.output_mask is None else item.output_mask
        on_wall = item.tensors.get("on_wall", ~everywhere) != 0
        for name in quantity.fields:
            if place := self.places.get(name) or self.places.get(name.rpartition(":")[0]):
                exists = exists & (~on_wall if place == VOLUME else on_wall)
        return exists[0]

    def _for_walls(self, attached: Samples, cells: Cells, view: ShapeView) -> Self:
        wall, on_wall = torch.as_tensor(attached.wall).double(), cells.normals.any(1)
        meshing = WallMeshing.fit(wall, cells.points, view)
        whole = meshing.size_of(view.facets(wall))

        def needs_only_the_wall(quantity: Quantity, shares: Tensor) -> bool:
            if quantity.at:
                return not view.lengths or not on_wall[shares != 0].any()
            is_whole = (shares.sum() / whole - 1).abs() < _SAME_SIZE
            return quantity.kind == "number" or bool(is_whole and on_wall[shares != 0].all())

        each = zip(self.quantities.items(), attached.tensors["shares"][0].T, strict=True)
        on_walls = [name for (name, own), shares in each if needs_only_the_wall(own, shares)]
        return replace(self, on_walls=on_walls, meshing=meshing)


def _with_shares(item: Samples, shares: list[Tensor], normals: Tensor) -> Samples:
    stacked = torch.stack(shares, dim=-1)
    return item.updated(shares=stacked[None], cell_normals=normals[None], cell_sizes=None)


def _has_the_points_of(known: Samples, item: Samples) -> bool:
    """And their weights, if it brings any."""
    if known.output_mask is not None or item.output_mask is not None:
        return False
    if item.output_pos.requires_grad:
        return False
    pairs = [(known.output_pos, item.output_pos)]
    if "weights" in known.tensors and "weights" in item.tensors:
        pairs.append((known.tensors["weights"], item.tensors["weights"]))
    return all(torch.equal(theirs, own.to(theirs)) for theirs, own in pairs)


def _check(quantity: Quantity, item: Samples, shares: Tensor) -> None:
    quantity.terms(item, item.y.double())
    where = "data.blocks says where to learn, and `lno inspect` lists a mesh's blocks"
    has_normals = item.tensors["cell_normals"][0, shares != 0].any()
    if shares.any() and (has_normals or not quantity.needs_a_boundary):
        return
    if quantity.at:
        raise ValueError(f"expected a point within the mesh, got {quantity.at}")
    if quantity.patches or quantity.needs_a_boundary:
        patches = " and ".join(quantity.patches or [WALL])
        raise ValueError(
            f"expected {' and '.join(quantity.fields)} on the patch {patches}; {where}"
        )
    raise ValueError("expected cells, a grid or data.weights to integrate with")
