"""Triangles, slices and paths for points that came without cells."""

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
_MAX_ON_A_PATH = 2000
_PROBES = 160
# On a path, a step aside costs so many steps ahead; and a step so many times as long as those
# beside it is a gap.
_ASIDE, _GAP = 10, 5


def dimension(points: Array) -> int:
    """1 if the points lie along curves, 2 on surfaces, 3 if they fill a volume."""
    some = np.unique(points[_at_most(2000, len(points))], axis=0)
    if len(some) <= 3 or points.shape[1] == 1:
        return 1
    some = (some - some.min(0)) / np.ptp(some, axis=0).clip(1e-300)
    count = np.clip(len(some) // 10, 4, _NEIGHBOURS)
    near = some[KDTree(some).query(some[:: len(some) // 200 + 1], count)[1]]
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


def paths(points: Array) -> list[Array]:
    """The indices along each of the curves that the points lie on. A loop ends where it began."""
    kept = np.sort(np.unique(points, axis=0, return_index=True)[1])
    kept = kept[_at_most(_MAX_ON_A_PATH, len(kept))]
    order = min(kept, kept[_walk(points[kept])], key=lambda way: _steps(points[way]).sum())
    steps = _steps(points[order])
    beside = np.maximum(np.roll(steps, 1), np.roll(steps, -1))
    pieces = np.split(order, np.flatnonzero(steps[:-1] > _GAP * beside[:-1]) + 1)
    return [np.append(p, p[0]) if _is_loop(points[p]) else p for p in pieces]


def _walk(points: Array) -> Array:
    """From the outermost point on. Going straight keeps the two sides of a sharp edge apart."""
    order = [int(np.linalg.norm(points - points.mean(0), axis=1).argmax())]
    left = np.delete(np.arange(len(points)), order)
    heading = np.zeros(points.shape[1])
    while len(left):
        offsets = points[left] - points[order[-1]]
        ahead = offsets @ heading
        aside = np.linalg.norm(offsets - np.outer(ahead, heading), axis=1)
        best = (abs(ahead) + _ASIDE * aside).argmin()
        heading = offsets[best] / np.linalg.norm(offsets[best])
        order.append(left[best])
        left = np.delete(left, best)
    return np.array(order)


def _steps(points: Array) -> Array:
    """From each point to the next, and from the last back to the first."""
    return np.linalg.norm(np.roll(points, -1, axis=0) - points, axis=1)


def _is_loop(points: Array) -> bool:
    steps = _steps(points)
    return len(steps) > 4 and bool(steps[-1] <= 2 * steps[:-1].max())


def _circumradii(corners: Array) -> Array:
    a, b, c = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1).T
    heron = (a + b + c) * (b + c - a) * (a + c - b) * (a + b - c)
    return a * b * c / np.sqrt(heron.clip(1e-300))


def _at_most(limit: int, count: int) -> Array:
    """Indices at random but in order, since every n-th point of a grid may lie on one line."""
    return np.sort(np.random.default_rng(0).choice(count, min(limit, count), replace=False))


def _thinned(points: Array, boxes: int) -> Array:
    """The indices of the distinct points; of many, one in each of `boxes` for a unit of length."""
    if len(points) <= _MAX_POINTS:
        return np.unique(points, axis=0, return_index=True)[1]
    box = ((points - points.min(0)) * boxes).astype(int)
    return np.unique(np.ravel_multi_index(box.T, box.max(0) + 1), return_index=True)[1]
