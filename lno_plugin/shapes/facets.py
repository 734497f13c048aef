"""Walls as facets (F, d, d): the two ends of segments in 2-D, the corners of triangles in 3-D."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

MAX_PIECES = 2**24
_MOST_PIECES_AT_ONCE = 64
_LEAST_SHARE = 1e-12
_SAME_POINT = 1e-9  # as a share of the wall's size
# A share of the thickness that no layer of a mesh's nodes lies at.
_SLICE_AT = 2**0.5 - 1


class Quadrature(NamedTuple):
    """Points (N, d) that stand for a wall, each with its share of the area and its normal."""

    points: Tensor
    weights: Tensor
    normals: Tensor


def centres(facets: Tensor) -> Tensor:
    """The mean of each one's corners; several times as fast as `mean` over so short an axis."""
    return reduce(torch.add, facets.unbind(1)) / facets.shape[1]


def area_vectors(facets: Tensor) -> Tensor:
    """Each facet's normal, as long as the facet is large."""
    edges = facets[:, 1:] - facets[:, :1]
    if facets.shape[1] == 2:
        return torch.stack([edges[:, 0, 1], -edges[:, 0, 0]], dim=-1)
    return torch.linalg.cross(edges[:, 0], edges[:, 1]) / 2


def in_plane(facets: Tensor, axes: list[int]) -> Tensor:
    """With only these coordinates. A slab that stands for a 2-D case is sliced."""
    if facets.shape[1] == len(axes) and facets.shape[2] >= len(axes):
        return facets[..., axes] if facets.shape[2] > len(axes) else facets
    if facets.shape[1:] != (3, 3) or len(axes) != 2:
        raise ValueError(f"expected walls of a domain in {len(axes)}-D, got {(*facets.shape,)}")
    [across] = {0, 1, 2} - set(axes)
    depth = facets[..., across]
    depth = depth - torch.lerp(depth.min(), depth.max(), _SLICE_AT)
    next_corner, next_depth = facets.roll(1, dims=1), depth.roll(1, dims=1)
    is_cut = (depth > 0) != (next_depth > 0)  # of each edge; a triangle has two such, or none
    shares = depth[is_cut] / (depth[is_cut] - next_depth[is_cut])
    cuts = torch.lerp(facets[is_cut], next_corner[is_cut], shares[:, None])
    segments = cuts[:, axes].view(-1, 2, 2)
    facing = area_vectors(facets[is_cut.any(1)])[:, axes]
    faces_alike = (area_vectors(segments) * facing).sum(1) > 0
    return segments.where(faces_alike[:, None, None], segments.flip(1))


def wound_outwards(facets: Tensor) -> Tensor:
    """Either winding of a surface that goes round something; a sheet keeps its own."""
    way = facing(centres(facets), area_vectors(facets))
    outwardness, is_closed = way[0], way[1:].norm() < 1e-4
    return facets.flip(1) if outwardness < (0 if is_closed else -0.2) else facets


def facing(points: Tensor, vectors: Tensor) -> Tensor:
    """Which way a surface with these area vectors faces: how much outwards, which is 1 for a sphere
    and near 0 for a sheet, and then its mean normal, which is 0 if it is closed."""
    areas = vectors.norm(dim=1)
    offsets = points - areas @ points / areas.sum()
    outwardness = (offsets * vectors).sum() / (areas @ offsets.norm(dim=1))
    return torch.cat([outwardness[None], vectors.sum(0) / areas.sum()])


def check_winding(facets: Tensor) -> None:
    """Refuses segments that do not run head to tail, whose normals would be on either side."""
    if facets.shape[1] == 2 and len(facets[:, 0].unique(dim=0)) < len(facets):
        raise ValueError("wall: expected segments that all run the same way round, for a force")


def longest_edges(facets: Tensor) -> Tensor:
    return (facets - facets.roll(1, dims=1)).detach().norm(dim=-1).amax(1)


def joined(facets: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct points, and each facet's corners among them."""
    corners = facets.flatten(0, 1)
    offsets = (corners - corners.amin(0)).detach()
    # Slicing a slab gives each point twice, with other last digits.
    cells = (offsets / (_SAME_POINT * offsets.max())).round().long().numpy()
    rows = np.ascontiguousarray(cells).view(f"V{8 * cells.shape[1]}").ravel()
    _, first, numbers = np.unique(rows, return_index=True, return_inverse=True)
    return corners[first], torch.from_numpy(numbers).view(facets.shape[:2])


def onto_corners(vectors: Tensor, corners: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Facets' areas and area vectors, shared out among their `corners`, which number the points."""
    shares = vectors.repeat_interleave(corners.shape[1], dim=0) / corners.shape[1]
    parts = torch.cat([shares.norm(dim=1, keepdim=True), shares], dim=1)
    sums = parts.new_zeros(count, parts.shape[1]).index_add(0, corners.flatten(), parts)
    return sums[:, 0], sums[:, 1:]


def subdivided(facets: Tensor, longest: float, seen: Callable[[Tensor], Tensor]) -> Tensor:
    """The same wall, with no edge longer than that where `seen` puts its ends."""
    done, corners = [], facets.shape[1]
    if area_vectors(seen(facets)).norm(dim=1).sum() > MAX_PIECES / 8 * longest ** (corners - 1):
        raise ValueError("expected walls of about the size of those in training; check their unit")
    while len(facets):
        placed = seen(facets.detach())
        lengths, first = (placed - placed.roll(-1, dims=1)).norm(dim=-1).max(dim=1)
        is_long = lengths > longest
        done.append(facets[~is_long])
        facets, first = facets[is_long], first[is_long]
        if sum(map(len, done)) + 2 * len(facets) > MAX_PIECES:
            raise ValueError(f"expected walls of at most {MAX_PIECES:,} facets, once cut to size")
        # Each is split in two: the middle of its longest edge takes the place of either end.
        rows, second = torch.arange(len(facets)), (first + 1) % corners
        middle = (facets[rows, first] + facets[rows, second]) / 2
        facets = torch.cat([facets.index_put((rows, end), middle) for end in (first, second)])
    return torch.cat(done)


def cut_from_the_ends(segments: Tensor, length: float, seen: Callable[[Tensor], Tensor]) -> Tensor:
    """Into pieces of this length, and a rest in the middle. So as a segment grows, a new piece
    starts from nothing, where halving would change them all at once."""
    segments = subdivided(segments, _MOST_PIECES_AT_ONCE * length, seen)
    steps = length / area_vectors(seen(segments)).norm(dim=1)
    counts = (0.5 / steps.detach() - _SAME_POINT).ceil().long().clamp_min(1)
    owner = torch.arange(len(segments)).repeat_interleave(counts)
    numbers = torch.arange(len(owner)) - (counts.cumsum(0) - counts)[owner]
    shares = (torch.stack([numbers, numbers + 1], dim=1) * steps[owner, None]).clamp_max(0.5)
    starts, ends = segments[owner].split(1, dim=1)
    return torch.cat([starts.lerp(ends, own[..., None]) for own in (shares, 1 - shares.flip(1))])


def quadrature(
    facets: Tensor, normals: Tensor, size: float, seen: Callable[[Tensor], Tensor], shared: bool
) -> Quadrature:
    """One point for the facets in each box of this size, where `seen` puts them.

    It is their centroid, so it belongs to the shape and not to how that was cut into facets. If
    each facet is `shared` out among the boxes round it, nothing jumps when the wall moves.
    """
    placed = seen(facets)
    areas, places = area_vectors(placed).norm(dim=1, keepdim=True), centres(placed) / size
    boxes, beyond = places.detach().floor().long()[:, None], (places % 1)[:, None]
    if shared:
        corners = torch.cartesian_prod(*[torch.arange(2)] * facets.shape[2])
        boxes = boxes + corners
        areas = areas * beyond.where(corners == 1, 1 - beyond).prod(-1).clamp_min(_LEAST_SHARE)
    boxes = boxes.flatten(0, 1) - boxes.amin((0, 1))
    numbers = boxes @ torch.tensor([1, *(boxes.amax(0)[:-1] + 1).cumprod(0)])
    occupied, owner = numbers.unique(return_inverse=True)

    def total(values: Tensor) -> Tensor:
        parts = (values[:, None] * areas[..., None]).flatten(0, 1)
        return values.new_zeros(len(occupied), values.shape[1]).index_add(0, owner, parts)

    weights = total(facets.new_ones(len(facets), 1))
    return Quadrature(total(centres(facets)) / weights, weights[:, 0], total(normals) / weights)
