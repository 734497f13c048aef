"""The order of points along the curves that they lie on."""

import numpy as np
from scipy.ndimage import maximum_filter

from .clouds import at_most
from .raster import Array

_MAX_POINTS = 1000
# A step aside costs as much as so many steps ahead: few for rough curves, many for sharp edges.
_ASIDE = (1, 5, 25)
# A step is a gap between two curves if it is so many times as long as any of the steps near it.
_GAP, _NEAR = 5, 10


def paths(points: Array) -> list[Array]:
    """The indices along each curve. A loop ends where it began."""
    kept = at_most(_MAX_POINTS, len(points))
    kept = kept[np.sort(np.unique(points[kept], axis=0, return_index=True)[1])]
    # An open line is best begun at its outer end, and a loop away from a sharp edge.
    outwards = np.linalg.norm(points[kept] - points[kept].mean(0), axis=1).argsort()
    starts = outwards[[-1, len(kept) // 2]]
    walks = [kept[_walk(points[kept], start, cost)] for start in starts for cost in _ASIDE]
    # Files often have the points in order already.
    order = min(kept, *walks, key=lambda way: _steps(points[way]).sum())
    steps = _steps(points[order])
    others = np.arange(-_NEAR, _NEAR + 1) != 0
    is_gap = steps > _GAP * maximum_filter(steps, footprint=others, mode="wrap")
    pieces = np.split(order, np.flatnonzero(is_gap[:-1]) + 1)
    return [np.append(piece, piece[0]) if _is_loop(points[piece]) else piece for piece in pieces]


def _walk(points: Array, start: int, cost_aside: float) -> Array:
    """Through all points. Going straight keeps the two sides of a sharp edge apart."""
    order = [start]
    left = np.delete(np.arange(len(points)), order)
    heading = np.zeros(points.shape[1])
    while len(left):
        offsets = points[left] - points[order[-1]]
        ahead = offsets @ heading
        aside = np.linalg.norm(offsets - np.outer(ahead, heading), axis=1)
        best = (abs(ahead) + cost_aside * aside).argmin()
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
