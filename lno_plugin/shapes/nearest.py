"""The point of a wall that is nearest to any position."""

import scipy
import torch
from torch import Tensor

from .facets import area_vectors, centres

_CHUNK = 2**13
_CANDIDATES = 6
# From afar, all of a large wall is about equally near, and an exact search visits most of it.
_SLACK, _EXACT_UP_TO = 0.05, 2**13


class Nearest:
    """Searches the facets' centres, then measures to the facets themselves.

    No facet should be much larger than its neighbours.
    """

    def __init__(self, facets: Tensor) -> None:
        self.facets, middles = facets, centres(facets.detach())
        self._tree = scipy.spatial.KDTree(middles.numpy(), balanced_tree=False, compact_nodes=False)
        self._sizes = (facets.detach() - middles[:, None]).norm(dim=-1).amax(1)
        self._slack = _SLACK if len(facets) > _EXACT_UP_TO else 0

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """For points (N, d): the nearest points, which are differentiable, and their facets."""
        index = torch.cat([self._facet_of(part) for part in points.detach().split(_CHUNK)])
        pairs = zip(points.split(_CHUNK), index.split(_CHUNK), strict=True)
        return torch.cat([foot(part, self.facets[own]) for part, own in pairs]), index

    def _facet_of(self, points: Tensor) -> Tensor:
        distances, index = map(torch.from_numpy, self._tree.query(points, eps=self._slack))
        # Close by, the facet with the nearest centre need not be the nearest.
        is_close = distances < 4 * self._sizes[index]
        close, count = points[is_close], min(_CANDIDATES, len(self.facets))
        candidates = torch.from_numpy(self._tree.query(close, range(1, count + 1))[1])
        close = close.repeat_interleave(count, dim=0)
        gaps = (foot(close, self.facets.detach()[candidates.flatten()]) - close).norm(dim=1)
        index[is_close] = candidates.gather(1, gaps.view(-1, count).argmin(1, keepdim=True))[:, 0]
        return index


def foot(points: Tensor, facets: Tensor) -> Tensor:
    """For each of the points (N, d), the nearest point of its own facet."""
    if facets.shape[1] == 2:
        return _on_segment(points, facets[:, 0], facets[:, 1])
    normals = area_vectors(facets)
    heights = _dot(points - facets[:, 0], normals) / _dot(normals, normals)
    nearest = points - heights * normals
    # Seen along the normal, a point beyond an edge has its foot on one of the edges.
    starts, ends = facets, facets.roll(-1, dims=1)
    sides = _dot(torch.linalg.cross(ends - starts, points[:, None] - starts), normals[:, None])
    on_edges = _on_segment(points[:, None], starts, ends)
    edge = (on_edges - points[:, None]).square().sum(-1).argmin(1)
    return nearest.where((sides >= 0).all(1), on_edges[torch.arange(len(points)), edge])


def _on_segment(points: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    along = ends - starts
    return starts + (_dot(points - starts, along) / _dot(along, along)).clamp(0, 1) * along


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)
