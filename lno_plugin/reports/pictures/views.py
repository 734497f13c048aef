"""The kinds of panel. Each holds columns of values, and draws any one of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from scipy.ndimage import binary_erosion

from .frames import Frame, box_of, shown_axes
from .raster import Array, Sheet, enclosed, rasterise

_LIGHT = np.array([0, 0.35, 0.94])  # from a little above the viewer
_AMBIENT = 0.45
_MAX_DOTS = 20_000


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
        if len(self.pixels):
            corners = self.values[:, column][self.sources]
            image.ravel()[self.pixels] = np.einsum("pc,pc->p", corners, self.weights)
        return image

    def prepare(self, axes: Axes, colours: ScalarMappable) -> None:
        super().prepare(axes, colours)
        axes.set_facecolor("0.65" if self.brightness is None else "white")

    def draw(self, axes: Axes, column: int, colours: ScalarMappable) -> Artist:
        rgba = colours.to_rgba(np.ma.masked_invalid(self.image(column)), bytes=True)
        if self.brightness is not None:
            rgba[..., :3] = rgba[..., :3] * self.brightness[..., None]
        extent: Any = tuple(self.frame.window.T.ravel())
        return axes.imshow(rgba, extent=extent, origin="lower", aspect="auto", interpolation="none")


def filled(frame: Frame, sheet: Sheet, side: int, outline: Array | None = None) -> Filled:
    """A sheet with the frame's two coordinates is flat. A third one points at the viewer, and the
    sheet is then shaded. An `outline` of closed segments bounds it."""
    shape, is_flat = frame.pixels(side), sheet.points.shape[1] == 2
    points = frame.in_pixels(sheet.points[:, :2], side)
    height = np.zeros(len(points)) if is_flat else sheet.points[:, 2]
    pixels, triangles, weights = rasterise(points, sheet.triangles, height, shape)
    if outline is not None:
        kept = _side_with_points(enclosed(frame.in_pixels(outline, side), shape), points).ravel()[
            pixels
        ]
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


def _side_with_points(inside: Array, points: Array) -> Array:
    """The pixels inside a container, or outside a body; all, if the points do not tell which."""
    columns, rows = points.round().astype(int).T
    seen = (rows >= 0) & (rows < inside.shape[0]) & (columns >= 0) & (columns < inside.shape[1])
    sides = [
        side
        for side in (inside, ~inside)
        if binary_erosion(side, iterations=2)[rows[seen], columns[seen]].any()
    ]
    return sides[0] if len(sides) == 1 else np.ones_like(inside)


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


def dots(points: Array, values: Array, names: Sequence[str], domain: Array) -> View:
    """Single points, in a frame that also holds the points of the `domain`."""
    everywhere = np.concatenate([points, domain])
    axes = shown_axes(everywhere)[:2]
    if len(axes) == 1:
        frame = Frame.of_graph(names[axes[0]], everywhere[:, axes[0]])
        return Graph(frame, values, points[:, axes[0]], has_line=False)
    box, shown_names = box_of(everywhere[:, axes]), [names[axis] for axis in axes]
    return Dots(Frame.of_box(box, shown_names, [0, 1]), values, points[:, axes])
