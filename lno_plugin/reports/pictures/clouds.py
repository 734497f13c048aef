"""Triangles and slices for points that came without cells."""

import math

import numpy as np
from scipy.spatial import Delaunay, KDTree

from .raster import Array, Sheet

# A triangle spans a hole if its circumcircle is so many times as wide as is usual at its corners.
# The hole goes on into its corners, through the triangles that pass the second figure.
_HOLE, _CORNER = 2.5, 1.3
# A neighbourhood has no extent along a direction in which it is this much thinner than it is long.
_THIN = 0.3
_NEIGHBOURS = 20
# More points than these are finer than the pixels, and are thinned.
_MAX_POINTS = 40_000
_PROBES = 160  # along each side of a slice


def dimension(points: Array) -> int:
    """1 if the points lie along curves, 2 on surfaces, 3 if they fill a volume."""
    if math.prod(len(np.unique(axis)) for axis in points.T) <= len(points):  # a whole lattice
        return int(points.shape[1])
    many, few = (np.unique(points[at_most(n, len(points))], axis=0) for n in (2000, 300))
    if len(few) <= 3:
        return 1
    extents = np.ptp(many, axis=0).clip(1e-300)  # scaled by these, a thin wing's sides move apart
    from_afar = min(_local_dimension(few / extents), 2)  # close up, long cells look like lines
    return max(_local_dimension(many / extents), from_afar)


def _local_dimension(points: Array) -> int:
    count = np.clip(len(points) // 12, 4, _NEIGHBOURS)
    near = points[KDTree(points).query(points[:: len(points) // 200 + 1], count)[1]]
    widths = np.linalg.svd(near - near.mean(1, keepdims=True), compute_uv=False)
    return int((np.median(widths / widths[:, :1], axis=0) > _THIN).sum())


def grid_triangles(rows: int, columns: int) -> Array:
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def plane_triangles(points: Array, window: Array) -> Array:
    """Delaunay's, without those that span a hole or a bay. Detail is kept within the `window`."""
    centred = points - window.mean(0)
    kept = _thinned(np.tanh(centred / np.ptp(window, axis=0)), boxes=250)
    if len(kept) < 4:
        return np.empty((0, 3), int)
    points = centred[kept]
    delaunay = Delaunay(points, qhull_options="QJ")
    triangles = delaunay.simplices
    radii = _circumradii(points[triangles])

    # Neighbours tell the spacing of random points, and the smallest triangle that of long cells.
    smallest = np.full(len(points), np.inf)
    np.minimum.at(smallest, triangles, radii[:, None])
    reach = KDTree(points).query(points, [min(9, len(points))])[0][:, 0]
    sizes = radii / np.median(np.maximum(smallest, reach / 2)[triangles], axis=1)

    is_void = np.append(sizes > _HOLE, False)  # the last stands for the neighbour beyond the hull
    suspects = np.flatnonzero((sizes > _CORNER) & ~is_void[:-1])
    while (is_reached := is_void[delaunay.neighbors[suspects]].any(1)).any():
        is_void[suspects[is_reached]] = True
        suspects = suspects[~is_reached]
    return kept[triangles[~is_void[:-1]]]


def surface_triangles(points: Array) -> Array:
    """Round each point, Delaunay's triangles in its tangent plane. Some may overlap."""
    kept = _thinned(points / np.ptp(points, axis=0).max(), boxes=90)
    points = points[kept]
    reach, near = KDTree(points).query(points, range(2, min(_NEIGHBOURS, len(points)) + 1))
    offsets = (points[near] - points[:, None]) / reach[:, -1:, None]
    tangents = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][..., 1:]
    x, y = (offsets @ tangents).astype(np.float32).transpose(2, 0, 1)

    fans = []
    for edge in range(near.shape[1]):
        # How far to the left of the edge the circle through each third point has its centre.
        ex, ey = x[:, edge, None], y[:, edge, None]
        side = ex * y - ey * x
        is_left, is_right = side > 1e-4, side < -1e-4
        centre = (x * (x - ex) + y * (y - ey)) / np.where(is_left | is_right, side, 1)
        left, right = np.where(is_left, centre, np.inf), np.where(is_right, centre, -np.inf)
        own = np.flatnonzero(is_left.any(1) & (right.max(1) <= left.min(1) + 1e-3))
        fans.append(np.stack([own, near[own, edge], near[own, left[own].argmin(1)]], axis=1))
    triangles = np.concatenate(fans)
    triangles = triangles[_circumradii(points[triangles]) < reach[triangles[:, 0], -1]]
    return kept[np.unique(np.sort(triangles), axis=0)]


def slice_through(tree: KDTree, values: Array, normal: int, level: float, window: Array) -> Sheet:
    """The points next to a plane, moved onto it, with the values of a linear fit round each."""
    points, across = tree.data, [axis for axis in range(3) if axis != normal]
    lines = [np.linspace(window[0, axis], window[1, axis], _PROBES) for axis in across]
    probes = np.insert(np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2), normal, level, axis=1)
    nearest = points[np.unique(tree.query(probes)[1])]
    count = min(_NEIGHBOURS, len(points))
    spacing = tree.query(nearest, [min(7, count)])[0][:, 0]
    moved = nearest[abs(nearest[:, normal] - level) <= spacing]
    moved[:, normal] = level

    reach, near = tree.query(moved, count)
    offsets = (points[near] - moved[:, None]) / reach[:, -1:, None].clip(1e-300)
    terms = np.insert(offsets, 0, 1, axis=-1)
    closeness = 1 / (np.square(offsets).sum(-1) + 1e-4)
    weighted = terms.transpose(0, 2, 1) * closeness[:, None]
    weights = np.linalg.pinv(weighted @ terms, 1e-9, hermitian=True)[:, :1] @ weighted
    fitted = (weights @ values[near])[:, 0]
    return Sheet(moved, plane_triangles(moved[:, across], window[:, across]), fitted)


def _circumradii(corners: Array) -> Array:
    a, b, c = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1).T
    heron = (a + b + c) * (b + c - a) * (a + c - b) * (a + b - c)
    return a * b * c / np.sqrt(heron.clip(1e-300))


def at_most(limit: int, count: int) -> Array:
    """Indices at random but in order, since every n-th point of a grid may lie on one line."""
    return np.sort(np.random.default_rng(0).choice(count, min(limit, count), replace=False))


def _thinned(points: Array, boxes: int) -> Array:
    """The indices of the distinct points; of many, one in each of `boxes` for a unit of length."""
    if len(points) <= _MAX_POINTS:
        return np.unique(points, axis=0, return_index=True)[1]
    box = ((points - points.min(0)) * boxes).astype(int)
    return np.unique(np.ravel_multi_index(box.T, box.max(0) + 1), return_index=True)[1]
