"""Reading many fields of one mesh at the same places, with the search done once."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import scipy
import torch
from torch import Tensor

from .interpolation import Space, points_needed, time_scale

# A place this close to a point, as a share of the mesh's size, is that point.
_SAME_POINT = 1e-6
_CHUNK = 2**13


class Ruler(NamedTuple):
    """Measures between points: round periodic axes, and with the first axis stretched."""

    periods: Sequence[float | None]
    stretch: float = 1.0

    @classmethod
    def of(cls, points: Tensor, in_time: bool, periods: Sequence[float | None] = ()) -> Self:
        """For a mesh (1, N, d), whose first axis may be time."""
        return cls(periods or [None] * points.shape[-1], time_scale(points[0]) if in_time else 1.0)

    @property
    def space(self) -> Space:
        return Space(self.periods)

    def stretched(self, points: Tensor) -> Tensor:
        """Padding, which may be NaN, goes to the origin."""
        points = points.double().nan_to_num(0, 0, 0)
        return torch.cat([points[..., :1] * self.stretch, points[..., 1:]], dim=-1)

    def straight(self, points: Tensor) -> Tensor:
        """Coordinates in which distances are those of a straight line."""
        return self.space.rolled_up(self.stretched(points))


class Stencil(NamedTuple):
    """The mesh's `points` that take part and, for each place, which of these and by how much."""

    points: Tensor
    around: Tensor
    shares: Tensor

    @classmethod
    def of(cls, index: Tensor, shares: Tensor) -> Self:
        """From indices (places, count) into the mesh."""
        points, around = index.unique(return_inverse=True)
        return cls(points, around, shares)

    def __call__(self, values: Tensor) -> Tensor:
        """From values (rows, points, channels) at its `points` to those at the places."""
        columns = zip(self.around.T, self.shares.T, strict=True)
        return reduce(torch.add, (values.index_select(1, i) * s[:, None] for i, s in columns))

    def read(self, values: Tensor) -> Tensor:
        """Likewise, from values at all of the mesh's points."""
        return self(values.index_select(1, self.points))


class Mesh:
    """Points (1, N, d), between which values are interpolated by moving least squares."""

    def __init__(self, points: Tensor, ruler: Ruler) -> None:
        self.points, self.ruler = points, ruler
        straight = ruler.straight(points[0])
        self.size = (straight.amax(0) - straight.amin(0)).max().item()
        self._tree = scipy.spatial.KDTree(straight)
        self._last: tuple[Tensor, Stencil] | None = None

    def nearest(self, places: Tensor, count: int = 1) -> tuple[Tensor, Tensor]:
        """The distances and the indices (Q, count) of the points round the places (1, Q, d)."""
        ranks = range(1, min(count, self.points.shape[1]) + 1)
        found = self._tree.query(self.ruler.straight(places[0].detach()), ranks)
        return torch.from_numpy(found[0]), torch.from_numpy(found[1])

    def covers(self, places: Tensor, neighbours: int) -> Tensor:
        """Whether each place is as near to a point as so many of that point's neighbours are."""
        distances, index = self.nearest(places)
        return (
            distances[:, 0] <= self.nearest(self.points[:, index[:, 0]], neighbours + 1)[0][:, -1]
        )

    def stencil(self, places: Tensor) -> Stencil:
        if places.requires_grad:
            return self._between(places)
        if self._last is None or not torch.equal(self._last[0], places):
            distances, index = self.nearest(places)
            if (distances <= _SAME_POINT * self.size).all():
                stencil = Stencil.of(index, torch.ones_like(distances))
            else:
                stencil = self._between(places)
            self._last = places.clone(), stencil
        return self._last[1]

    def _between(self, places: Tensor) -> Stencil:
        _, index = self.nearest(places, points_needed(places.shape[-1]))
        known, asked = self.ruler.stretched(self.points), self.ruler.stretched(places)
        parts = zip(asked.split(_CHUNK, dim=1), index[None].split(_CHUNK, dim=1), strict=True)
        shares = torch.cat([self.ruler.space.shares(known, *part)[0] for part in parts])
        return Stencil.of(index, shares)
