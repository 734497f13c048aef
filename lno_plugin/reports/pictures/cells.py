"""Triangles and slices from the cells of a mesh file. PyVista serves for geometry alone."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ...io import Layout
from ...io.outputs import mesh_of
from .raster import Array, Sheet

_VALUES = "values"


class Cells(NamedTuple):
    """A PyVista grid that holds columns of values."""

    grid: Any

    @classmethod
    def read(cls, file: str, layout: Layout, points: Array, values: Array) -> Self | None:
        """None unless the file still has areas or volumes, and these are its points or centres."""
        if not Path(file).is_file() and not Path(file).is_dir():
            return None
        grid = mesh_of(file, layout)
        own = grid.cell_centers().points if layout.cells else grid.points
        if grid.GetMaxSpatialDimension() < 2 or own[:, : points.shape[1]].shape != points.shape:
            return None
        if (abs(own[:, : points.shape[1]] - points) > 1e-5 * abs(own).max()).any():
            return None
        (grid.cell_data if layout.cells else grid.point_data)[_VALUES] = values
        return cls(grid)

    @property
    def dimension(self) -> int:
        return int(self.grid.GetMaxSpatialDimension())

    @property
    def box(self) -> Array:
        return np.reshape(self.grid.bounds, (3, 2)).T

    def surface(self) -> Sheet:
        return _sheet(self.grid.extract_surface(algorithm="dataset_surface"))

    def slice(self, normal: int, level: float) -> Sheet:
        direction = np.eye(3)[normal]
        return _sheet(self.grid.slice(direction, origin=level * direction))


def _sheet(surface: Any) -> Sheet:
    if not surface.GetNumberOfPolys():
        return Sheet(np.empty((0, 3)), np.empty((0, 3), int), np.empty((0, 0)))
    surface = surface.triangulate(pass_verts=False, pass_lines=False)
    on_cells = _VALUES in surface.cell_data
    values = np.asarray(surface[_VALUES])
    points = np.asarray(surface.points, float)
    return Sheet(points, surface.regular_faces, values.reshape(len(values), -1), on_cells)
