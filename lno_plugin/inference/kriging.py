"""Spreads what a network misses at the sensors to the queries round them."""

import math

import torch
from torch import Tensor

from ..shapes.stencils import Mesh, Ruler

NEIGHBOURS = 13
# Where readings are noisier than in validation, the nugget is raised by one of these factors,
# if that foretells each residual from its neighbours better by the margin.
_NOISIER, _MARGIN, _CHECKED_SENSORS = (1, 10, 100, 10_000), 1.1, 256
_CHUNK = 2**13


class Neighbours:
    """The sensors round each query (1, Q, d); with `skipped=1`, without the nearest."""

    def __init__(self, sensors: Mesh, query: Tensor, skipped: int = 0) -> None:
        self.index = sensors.nearest(query, NEIGHBOURS + skipped)[1][:, skipped:]
        straight = sensors.ruler.straight
        offsets = (straight(sensors.points[0])[self.index] - straight(query[0])[:, None]).float()
        self.to_query = offsets.norm(dim=-1)
        self.between = torch.cdist(offsets, offsets, compute_mode="donot_use_mm_for_euclid_dist")
        # The farthest counts for nothing, so that the answer stays continuous when it changes.
        is_full = self.index.shape[1] == NEIGHBOURS
        self.say = 1 - (self.to_query / (self.to_query[:, -1:] if is_full else math.inf)).square()

    def krige(self, residuals: Tensor, length: float, nugget: float) -> Tensor:
        """A Gaussian process of this `length`, with noise of variance `nugget`, at the queries."""
        say = self.say
        covariance = say[:, :, None] * _matern(self.between / length) * say[:, None]
        covariance = covariance + nugget * torch.eye(say.shape[1])
        shares = say * torch.linalg.solve(covariance, say * _matern(self.to_query / length))
        return (residuals[:, self.index] * shares[..., None]).sum(2)


def correction(
    residuals: Tensor, pos: Tensor, query: Tensor, ruler: Ruler, length: float, nugget: float
) -> Tensor:
    """From `residuals` (samples, N, channels) at the sensors that the samples share."""
    sensors = Mesh(pos, ruler)
    factors = _nugget_factors(residuals.detach(), sensors, length, nugget)[:, None, None]

    def at(part: Tensor) -> Tensor:
        near = Neighbours(sensors, part)
        each = [
            (factors == f) * near.krige(residuals, length, f * nugget) for f in factors.unique()
        ]
        return torch.stack(each).sum(0)

    return torch.cat([at(part) for part in query.split(_CHUNK, dim=1)], dim=1)


def _nugget_factors(residuals: Tensor, sensors: Mesh, length: float, nugget: float) -> Tensor:
    count, factors = residuals.shape[1], torch.tensor(_NOISIER)
    if count <= NEIGHBOURS:
        return factors[0].expand(len(residuals))
    checked = slice(None, None, math.ceil(count / _CHECKED_SENSORS))
    others = Neighbours(sensors, sensors.points[:, checked].detach(), skipped=1)
    foretold = torch.stack([others.krige(residuals, length, f * nugget) for f in _NOISIER])
    misses = (foretold - residuals[:, checked]).abs().sum(2)
    ratios = (misses / misses[0]).nan_to_num(1).mean(-1)
    ratios[1:] *= _MARGIN
    return factors[ratios.argmin(0)]


def _matern(distances: Tensor) -> Tensor:
    return (1 + distances) * (-distances).exp()
