"""Values between scattered points, by moving least squares."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor

# About so many points take part for each term of the polynomial.
_POINTS_PER_TERM = 3
# Terms that the points can hardly tell apart, as across a surface, are damped by this share.
_RIDGE = 1e-5
# Far from the points, a polynomial would amplify their values without bound.
_MAX_AMPLIFICATION = 3.0
_CHUNK = 2**13
_FAR_AWAY, _TINY = 1e100, 1e-30


class Space(NamedTuple):
    """Coordinates, each with its period or None.

    Points are (batch or 1, points, d), and `real` marks those that are no padding.
    """

    periods: Sequence[float | None]

    def offsets(self, points: Tensor, origins: Tensor) -> Tensor:
        """points - origins, the short way round."""
        axes = zip((points - origins).unbind(-1), self.periods, strict=True)
        return torch.stack([a - p * (a / p).round() if p else a for a, p in axes], dim=-1)

    def rolled_up(self, points: Tensor) -> Tensor:
        """With each periodic axis as a circle, so that near points are near in a straight line."""
        parts = []
        for axis, period in zip(points.unbind(-1), self.periods, strict=True):
            if period:
                radius = period / (2 * math.pi)
                parts += [radius * _cos(axis / radius), radius * (axis / radius).sin()]
            else:
                parts.append(axis)
        return torch.stack(parts, dim=-1)

    def nearest(self, known: Tensor, query: Tensor, count: int, real: Tensor | None) -> Tensor:
        """The indices (batch, Q, count) of the known points round each query, nearest first."""
        known, query = self.rolled_up(known.detach()), self.rolled_up(query.detach())
        if torch.compiler.is_exporting():  # a program cannot build a tree
            known, query = known - known[:, :1], query - known[:, :1]
            squares = known.square().sum(-1)[:, None] - 2 * query @ known.mT
            return squares.topk(count, largest=False).indices
        if real is not None:
            known = known.where(real[..., None], _FAR_AWAY)
        trees = [scipy.spatial.KDTree(points) for points in known.cpu().numpy()]
        asked, ranks = query.nan_to_num(0, 0, 0).cpu().numpy(), range(1, count + 1)
        found = [
            trees[sample % len(trees)].query(asked[sample % len(asked)], ranks)[1]
            for sample in range(max(len(trees), len(asked)))
        ]
        return torch.from_numpy(np.stack(found)).to(query.device)

    def interpolate(
        self, values: Tensor, known: Tensor, query: Tensor, real: Tensor | None = None
    ) -> Tensor:
        """The `values` (batch, N, channels) of the known points, at the queries.

        Each query gets the quadratic that fits the points round it best, with weights that are
        infinite at a point and fade to zero. So the result passes through the known values, is
        continuous, and is differentiable by the values and by the queries.
        """
        known, query, count = known.double(), query.double(), points_needed(len(self.periods))
        if torch.compiler.is_exporting():
            return self._at(values, known, query, self.nearest(known, query, count, real))
        if not query.requires_grad and torch.equal(known, query):
            return values
        count = min(count, known.shape[1] if real is None else int(real.sum(1).min()))
        index = self.nearest(known, query, count, real)
        parts = zip(query.split(_CHUNK, dim=1), index.split(_CHUNK, dim=1), strict=True)
        return torch.cat([self._at(values, known, *part) for part in parts], dim=1)

    def _at(self, values: Tensor, known: Tensor, query: Tensor, index: Tensor) -> Tensor:
        return (rows(values, index) * self.shares(known, query, index)[..., None]).sum(2)

    def shares(self, known: Tensor, query: Tensor, index: Tensor) -> Tensor:
        """How much each of the points that `nearest` has found counts at its query."""
        near, origins = rows(known, index), query.nan_to_num(0, 0, 0)[:, :, None]
        squares = (self.rolled_up(near) - self.rolled_up(origins)).square().sum(-1)
        # Clamps, since the exporter to ONNX takes the addition of a tiny number for no operation.
        reach = (1.0001 * squares[..., -1:]).clamp_min(_TINY)
        weights = (1 - squares / reach).square() / (squares / reach).clamp_min(1e-14)
        offsets = self.offsets(near, origins) / reach[..., None].sqrt()
        return _shares(offsets, weights / weights.sum(-1, keepdim=True))


def rows(tensor: Tensor, index: Tensor) -> Tensor:
    """(batch, Q, count, channels), from (batch, N, channels) and the result of `nearest`."""
    samples = torch.arange(tensor.shape[0], device=tensor.device)
    return tensor[samples[:, None, None], index]


def points_needed(dim: int) -> int:
    """The known points that take part at each query."""
    return _POINTS_PER_TERM * math.comb(dim + 2, 2)


def time_scale(points: Tensor) -> float:
    """For points (N, d) with time first: the length of a unit of time, such that a step in time
    is as long as one between neighbours in space."""
    points = points.double().nan_to_num(0, 0, 0)
    times, places = points[:, 0].unique(), points[:, 1:].unique(dim=0)
    if len(times) < 2 or len(places) < 2:
        return 1.0
    tree = scipy.spatial.KDTree(places)
    spacing = np.median(tree.query(places[:: len(places) // 1024 + 1], [2])[0])
    return float(spacing / times.diff().median())


def _shares(offsets: Tensor, weights: Tensor) -> Tensor:
    """Each point's share (..., points) in the fitted polynomial's value at offset zero.

    Gram-Schmidt makes the terms orthogonal under the weights, so that each can be fitted alone.
    Unlike a solver of linear systems, it can be exported.
    """
    axes = offsets.unbind(-1)
    terms = [*axes, *(a * b for a, b in combinations_with_replacement(axes, 2))]

    def product(a: Tensor, b: Tensor) -> Tensor:
        return (weights * a * b).sum(-1, keepdim=True)

    ridge = _RIDGE * (weights * offsets.square().sum(-1)).sum(-1, keepdim=True)
    # Of each orthogonal term: its values at the points, its value at zero, and its squared size.
    one = torch.ones_like(weights)
    done = [(one, one[..., :1], one[..., :1])]
    beyond_the_mean = torch.zeros_like(weights)
    for term in terms:
        at_zero = torch.zeros_like(ridge)
        for other, other_at_zero, size in done:
            overlap = product(term, other) / size
            term, at_zero = term - overlap * other, at_zero - overlap * other_at_zero
        size = (product(term, term) + ridge).clamp_min(_TINY)
        done.append((term, at_zero, size))
        beyond_the_mean = beyond_the_mean + weights * term * at_zero / size
    amplification = beyond_the_mean.abs().sum(-1, keepdim=True)
    return weights + beyond_the_mean / (amplification / _MAX_AMPLIFICATION).clamp_min(1)


def _cos(angles: Tensor) -> Tensor:
    """ONNX Runtime has only the sine in float64."""
    return (angles + math.pi / 2).sin()
