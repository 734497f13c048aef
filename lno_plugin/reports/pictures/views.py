"""The kinds of panel. Each holds columns of values, and draws any one of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection

from .raster import Array, Sheet, enclosed, rasterise

_LIGHT = np.array([0, 0.35, 0.94])  # from a little above the viewer
_AMBIENT = 0.45
_MAX_DOTS = 20_000


class Frame(NamedTuple):
    """A panel's axes.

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

    def mirrored(self) -> "Frame":
        (left, bottom), (right, top) = self.window
        return self._replace(window=np.array([[right, bottom], [left, top]]))

    def pixels(self, side: int) -> tuple[int, int]:
        """The rows and columns, where the largest panel has `side` of them."""
        return max(round(side * self.size[1]), 1), max(round(side * self.size[0]), 1)

    def in_pixels(self, points: Array, side: int) -> Array:
        low, high = self.window
        return (points - low) / (high - low) * self.pixels(side)[::-1] - 0.5


@dataclass
class View:
    """`values` has a row for each place that is shown."""

    frame: Frame
    values: Array

    def prepare(self, axes: Axes, colours: ScalarMappable) -> None:
        """Sets what stays the same for all columns."""
        axes.set(xlim=self.frame.window[:, 0], ylim=self.frame.window[:, 1])

    def draw(self, axes: Axes, column: int, colours: ScalarMappable) -> Artist:
        raise NotImplementedError


@dataclass
class Filled(View):
    """Each of the `pixels` blends its `sources`, which are rows of the values, by its `weights`."""

    shape: tuple[int, int]
    pixels: Array
    sources: Array
    weights: Array
    brightness: Array | None = None

    def image(self, column: int) -> Array:
        """Row 0 is the lowest. NaN where there is nothing."""
        image = np.full(self.shape, np.nan, self.values.dtype)
        blended = np.einsum("pc,pc->p", self.values[:, column][self.sources], self.weights)
        image.ravel()[self.pixels] = blended
        return image

    def prepare(self, axes: Axes, colours: ScalarMappable) -> None:
        super().prepare(axes, colours)
        axes.set_facecolor("0.88" if self.brightness is None else "white")

    def draw(self, axes: Axes, column: int, colours: ScalarMappable) -> Artist:
        rgba = colours.to_rgba(np.ma.masked_invalid(self.image(column)), bytes=True)
        if self.brightness is not None:
            rgba[..., :3] = rgba[..., :3] * self.brightness[..., None]
        extent: Any = tuple(self.frame.window.T.ravel())
        return axes.imshow(rgba, extent=extent, origin="lower", aspect="auto", interpolation="none")


def filled(frame: Frame, sheet: Sheet, side: int, outline: Array | None = None) -> Filled:
    """A sheet with the frame's two coordinates is flat. A third one points at the viewer, and the
    sheet is then shaded. Nothing is drawn beyond an `outline` of closed segments."""
    shape, is_flat = frame.pixels(side), sheet.points.shape[1] == 2
    points = frame.in_pixels(sheet.points[:, :2], side)
    height = np.zeros(len(points)) if is_flat else sheet.points[:, 2]
    pixels, triangles, weights = rasterise(points, sheet.triangles, height, shape)
    if outline is not None:
        inside = enclosed(frame.in_pixels(outline, side), shape)
        columns, rows = points.round().clip(0, np.subtract(shape[::-1], 1)).astype(int).T
        is_container = inside[rows, columns].mean() > 0.5  # or else a body in the flow
        kept = inside.ravel()[pixels] == is_container
        pixels, triangles, weights = pixels[kept], triangles[kept], weights[kept]

    brightness = None
    if not is_flat:
        brightness = np.ones(shape, np.float32)
        seen, which = _distinct(triangles, len(sheet.triangles))
        brightness.ravel()[pixels] = _lit(sheet.points[sheet.triangles[seen]])[which]
    if sheet.on_cells:
        sources, weights = triangles[:, None], np.ones((len(pixels), 1), np.float32)
    else:
        sources = sheet.triangles[triangles]
    used, sources = _distinct(sources, len(sheet.values))
    return Filled(frame, sheet.values[used], shape, pixels, sources, weights, brightness)


def _distinct(indices: Array, count: int) -> tuple[Array, Array]:
    """As `np.unique` with its inverse, but without sorting."""
    is_used = np.zeros(count, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[indices]


def _lit(corners: Array) -> Array:
    """Either side of a triangle may face the viewer."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals *= np.sign(normals[:, 2:]) / np.linalg.norm(normals, axis=1, keepdims=True)
    return _AMBIENT + (1 - _AMBIENT) * (normals @ _LIGHT).clip(0, 1)


@dataclass
class Graph(View):
    """The values against a position. A NaN breaks the line."""

    along: Array
    has_line: bool = True

    def prepare(self, axes: Axes, colours: ScalarMappable) -> None:
        low, high = colours.get_clim()
        margin = 0.05 * (high - low)
        axes.set(xlim=self.frame.window[:, 0], ylim=(low - margin, high + margin))
        axes.grid(color="0.9")

    def draw(self, axes: Axes, column: int, colours: ScalarMappable) -> Artist:
        style = "." if not self.has_line else ".-" if len(self.along) < 40 else "-"
        return axes.plot(self.along, self.values[:, column], style, color="C0")[0]

    def draw_behind(self, axes: Axes, column: int) -> Artist:
        marker = "_" if len(self.along) == 1 else ""
        return axes.plot(self.along, self.values[:, column], "k--", marker=marker, lw=0.8)[0]


@dataclass
class Outline(View):
    """A coloured line through points in a plane. A NaN breaks it."""

    points: Array

    def draw(self, axes: Axes, column: int, colours: ScalarMappable) -> Artist:
        segments: Any = np.stack([self.points[:-1], self.points[1:]], axis=1)
        middles = (self.values[:-1, column] + self.values[1:, column]) / 2
        line = LineCollection(segments, colors=colours.to_rgba(middles), lw=3, capstyle="round")
        return axes.add_collection(line, autolim=False)


@dataclass
class Dots(View):
    """For what is known only at its points, as the readings of sensors are."""

    points: Array

    def draw(self, axes: Axes, column: int, colours: ScalarMappable) -> Artist:
        shown = np.random.default_rng(0).permutation(len(self.points))[:_MAX_DOTS]
        x, y = self.points[shown].T
        rgba = colours.to_rgba(self.values[shown, column])
        return axes.scatter(x, y, np.clip(15_000 / len(shown), 1, 30), rgba, linewidths=0)
