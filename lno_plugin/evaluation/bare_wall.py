"""Where to ask a model on a wall that comes without a mesh, as an STL file does."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
import torch
from torch import Tensor

from ..io.walls import WALL
from ..shapes import ShapeView
from ..shapes.facets import area_vectors, centres, joined, longest_edges, onto_corners, subdivided
from .cells import Cells

_LARGE_FACET = 2.5  # times the edge that nine in ten of the training facets stay below
_SAME_POINT = 1e-4  # as a share of such a facet


@dataclass(frozen=True)
class WallMeshing:
    """How the training walls were meshed, so that a bare one can be asked alike.

    Attributes:
        depth: The thickness of the slab that stood for a 2-D case, or else 1.
        longest: The edge above which a facet is unlike theirs.
        at_corners: Whether their fields lay at the facets' corners, and not at the centres.
    """

    depth: float = 1.0
    longest: float = 0.0
    at_corners: bool = False

    @classmethod
    def fit(cls, wall: Tensor, points: Tensor, view: ShapeView) -> Self:
        """From one training sample's wall, and the points of its fields."""
        facets = view.facets(wall)
        is_slab = wall.shape[1] > len(view.axes)
        depth = _size_of(wall) / _size_of(facets) if is_slab else 1.0
        longest = _LARGE_FACET * float(np.quantile(longest_edges(facets), 0.9))
        tree = scipy.spatial.KDTree(points[:, view.axes].nan_to_num())
        gaps, _ = tree.query(wall.flatten(0, 1)[:, view.axes])
        return cls(depth, longest, at_corners=bool(gaps.max() < _SAME_POINT * longest))

    def size_of(self, facets: Tensor) -> float:
        """The area that the training meshes would give these facets."""
        return self.depth * _size_of(facets)

    def cells(self, facets: Tensor, view: ShapeView, anchor: Tensor) -> Cells:
        """Differentiable by the facets. `anchor` gives the coordinates that do not vary.

        A facet's corner and its centre differ in their bend, so the model is asked at the kind that
        it has learnt. Only facets that are larger than those in training are cut up.
        """
        is_large = longest_edges(facets) > self.longest
        if is_large.any():
            pieces = subdivided(facets[is_large], view.spacing / 2, view.seen)
            facets = torch.cat([facets[~is_large], pieces])
        vectors = area_vectors(facets)
        if self.at_corners:
            points, corners = joined(facets)
            sizes, vectors = onto_corners(vectors, corners, len(points))
        else:
            points, sizes = centres(facets), vectors.norm(dim=1)
        normals = view.embedded(vectors / sizes[:, None], anchor.new_zeros(3))
        return Cells(view.embedded(points, anchor), {WALL: self.depth * sizes}, normals)


def _size_of(facets: Tensor) -> float:
    return area_vectors(facets).norm(dim=1).sum().item()
