"""What each of a sample's points stands for in a sum, or in the value at some place."""

from typing import Any, NamedTuple, Self

import scipy
import torch
from torch import Tensor

from ..data import Samples
from ..data.grids import grid_cells
from ..io.walls import WALL, is_flat
from ..shapes import Space
from ..shapes.facets import area_vectors, facing, onto_corners, wound_outwards
from ..shapes.interpolation import points_needed
from ..shapes.view import axes_of
from .quantities import INTERIOR, in_3d

_SAME_POINT = 1e-6  # as a share of the mesh's size
# A place is outside a mesh if it is so many local spacings from the nearest point.
_OUTSIDE = 1.5


class Cells(NamedTuple):
    """Each point's size in each region that is known, and its normal out of the domain."""

    points: Tensor
    sizes: dict[str, Tensor]
    normals: Tensor

    @classmethod
    def of(cls, item: Samples, regions: list[str]) -> Self:
        """From its mesh's cells, whose columns are the `regions`; its triangles; or its weights."""
        points = item.output_pos[0].double()
        if "cell_sizes" in item.tensors:
            sizes = dict(zip(regions, item.tensors["cell_sizes"][0].double().T, strict=True))
            return cls(points, sizes, item.tensors["cell_normals"][0].double())
        if (surface := _surface_through(points, item)) is not None:
            return cls(points, dict.fromkeys([INTERIOR, WALL], surface[0]), surface[1])
        if "weights" in item.tensors and "query" not in item.tensors:
            size: Tensor | None = item.tensors["weights"][0].double()
        else:
            size = grid_cells(points[:, axes_of(points)]) if points.isfinite().all() else None
        return cls(
            points, {} if size is None else {INTERIOR: size}, points.new_zeros(len(points), 3)
        )

    @property
    def is_surface(self) -> bool:
        """Whether it is a wall without a volume."""
        wall = self.size_in([WALL])
        return bool(wall.any()) and torch.equal(wall, self.size_in([INTERIOR]))

    @property
    def facing(self) -> Tensor:
        """Of its wall."""
        return facing(in_3d(self.points.nan_to_num()), self.normals * self.sizes[WALL][:, None])

    def size_in(self, regions: list[str]) -> Tensor:
        """All 0 if it lacks any of them."""
        nothing = self.points.new_zeros(len(self.points))
        parts = torch.stack([self.sizes.get(name, nothing) for name in regions])
        return parts.amax(0) if parts.any(1).all() else nothing

    def turned_like(self, way: list[float]) -> Self:
        """A surface alone does not say on which side the domain lies."""
        is_opposed = bool(way) and self.facing @ self.points.new_tensor(way) < 0
        return self._replace(normals=-self.normals) if is_opposed else self


def shares_at(at: Any, points: Tensor, usable: Tensor) -> Tensor:
    """Each point's share in the value at a place; all 0 if that lies outside the points."""
    shares, indices = points.new_zeros(len(points)), usable.nonzero()[:, 0]
    if len(indices) < 2:
        return shares
    points = points[indices]
    axes = axes_of(points.detach())
    known, place = points[None, :, axes], moved_to(at, points[0], axes)[None, None, axes]
    space, count = Space([None] * len(axes)), min(points_needed(len(axes)), len(points))
    near = space.nearest(known, place, count, None).flatten()
    spacing = (known[0, near] - known[0, near[0]]).norm(dim=1).sort().values[count // 2]
    if (known[0, near[0]] - place).norm() > _OUTSIDE * spacing:
        return shares
    own = space.interpolate(torch.eye(count).double()[None], known[:, near], place)
    return shares.index_put((indices[near],), own.flatten())


def moved_to(at: Any, point: Tensor, axes: list[int]) -> Tensor:
    """The `point` with the coordinates that vary taken from `at`, which need not have others."""
    at = point.new_tensor(at)
    if len(at) < len(axes) or len(axes) < len(at) <= max(axes):
        raise ValueError(f"at: expected {len(axes)} coordinates, got {at.tolist()}")
    return point.index_copy(0, torch.tensor(axes), at if len(at) == len(axes) else at[axes])


def _surface_through(points: Tensor, item: Samples) -> tuple[Tensor, Tensor] | None:
    """Sizes and normals, if the points are just the corners of a body's triangles."""
    if item.wall is None or item.wall.shape[1:] != (3, 3):
        return None
    facets = wound_outwards(torch.as_tensor(item.wall).double())
    real = points.isfinite().all(1) if item.output_mask is None else item.output_mask[0]
    if real.sum() > 3 * len(facets) or is_flat(facets.numpy(force=True)[:, 0]):
        return None
    tree = scipy.spatial.KDTree(points.detach()[real])
    gaps, corners = map(torch.from_numpy, tree.query(facets.detach()))
    is_near = gaps.max() <= _SAME_POINT * (facets.max() - facets.min())
    if not is_near or len(corners.unique()) < len(points[real].unique(dim=0)):
        return None
    sizes, areas = onto_corners(-area_vectors(facets), real.nonzero()[corners, 0], len(points))
    return sizes, areas / sizes[:, None].clamp_min(1e-300)
