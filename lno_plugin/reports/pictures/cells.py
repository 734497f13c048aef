"""Triangles and slices from the cells of a mesh file. PyVista serves for geometry alone."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ...io import Layout
from ...io.outputs import mesh_of
from .raster import Array, Sheet

_VALUES = "values"


class Cells(NamedTuple):
    """A PyVista grid, whose values lie `on_cells` or else on its points."""

    grid: Any
    on_cells: bool

    @classmethod
    def read(cls, file: str, layout: Layout, points: Array) -> Self | None:
        """None unless the file is still there, and these are its points or its cells' centres."""
        if not file or not Path(file).exists():
            return None
        grid = mesh_of(file, layout)
        own = grid.cell_centers().points if layout.cells else grid.points
        if own[:, : points.shape[1]].shape != points.shape:
            return None
        if (abs(own[:, : points.shape[1]] - points) > 1e-5 * abs(own).max()).any():
            return None
        return cls(grid, bool(layout.cells))

    def holding(self, values: Array, shown: Array) -> Self | None:
        """The part that is `shown`, with columns of values; None if it has no areas or volumes."""
        if not self.grid.n_cells:
            return None
        grid = self.grid.copy(deep=False)
        grid.clear_data()
        (grid.cell_data if self.on_cells else grid.point_data)[_VALUES] = values
        if self.on_cells and not shown.all():
            grid = grid.extract_cells(shown)
        elif not shown.all():
            grid = grid.extract_points(shown, adjacent_cells=False)
        part = self._replace(grid=grid)
        return part if grid.n_cells and part.dimension > 1 else None

    @property
    def dimension(self) -> int:
        return int(self.grid.GetMaxSpatialDimension())

    @property
    def box(self) -> Array:
        return np.reshape(self.grid.bounds, (3, 2)).T

    def surface(self) -> Sheet:
        return self._sheet(self.grid.extract_surface(algorithm="dataset_surface"))

    def slice(self, normal: int, level: float) -> Sheet:
        low, high = self.box[:, normal]
        margin = 1e-6 * (high - low)  # a plane on the boundary cuts nothing
        direction, level = np.eye(3)[normal], np.clip(level, low + margin, high - margin)
        return self._sheet(self.grid.slice(direction, origin=level * direction))

    def _sheet(self, surface: Any) -> Sheet:
        if not surface.GetNumberOfPolys():
            return Sheet(np.empty((0, 3)), np.empty((0, 3), int), np.empty((0, 0)))
        surface = surface.triangulate(pass_verts=False, pass_lines=False)
        points, values = np.asarray(surface.points, float), np.asarray(surface[_VALUES])
        return Sheet(points, surface.regular_faces, values.reshape(len(values), -1), self.on_cells)
