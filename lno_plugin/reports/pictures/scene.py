"""The views that suit a set of points: graphs, a plane, a surface from three sides, or slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from . import clouds, curves
from .cells import Cells
from .focus import Focus, find_focus
from .frames import FLAT, Frame, box_of, padded, shown_axes, stretching, varying_axes
from .raster import Array, Sheet
from .views import Filled, Graph, Outline, View, dots, filled

# The horizontal and the vertical axis, the one that the viewer looks along, and from which end.
_SIDES = (([0, 2], 1, -1), ([0, 1], 2, 1), ([1, 2], 0, -1))
_EDGE_ON = 0.02  # of the area that the best side shows


@dataclass(frozen=True)
class Scene:
    """Points (N, d) with columns of values (N, K), and what is known of the space between them.

    Attributes:
        names: Of the coordinates.
        side: The pixels along the largest panel's side.
        triangles: Indices (T, 3), as of a grid.
        cells: Those of the points' mesh file, with the same values.
        wall: Segments or triangles, (F, corners, d).
    """

    points: Array
    values: Array
    names: Sequence[str]
    side: int
    triangles: Array | None = None
    cells: Cells | None = None
    wall: Array | None = None

    def views(self, leading: Sequence[int] = (), window: Array | None = None) -> Sequence[View]:
        """Zoomed to the action in the `leading` columns, if any, or else to a `window`."""
        axes = shown_axes(self.points)
        if len(axes) > 3:
            return [dots(self.points, self.values, self.names, self.points)]
        names = [self.names[axis] for axis in axes]
        triangles = self.triangles
        if triangles is None and len(axes) == 3:
            triangles = self._wall_triangles()
        if self.cells:
            # A mesh that is one cell thick has a dimension more than its points show.
            is_slab = len(varying_axes(self.cells.box)) > len(axes)
            dimension = self.cells.dimension - 1 if is_slab else self.cells.dimension
        else:
            dimension = clouds.dimension(self.points[:, axes]) if triangles is None else 2

        if min(dimension, len(axes)) == 1:
            return _along_curves(self.points[:, axes], self.values, names)
        if dimension < len(axes):
            return self._sides(axes, names, triangles)
        focus = self._focus(axes, leading, window)
        if dimension == 2:
            return [self._plane(axes, names, focus)]
        return self._slices(axes, names, focus)

    def _wall_triangles(self) -> Array | None:
        """As indices, if the points are the corners of a wall in 3-D."""
        if self.cells or self.wall is None or self.wall.shape[1] != 3:
            return None
        if len(self.points) > 3 * len(self.wall):
            return None
        distances, triangles = KDTree(self.points).query(self.wall)
        are_corners = distances.max() <= FLAT * np.ptp(self.points, axis=0).max()
        return triangles if are_corners and len(np.unique(triangles)) == len(self.points) else None

    def _domain(self, axes: list[int]) -> Array:
        return (self.cells.box if self.cells else box_of(self.points))[:, axes]

    def _focus(self, axes: list[int], leading: Sequence[int], window: Array | None) -> Focus:
        wall = None if self.wall is None else self.wall[..., axes].reshape(-1, len(axes))
        fields = self.values[:, [*leading]]
        focus = find_focus(self.points[:, axes], fields, self._domain(axes), wall)
        return focus if window is None else Focus(window[:, axes], focus.centre, False)

    def _plane(self, axes: list[int], names: list[str], focus: Focus) -> Filled:
        outline = None
        if self.cells and self.cells.dimension == 3:
            [normal] = {0, 1, 2} - {*axes}
            sheet = self.cells.slice(normal, self.cells.box[:, normal].mean())
        elif self.cells:
            sheet = self.cells.surface()
        elif self.triangles is not None:
            sheet = Sheet(self.points, self.triangles, self.values)
        else:
            scale = stretching(focus.window, names)
            triangles = clouds.plane_triangles(self.points[:, axes] * scale, focus.window * scale)
            sheet = Sheet(self.points, triangles, self.values)
            outline = None if self.wall is None else _outline(self.wall[..., axes])
        frame = Frame.of_box(focus.window, names, [0, 1], "detail" if focus.is_detail else "")
        return filled(frame, sheet._replace(points=sheet.points[:, axes]), self.side, outline)

    def _sides(self, axes: list[int], names: list[str], triangles: Array | None) -> list[Filled]:
        if self.cells:
            sheet = self.cells.surface()
        else:
            points = self.points[:, axes]
            triangles = clouds.surface_triangles(points) if triangles is None else triangles
            sheet = Sheet(points, triangles, self.values)
        box = padded(self._domain(axes))

        def seen(plane: list[int], normal: int, end: int) -> Filled:
            caption = f"from {'+' if end > 0 else '−'}{names[normal]}"
            frame = Frame.of_box(box, names, plane, caption)
            towards = end * np.eye(3)[normal]
            is_mirrored = np.linalg.det([*np.eye(3)[plane], towards]) < 0
            turned = sheet._replace(points=np.c_[sheet.points[:, plane], sheet.points @ towards])
            return filled(frame.mirrored() if is_mirrored else frame, turned, self.side)

        views = [seen(*side) for side in _SIDES]
        # A tube shows nothing from its end, so its back is shown instead.
        areas = np.array([len(view.pixels) for view in views])
        if areas.min() < _EDGE_ON * areas.max():
            plane, normal, end = _SIDES[areas.argmax()]
            views[areas.argmin()] = seen(plane, normal, -end)
        return views

    def _slices(self, axes: list[int], names: list[str], focus: Focus) -> list[Filled]:
        if self.cells:
            cut, scale = self.cells.slice, np.ones(3)
        else:
            scale = stretching(focus.window, names)
            tree = KDTree(self.points[:, axes] * scale, balanced_tree=False)
            cut = partial(clouds.slice_through, tree, self.values, window=focus.window * scale)
        views = []
        for plane, normal, _ in _SIDES:
            level = focus.centre[normal]
            sheet = cut(normal, level * scale[normal])
            is_zero = abs(level) < 1e-6 * np.ptp(focus.window[:, normal])  # but for rounding
            title = f"{names[normal]} = {0 if is_zero else level:.4g}"
            frame = Frame.of_box(focus.window, names, plane, title)
            flat = sheet._replace(points=(sheet.points / scale)[:, plane])
            views.append(filled(frame, flat, self.side))
        return views


def _along_curves(points: Array, values: Array, names: list[str]) -> list[View]:
    if len(names) == 1:
        order = points[:, 0].argsort()
        return [Graph(Frame.of_graph(names[0], points), values[order], points[order, 0])]

    paths = curves.paths(points)
    line, values = (_joined([array[path] for path in paths]) for array in (points, values))
    longest = np.argsort(-np.ptp(points, axis=0))
    is_one_open_line = len(paths) == 1 and paths[0][0] != paths[0][-1]
    if is_one_open_line:
        steps = np.linalg.norm(np.diff(line, axis=0, prepend=line[:1]), axis=1)
        name, along = "distance along the line", steps.cumsum()
    else:  # as pressure is drawn over an airfoil's chord
        name, along = names[longest[0]], line[:, longest[0]]
    plane = sorted(longest[:2])
    return [
        Graph(Frame.of_graph(name, along), values, along),
        Outline(Frame.of_box(padded(box_of(points)), names, plane), values, line[:, plane]),
    ]


def _outline(wall: Array) -> Array | None:
    """The segments of a wall in a plane, if they all join up.

    The wall of a slab has triangles, which stand on edge: two of each one's corners coincide.
    """
    ends, corners = np.unique(wall.reshape(-1, 2), axis=0, return_inverse=True)
    corners = np.sort(corners.reshape(len(wall), -1))
    segments = np.unique(corners[:, [0, -1]], axis=0)
    are_segments = (corners[:, 1:2] == corners[:, [0, -1]]).any(1).all()
    is_closed = not (np.bincount(segments.ravel()) % 2).any()
    return ends[segments] if are_segments and is_closed else None


def _joined(pieces: list[Array]) -> Array:
    """With a row of NaN between them."""
    gap = np.full((1, pieces[0].shape[1]), np.nan)
    return np.concatenate([part for piece in pieces for part in (gap, piece)][1:])
