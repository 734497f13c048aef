"""A panel's axes, and the boxes that they span. A box is its lowest and its highest corner."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .raster import Array

TIME = "t"
FLAT = 1e-6  # a coordinate that varies this much less than another is constant
_MAX_ASPECT = 25  # a domain that is longer than this for its width is stretched
_GRAPH_SIZE = (1.0, 0.7)


class Frame(NamedTuple):
    """What a panel spans.

    Attributes:
        labels: Of the horizontal and the vertical axis.
        window: The corners at the lower left and the upper right.
        size: The width and the height, as shares of the largest panel's side.
        caption: What the panel shows of the domain.
    """

    labels: tuple[str, str]
    window: Array
    size: tuple[float, float]
    caption: str = ""

    @classmethod
    def of_box(cls, box: Array, names: Sequence[str], plane: list[int], caption: str = "") -> Self:
        """All planes of one box have the same scale."""
        extents = np.ptp(box, axis=0) * stretching(box, names)
        width, height = extents[plane] / extents.max()
        return cls((names[plane[0]], names[plane[1]]), box[:, plane], (width, height), caption)

    @classmethod
    def of_graph(cls, name: str, along: Array) -> Self:
        """The values will set its vertical range."""
        low, high = np.nanmin(along), np.nanmax(along)
        margin = 0.02 * (high - low) or 1
        return cls((name, ""), np.array([[low - margin, 0], [high + margin, 1]]), _GRAPH_SIZE)

    def mirrored(self) -> Self:
        (left, bottom), (right, top) = self.window
        return self._replace(window=np.array([[right, bottom], [left, top]]))

    def pixels(self, side: int) -> tuple[int, int]:
        """The rows and columns, where the largest panel has `side` of them."""
        return max(round(side * self.size[1]), 1), max(round(side * self.size[0]), 1)

    def in_pixels(self, points: Array, side: int) -> Array:
        low, high = self.window
        return (points - low) / (high - low) * self.pixels(side)[::-1] - 0.5


def stretching(box: Array, names: Sequence[str]) -> Array:
    """A factor for each axis: 1, unless it is time or would be too thin to see."""
    extents = np.ptp(box, axis=0).clip(1e-300)
    is_time = np.array([name == TIME for name in names])
    longest = extents.max() if is_time.all() else extents[~is_time].max()
    is_thin = extents < longest / _MAX_ASPECT
    return np.select([is_time, is_thin], [longest, longest / 4], extents) / extents


def box_of(points: Array) -> Array:
    return np.array([[axis.min(), axis.max()] for axis in points.T]).T


def padded(box: Array) -> Array:
    return box + np.array([[-0.04], [0.04]]) * np.ptp(box, axis=0).max()


def varying_axes(box: Array) -> list[int]:
    extents = box[1] - box[0]
    return np.flatnonzero(extents > FLAT * extents.max()).tolist() or [0]


def shown_axes(points: Array) -> list[int]:
    """Those that vary. Of three, one with just two layers is the thickness of a 2-D case."""
    box = box_of(points)
    axes = varying_axes(box)
    layered = [axis for axis in axes if np.isin(points[:, axis], box[:, axis]).all()]
    if len(axes) == 3 and len(layered) == 1:
        axes.remove(layered[0])
    return axes
