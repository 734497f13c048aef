"""What a model is shown of a shape, in lengths that are fitted to the training data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import scipy
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.scaling import Scaler, varying_axes
from ..nn.fast.recomputing import recomputed
from .facets import (
    Quadrature,
    area_vectors,
    centres,
    cut_from_the_ends,
    in_plane,
    joined,
    onto_corners,
    quadrature,
    subdivided,
    wound_outwards,
)
from .nearest import Nearest
from .stretch import Stretch

# About so many points stand for a wall, by the dimension of the domain.
WALL_POINTS = {2: 160, 3: 512}
# So many samples are enough to fit a view to.
SAMPLES_FITTED = 16
# The shares of a mesh's points that lie within each length that the features resolve.
_SHARES = 0.02, 0.06, 0.25
# A mesh whose points lie within this share of the spacing from its wall is that wall.
_ON_THE_WALL = 0.1
# A surface's normals are averaged over these multiples of the spacing.
_SMOOTHING = 0.7, 1.6
_SHARPNESS_WIDTH = 2.0  # in spacings
_OUT_OF_REACH = 30.0  # in squared spacings; beyond it, weights would be subnormal and slow
_AT_A_CORNER = 1e-6  # in spacings
_POINTS_FITTED = 2048
_FEW_FACETS = 2**12
_PAIRS = 2**19
_PAIRS_KEPT = 2**23  # for a derivative; more are worked out again


@dataclass(frozen=True)
class ShapeView:
    """Makes a `Shape` of any wall, always by the same lengths. `fit` finds them.

    Attributes:
        axes: The coordinates that vary.
        spacing: Between the points that stand for a wall.
        lengths: The distances from the wall that the features resolve; none for fields that
            lie on the wall.
        stretch: For a far field.
        is_smooth: Whether it takes more points, with which nothing jumps as the wall moves. A model
            answers nearly the same, and its derivatives by the wall are far less noisy.
    """

    axes: list[int]
    spacing: float
    lengths: list[float]
    stretch: Stretch | None = None
    is_smooth: bool = False

    @classmethod
    def fit(cls, walls: Sequence[Tensor], points: Sequence[Tensor]) -> Self:
        """From some samples' walls, and the points (N, coordinates) of their fields."""
        some = [_some(own.double()) for own in points]
        axes = axes_of(torch.cat(some))
        if len(axes) not in WALL_POINTS:
            raise ValueError(f"expected walls of a domain in 2-D or 3-D, got one in {len(axes)}-D")
        some = [own[:, axes] for own in some]
        view = cls(axes, spacing=0, lengths=[], stretch=Stretch.fit(torch.cat(some)))
        areas = [area_vectors(view.seen(view.facets(wall))).norm(dim=1).sum() for wall in walls]
        spacing = (1.3 * torch.stack(areas).mean() / WALL_POINTS[len(axes)]) ** (
            1 / (len(axes) - 1)
        )
        view = replace(view, spacing=spacing.item())

        pairs = zip(walls, some, strict=True)
        distances = torch.cat(
            [(own - view.of(wall).nearest(own)[0]).norm(dim=1) for wall, own in pairs]
        )
        if distances.quantile(0.95) < _ON_THE_WALL * spacing:
            return replace(view, stretch=None)
        off_the_wall = distances[distances > 1e-4 * distances.mean()]
        return replace(view, lengths=[off_the_wall.quantile(share).item() for share in _SHARES])

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> Self:
        """From `dataclasses.asdict`."""
        stretch = Stretch(**fields["stretch"]) if fields["stretch"] else None
        return replace(cls(**fields), stretch=stretch)

    def of(self, wall: Tensor) -> Shape:
        """`wall` is (facets, corners, coordinates): segments or triangles."""
        return Shape(self, self.facets(wall))

    def facets(self, wall: Tensor) -> Tensor:
        """In the coordinates that vary, and without those of no size."""
        if wall.ndim != 3 or not wall.isfinite().all():
            raise ValueError(
                f"wall: expected finite facets (F, corners, coordinates), got {(*wall.shape,)}"
            )
        facets = in_plane(wall.double(), self.axes)
        facets = facets[area_vectors(facets).norm(dim=1) > 0]
        if not len(facets):
            raise ValueError("expected walls with a length or an area, got none")
        return facets

    def embedded(self, points: Tensor, anchor: Tensor) -> Tensor:
        """Points (N, axes) in all coordinates, with the `anchor`'s where none varies."""
        axes = torch.tensor(self.axes)
        return anchor.repeat(len(points), 1).index_copy(1, axes, points.to(anchor))

    def seen(self, points: Tensor) -> Tensor:
        """Where the model sees these points."""
        return self.stretch(points) if self.stretch else points


class Shape:
    """One wall. All that it gives is differentiable, by the wall and by the points asked at."""

    def __init__(self, view: ShapeView, facets: Tensor) -> None:
        self.view = view
        self._whole = facets = facets if view.lengths else wound_outwards(facets)
        longest = view.spacing / (4 if view.is_smooth else 2)
        cut = cut_from_the_ends if view.is_smooth and len(view.axes) == 2 else subdivided
        self.facets = cut(facets, longest, view.seen)
        self.normals = F.normalize(area_vectors(self.facets), dim=1, eps=1e-300)
        self.nearest = Nearest(self.facets)

    def points(self) -> Quadrature:
        """The wall as weighted points. Where the fields lie off it, neither side is the outside,
        and `normals` holds the products of the normal's components, which have no sign."""
        if self.view.is_smooth:
            return self._merged(0.5, _products(self.normals) if self.view.lengths else self.normals)
        coarse = self._merged(1, self.normals)
        if not self.view.lengths:
            return coarse
        return coarse._replace(normals=_products(self.normals[self.nearest(coarse.points)[1]]))

    def sharpness(self) -> tuple[Tensor, Tensor]:
        """The wall's points, and by how much its direction varies round each: 0 where it is flat,
        and about a half at a right angle. The winding has no say."""
        products = (self.normals[:, :, None] * self.normals[:, None]).flatten(1)
        points, weights, products = self._merged(1, products)
        placed = self.view.seen(points) / (_SHARPNESS_WIDTH * self.view.spacing)
        near = weights * (-torch.cdist(placed, placed).square().clamp_max(_OUT_OF_REACH)).exp()
        return points, 1 - (near @ products / near.sum(1, keepdim=True)).square().sum(1)

    def features(self, points: Tensor) -> Tensor:
        """(N, features) at points (N, coordinates). Each depends on its own position alone."""
        return self._off_the_wall(points) if self.view.lengths else self._along_the_wall(points)

    def wall_features(self, points: Tensor) -> Tensor:
        """For points on the wall of a volume, which has no outside: the products of the mean
        normal's components, and the direction in which the wall bends."""
        parts = []
        for own in self._along_the_wall(points).chunk(len(_SMOOTHING), dim=1):
            normal, bend = own[:, :-1], own[:, -1:]
            parts += [_products(normal), bend * normal]
        return torch.cat(parts, dim=1)

    def _along_the_wall(self, points: Tensor) -> Tensor:
        feet, facets = self.nearest(points.double()[:, self.view.axes])
        normals, fine = self.normals[facets], self._merged(0.5, self.normals)
        if self.view.is_smooth:
            normals = self._shared_at_corners(feet, normals)
        # Neighbours are taken together, and compared with only the part of the wall round them.
        order = torch.tensor(scipy.spatial.KDTree(feet.detach()).indices)
        size = max(_PAIRS // len(fine.points), 1)
        parts = zip(feet[order].split(size), normals[order].split(size), strict=True)
        cases = [(*part, fine) for part in parts]
        if feet.requires_grad and len(feet) * len(fine.points) > _PAIRS_KEPT:
            features = recomputed(torch.nn.Identity(), self._on_the_wall, cases)
        else:
            features = [self._on_the_wall(*case) for case in cases]
        return torch.cat(features)[order.argsort()]

    def _shared_at_corners(self, feet: Tensor, normals: Tensor) -> Tensor:
        """At a corner, rounding decides which facet is the nearest; their mean does not jump."""
        points, corners = joined(self._whole)
        _, sums = onto_corners(area_vectors(self._whole), corners, len(points))
        tree = scipy.spatial.KDTree(points.detach())
        gaps, nearest = map(torch.from_numpy, tree.query(feet.detach()))
        is_corner = gaps[:, None] < _AT_A_CORNER * self.view.spacing
        return F.normalize(sums[nearest], dim=1, eps=1e-300).where(is_corner, normals)

    def _merged(self, spacings: float, normals: Tensor) -> Quadrature:
        view = self.view
        if view.is_smooth and len(self.facets) <= _FEW_FACETS:  # nothing is smoother than all
            areas = area_vectors(view.seen(self.facets)).norm(dim=1)
            return Quadrature(centres(self.facets), areas, normals)
        return quadrature(self.facets, normals, spacings * view.spacing, view.seen, view.is_smooth)

    def _off_the_wall(self, points: Tensor) -> Tensor:
        """The distance on a log scale and fading, the nearest point, and the direction from it."""
        finest, *fading = self.view.lengths
        points = points.double()[:, self.view.axes]
        feet, _ = self.nearest(points)
        offsets = points - feet
        distance = offsets.norm(dim=1, keepdim=True)
        parts = [(distance / finest).asinh(), self.view.seen(feet)]
        parts += [(-distance / length).exp() for length in fading]
        parts += [offsets / (distance + length) for length in (finest / 4, fading[-1])]
        return torch.cat(parts, dim=1)

    def _on_the_wall(self, points: Tensor, normals: Tensor, wall: Quadrature) -> Tensor:
        """The mean normal round each point, and how the wall there bends away from the point."""
        wall = _within_reach(wall, points, self.view.spacing)
        # In units of the spacing and about the wall's middle, single precision is enough.
        middle, spacing = wall.points.mean(0), self.view.spacing
        asked, known = (((own - middle) / spacing).float() for own in (points, wall.points))
        squares = torch.addmm(known.square().sum(1), asked, known.T, alpha=-2)
        squares = (squares - squares.amin(1, keepdim=True)).clamp_max(_OUT_OF_REACH)
        # The other side of a thin part does not count, and the face round a corner less.
        agreement = (1 + normals.float() @ wall.normals.float().T).square()
        summed = torch.cat([wall.normals.float(), known, torch.ones(len(known), 1)], dim=1)
        summed = summed * (wall.weights / wall.weights.mean()).float()[:, None]
        parts = []
        for width in _SMOOTHING:
            closeness = (squares * -(width**-2)).exp() - math.exp(-_OUT_OF_REACH / width**2)
            sums = (agreement * closeness) @ summed
            normal, centre, total = sums.split([points.shape[1], points.shape[1], 1], dim=1)
            normal = F.normalize(normal, dim=1)
            parts += [normal, ((centre / total - asked) * normal).sum(1, keepdim=True)]
        return torch.cat(parts, dim=1).double()


def axes_of(points: Tensor) -> list[int]:
    """The coordinates that vary."""
    box = Scaler(points.shape[1])
    box.observe(points)
    return varying_axes(box)


def _within_reach(wall: Quadrature, points: Tensor, spacing: float) -> Quadrature:
    """Leaves out only what is out of reach of all the points, beyond the nearest to each."""
    if not len(points):
        return wall
    centre = points.detach().mean(0)
    radius = (points.detach() - centre).norm(dim=1).max()
    distances = (wall.points.detach() - centre).norm(dim=1)
    reach = (_OUT_OF_REACH * spacing**2 + (distances.min() + radius) ** 2).sqrt()
    near = (distances <= radius + reach).nonzero()[:, 0]
    return Quadrature(*(own.index_select(0, near) for own in wall))


def _products(vectors: Tensor) -> Tensor:
    rows, columns = torch.triu_indices(*[vectors.shape[1]] * 2)
    return vectors[:, rows] * vectors[:, columns]


def _some(points: Tensor) -> Tensor:
    order = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))
    return points[order[:_POINTS_FITTED]]
