"""Where the action is: the part of a domain that a picture shows, and where slices cross."""

from typing import NamedTuple

import numpy as np

from .clouds import at_most
from .frames import box_of
from .raster import Array

# The share of the action that may lie beyond each side of its box, and the margin round that box.
_LEFT_OUT, _MARGIN = 0.1, 0.4
_MAX_POINTS = 100_000  # that are looked at
_LEAST_POINTS = 400  # in a window


class Focus(NamedTuple):
    """`window` has the lowest and the highest corner; slices cross at `centre`."""

    window: Array
    centre: Array
    is_detail: bool


def find_focus(points: Array, fields: Array, domain: Array, wall: Array | None) -> Focus:
    """The whole `domain`, unless the action fits into half of its length.

    Action is a field's departure from its median. Each point counts alike, so that a mesh's
    refinement draws the eye too. If the `wall` is a small body, the action is that and what lies
    near it.
    """
    some = at_most(_MAX_POINTS, len(points))
    points, fields = points[some], np.nan_to_num(fields[some]).astype(float)
    departures = abs(fields - np.median(fields, axis=0))
    action = (departures / departures.sum(0).clip(1e-300)).sum(1) + 1e-12
    low, high = np.transpose([_quantiles(axis, action) for axis in points.T])
    centre = (low + high) / 2

    length = np.ptp(domain, axis=0).max()
    if wall is not None and (size := np.ptp(wall, axis=0).max()) < length / 2:
        front, back = box_of(wall)
        low, high = low.clip(front - size, front), high.clip(back, back + size)
        centre = (front + back) / 2
    least = np.sort(abs(points - centre).max(1))[:_LEAST_POINTS][-1]
    margin = max(_MARGIN * (high - low).max(), least - (high - low).max() / 2)
    window = np.clip([low - margin, high + margin], *domain)
    is_detail = bool(np.ptp(window, axis=0).max() < length / 2)
    # On each axis, the nearest level that has a point: a slice of a grid then needs no blending.
    centre = np.take_along_axis(points, abs(points - centre).argmin(0)[None], axis=0)[0]
    return Focus(window if is_detail else domain, centre, is_detail)


def _quantiles(positions: Array, weights: Array) -> Array:
    order = positions.argsort()
    shares = weights[order].cumsum() / weights.sum()
    return np.interp([_LEFT_OUT, 1 - _LEFT_OUT], shares, positions[order])
