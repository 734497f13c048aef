"""Evenly spread points: in a box, in a ball, and over a given cloud."""

import torch
from torch import Tensor

_LLOYD_STEPS = 20


def in_box(count: int, dim: int) -> Tensor:
    """In [-1, 1]ᵈ, for any count: a generalised golden-ratio lattice."""
    ratio = 2.0
    for _ in range(32):
        ratio = (1 + ratio) ** (1 / dim)
    steps = torch.tensor([1 / count] + [ratio**-axis for axis in range(1, dim)])
    return ((torch.arange(count)[:, None] + 0.5) * steps) % 1 * 2 - 1


def in_half_ball(count: int, dim: int) -> Tensor:
    """Wave vectors of up to unit length. Half of them is enough: -ω gives the same wave as ω."""
    lattice = in_box(count, dim + 1)
    lengths = ((lattice[:, :1] + 1) / 2) ** (1 / dim)
    if dim == 2:  # a sunflower's spiral
        angles = torch.arange(count) * torch.pi * (5**0.5 - 1) / 2
        return lengths * torch.stack([angles.cos(), angles.sin()], dim=-1)
    directions = lattice[:, 1:].erfinv()
    return lengths * directions / directions.norm(dim=-1, keepdim=True)


def over_cloud(count: int, cloud: Tensor) -> Tensor:
    """The centres of `count` clusters: k-means, started from points that are far apart."""
    centres, distances = cloud[:1], (cloud - cloud[0]).norm(dim=-1)
    for _ in range(count - 1):
        centres = torch.cat([centres, cloud[distances.argmax()][None]])
        distances = torch.minimum(distances, (cloud - centres[-1]).norm(dim=-1))
    for _ in range(_LLOYD_STEPS):
        nearest = torch.cdist(cloud, centres).argmin(1)[:, None].expand_as(cloud)
        centres = centres.scatter_reduce(0, nearest, cloud, "mean", include_self=False)
    return centres
