"""The views that suit a sample's points: graphs, a plane, a surface from three sides, or slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from . import clouds
from .cells import Cells
from .focus import Focus, find_focus
from .raster import Array, Sheet
from .views import Dots, Filled, Frame, Graph, Outline, View, filled

TIME = "t"
_FLAT = 1e-6  # a coordinate that varies this much less than another is constant
_MAX_ASPECT = 25  # a domain that is longer than this for its width is stretched
_GRAPH_SIZE = (1.0, 0.7)
# The horizontal and the vertical axis, the one that the viewer looks along, and from which end.
_SIDES = (([0, 2], 1, -1), ([0, 1], 2, 1), ([1, 2], 0, -1))
_EDGE_ON = 0.02


@dataclass(frozen=True)
class Scene:
    """Points (N, d) with columns of values (N, K), and what is known of the space between them.

    Attributes:
        names: Of the coordinates.
        side: The pixels along the largest panel's side.
        real: False for the points that are masked.
        grid: The sides of the grid that the points form, if any.
        cells: Those of their mesh file, with the same values.
        wall: Segments or triangles, (F, corners, d).
    """

    points: Array
    values: Array
    names: Sequence[str]
    side: int
    real: Array
    grid: tuple[int, ...] = ()
    cells: Cells | None = None
    wall: Array | None = None

    def views(self, leading: Sequence[int] = (), window: Array | None = None) -> list[View]:
        """Zoomed to the action in the `leading` columns, if any, or else to a `window`."""
        points = self.points[self.real]
        axes = shown_axes(points)
        if len(axes) > 3:
            return [dots(points, self.values[self.real], self.names, points)]
        triangles = self._known_triangles()
        if self.cells:
            # A mesh that is one cell thick has a dimension more than its points show.
            is_slab = len(shown_axes(self.cells.box, keep_layers=True)) > len(axes)
            dimension = self.cells.dimension - is_slab
        else:
            dimension = clouds.dimension(points[:, axes]) if triangles is None else 2

        if min(dimension, len(axes)) == 1:
            return self._curves(axes)
        if dimension < len(axes):
            return [*self._sides(axes, triangles)]
        focus = self._focus(axes, leading, window)
        return (
            [self._plane(axes, triangles, focus)] if dimension == 2 else self._slices(axes, focus)
        )

    def _known_triangles(self) -> Array | None:
        """A grid's, or the wall's if the points are its corners."""
        sides = [count for count in self.grid if count > 1]
        if len(sides) == 2:
            triangles = clouds.grid_triangles(*sides)
            return triangles[self.real[triangles].all(1)]
        if self.cells or self.wall is None or self.wall.shape[1] != 3 or not self.real.all():
            return None
        if len(self.points) > 3 * len(self.wall):
            return None
        distances, triangles = KDTree(self.points).query(self.wall)
        are_corners = distances.max() <= _FLAT * np.ptp(self.points, axis=0).max()
        return triangles if are_corners and len(np.unique(triangles)) == len(self.points) else None

    def _focus(self, axes: list[int], leading: Sequence[int], window: Array | None) -> Focus:
        points = self.points[self.real][:, axes]
        domain = (self.cells.box[:, axes] if self.cells else _box(points)).astype(float)
        wall = None if self.wall is None else self.wall[..., axes].reshape(-1, len(axes))
        focus = find_focus(points, self.values[:, [*leading]][self.real], domain, wall)
        return focus if window is None else Focus(window[:, axes], focus.centre, False)

    def _curves(self, axes: list[int]) -> list[View]:
        points, values = self.points[self.real][:, axes], self.values[self.real]
        names = [self.names[axis] for axis in axes]
        if len(axes) == 1:
            order = points[:, 0].argsort()
            return [_graph(names[0], points[order, 0], values[order])]

        paths = clouds.paths(points)
        line, values = (_joined([array[path] for path in paths]) for array in (points, values))
        longest = np.argsort(-np.ptp(points, axis=0))
        if len(paths) > 1 or paths[0][0] == paths[0][-1]:  # as pressure is drawn over a chord
            graph = _graph(names[longest[0]], line[:, longest[0]], values)
        else:
            steps = np.linalg.norm(np.diff(line, axis=0, prepend=line[:1]), axis=1)
            graph = _graph("distance along the line", steps.cumsum(), values)
        plane = sorted(longest[:2])
        frame = _frame(names, _padded(_box(points)), plane)
        return [graph, Outline(frame, values, line[:, plane])]

    def _plane(self, axes: list[int], triangles: Array | None, focus: Focus) -> Filled:
        outline = None
        if self.cells and self.cells.dimension == 3:
            [normal] = {0, 1, 2} - {*axes}
            sheet = self.cells.slice(normal, self.cells.box[:, normal].mean())
        elif self.cells:
            sheet = self.cells.surface()
        elif triangles is not None:
            sheet = Sheet(self.points, triangles, self.values)
        else:
            points = self.points[self.real]
            scale = _evened(focus.window, [self.names[axis] for axis in axes])
            triangles = clouds.plane_triangles(points[:, axes] * scale, focus.window * scale)
            sheet = Sheet(points, triangles, self.values[self.real])
            outline = _closed(self.wall, axes)
        names = [self.names[axis] for axis in axes]
        frame = _frame(names, focus.window, [0, 1], "detail" if focus.is_detail else "")
        return filled(frame, sheet._replace(points=sheet.points[:, axes]), self.side, outline)

    def _sides(self, axes: list[int], triangles: Array | None) -> list[Filled]:
        points = self.points[self.real][:, axes]
        if self.cells:
            sheet = self.cells.surface()
        elif triangles is not None:
            sheet = Sheet(self.points[:, axes], triangles, self.values)
        else:
            sheet = Sheet(points, clouds.surface_triangles(points), self.values[self.real])
        names = [self.names[axis] for axis in axes]
        box = _padded(self.cells.box if self.cells else _box(points))

        def seen(plane: list[int], normal: int, end: int) -> Filled:
            frame = _frame(names, box, plane, f"from {'+' if end > 0 else '−'}{names[normal]}")
            towards = end * np.eye(3)[normal]
            is_mirrored = np.linalg.det([*np.eye(3)[plane], towards]) < 0
            points = np.c_[sheet.points[:, plane], sheet.points @ towards]
            turned = sheet._replace(points=points)
            return filled(frame.mirrored() if is_mirrored else frame, turned, self.side)

        views = [seen(*side) for side in _SIDES]
        # A tube shows nothing from its end, so its back is shown instead.
        areas = np.array([len(view.pixels) for view in views])
        if areas.min() < _EDGE_ON * areas.max():
            plane, normal, end = _SIDES[areas.argmax()]
            views[areas.argmin()] = seen(plane, normal, -end)
        return views

    def _slices(self, axes: list[int], focus: Focus) -> list[View]:
        names = [self.names[axis] for axis in axes]
        if self.cells:
            cut, scale = self.cells.slice, np.ones(3)
        else:
            scale = _evened(focus.window, names)
            tree = KDTree(self.points[self.real][:, axes] * scale, balanced_tree=False)
            values, window = self.values[self.real], focus.window * scale
            cut = partial(clouds.slice_through, tree, values, window=window)
        views: list[View] = []
        for plane, normal, _ in _SIDES:
            level = focus.centre[normal]
            sheet = cut(normal, level * scale[normal])
            frame = _frame(names, focus.window, plane, f"{names[normal]} = {level:.3g}")
            flat = sheet._replace(points=(sheet.points / scale)[:, plane])
            views.append(filled(frame, flat, self.side))
        return views


def dots(points: Array, values: Array, names: Sequence[str], domain: Array) -> View:
    """Single points, in a frame that also holds the points of the `domain`."""
    everywhere = np.concatenate([points, domain])
    axes = shown_axes(everywhere)[:2]
    if len(axes) == 1:
        frame = _graph(names[axes[0]], everywhere[:, axes[0]], values).frame
        return Graph(frame, values, points[:, axes[0]], has_line=False)
    return Dots(_frame(names, _box(everywhere), axes), values, points[:, axes])


def shown_axes(points: Array, keep_layers: bool = False) -> list[int]:
    """Those that vary. Of three, one with just two layers is the thickness of a 2-D case."""
    box = _box(points)
    extents = box[1] - box[0]
    axes = np.flatnonzero(extents > _FLAT * extents.max()).tolist()
    if len(axes) == 3 and not keep_layers:
        layered = [axis for axis in axes if np.isin(points[:, axis], box[:, axis]).all()]
        if len(layered) == 1:
            axes.remove(layered[0])
    return axes or [0]


def _frame(names: Sequence[str], box: Array, plane: list[int], caption: str = "") -> Frame:
    """All frames of one box have the same scale."""
    extents = np.ptp(box, axis=0) * _evened(box, names)
    width, height = extents[plane] / extents.max()
    return Frame((names[plane[0]], names[plane[1]]), box[:, plane], (width, height), caption)


def _evened(box: Array, names: Sequence[str]) -> Array:
    """A factor for each axis: 1, unless it is time or would be too thin to see."""
    extents = np.ptp(box, axis=0).clip(1e-300)
    is_time = np.array([name == TIME for name in names])
    longest = extents.max() if is_time.all() else extents[~is_time].max()
    is_thin = extents < longest / _MAX_ASPECT
    return np.select([is_time, is_thin], [longest, longest / 4], extents) / extents


def _graph(name: str, along: Array, values: Array) -> Graph:
    low, high = np.nanmin(along), np.nanmax(along)
    margin = 0.02 * (high - low) or 1
    window = np.array([[low - margin, 0], [high + margin, 1]])
    return Graph(Frame((name, ""), window, _GRAPH_SIZE), values, along)


def _closed(wall: Array | None, axes: list[int]) -> Array | None:
    """The wall, if it is made of segments that all join up."""
    if wall is None or wall.shape[1] != 2:
        return None
    counts = np.unique(wall.reshape(-1, wall.shape[-1]), axis=0, return_counts=True)[1]
    return None if (counts % 2).any() else wall[..., axes]


def _joined(pieces: list[Array]) -> Array:
    """With a row of NaN between them."""
    gap = np.full((1, pieces[0].shape[1]), np.nan)
    return np.concatenate([part for piece in pieces for part in (gap, piece)][1:])


def _box(points: Array) -> Array:
    return np.array([[axis.min(), axis.max()] for axis in points.T]).T


def _padded(box: Array) -> Array:
    return box + np.array([[-0.04], [0.04]]) * np.ptp(box, axis=0).max()
