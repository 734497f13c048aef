"""Evens out values on a wall."""

import scipy
import torch
from torch import Tensor

_NEIGHBOURS = 12
# Normals that differ by a unit are as far apart as points that are so many widths apart.
_TURN = 1.5


def smoothed(
    values: Tensor, points: Tensor, normals: Tensor, areas: Tensor, width: float
) -> Tensor:
    """Local means of the values (N, channels), with the same integral over the wall.

    Each point is shared out among the nodes of a lattice near it, and takes their means back. The
    lattice spans the normals too, which keeps the two sides of a thin part apart.
    """
    places = torch.cat([points / width, _TURN * normals], dim=1)
    nodes = places.round().unique(dim=0)
    neighbours = range(1, min(_NEIGHBOURS, len(nodes)) + 1)
    distances, near = map(torch.from_numpy, scipy.spatial.KDTree(nodes).query(places, neighbours))
    shares = (-distances.square()).softmax(1)[..., None]

    def at_nodes(amounts: Tensor) -> Tensor:
        parts = (shares * amounts[:, None]).flatten(0, 1)
        return parts.new_zeros(len(nodes), parts.shape[1]).index_add(0, near.flatten(), parts)

    means = at_nodes(areas[:, None] * values) / at_nodes(areas[:, None]).clamp_min(1e-300)
    return (shares * means[near]).sum(1)
