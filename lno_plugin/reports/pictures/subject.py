"""What a sample and its run know of the points that a picture shows."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...data import Samples
from ...data.places import VOLUME, WALL
from ...io.coordinates import directions
from ...surrogate import Surrogate
from .cells import Cells
from .clouds import grid_triangles
from .frames import TIME
from .raster import Array
from .scene import Scene
from .views import View, dots


class Subject:
    """A case's output points, in the picture's order of axes, with `side` pixels to a panel."""

    def __init__(self, surrogate: Surrogate, case: Samples, side: int) -> None:
        self.case, self.side, self.layout = case, side, surrogate.description.layout
        self.order, self.names = _coordinates(surrogate, case)
        self.points = case.output_pos[0].double().numpy()[:, self.order]
        mask = case.output_mask
        self.real = np.ones(len(self.points), bool) if mask is None else mask[0].numpy()
        self.cells = Cells.read(case.mesh_file, self.layout, self.points)

    def views(
        self, values: Array, columns: Mapping[str, Sequence[int]]
    ) -> dict[str, Sequence[View]]:
        """For each field that exists here, whose `columns` of the values lead the zoom.

        Fields of the wall alone are shown on it, and the others in the volume if there is one.
        """
        flags, places = self.case.tensors.get("on_wall"), self.layout.places or {}
        on_wall = np.zeros_like(self.real) if flags is None else flags[0].bool().numpy()
        where = {WALL: self.real & on_wall, VOLUME: self.real & ~on_wall}
        usual = VOLUME if where[VOLUME].any() else WALL
        views: dict[str, Sequence[View]] = {}
        for place, shown in where.items():
            names = [name for name in columns if places.get(name, usual) == place]
            if names and shown.any():
                leading = [column for name in names for column in columns[name]]
                views |= dict.fromkeys(names, self.scene(values, shown).views(leading))
        return {name: views[name] for name in columns if name in views}

    def scene(self, values: Array, shown: Array) -> Scene:
        """Of the points that are `shown`."""
        wall = self.case.wall
        has_wall = wall is not None and wall.shape[-1] >= len(self.order)
        return Scene(
            self.points[shown],
            values[shown],
            self.names,
            self.side,
            triangles=self._grid_triangles(shown),
            cells=self.cells and self.cells.holding(values, shown),
            wall=np.asarray(wall, float)[..., self.order] if has_wall else None,
        )

    def observed(self) -> View:
        """The first channel of the input, at points of its own."""
        points = self.case.values("pos").double().numpy()[:, self.order]
        values = self.case.values("x")[:, :1].numpy()
        return dots(points, values, self.names, domain=self.points[self.real])

    def _grid_triangles(self, shown: Array) -> Array | None:
        sides = [count for count in self.case.shape if count > 1]
        if len(sides) != 2 or sides[0] * sides[1] != len(self.points):
            return None
        triangles = grid_triangles(*sides)
        return (shown.cumsum() - 1)[triangles[shown[triangles].all(1)]]


def _coordinates(surrogate: Surrogate, case: Samples) -> tuple[list[int], list[str]]:
    """Their order in a picture, where longitude comes before latitude, and their names in it."""
    task, given = surrogate.task, surrogate.description.layout.coordinates
    time = [TIME] if task.from_readings and getattr(task, "times", None) and not case.times else []
    in_space = case.output_pos.shape[-1] - len(time)
    if len(given) != in_space or any(name.partition(":")[0] == "pos" for name in given):
        given = [*"xyz"][:in_space] if in_space <= 3 else [f"x{i + 1}" for i in range(in_space)]
    spatial = np.argsort(directions(given) or range(in_space)) + len(time)
    order = [*range(len(time)), *spatial.tolist()]
    return order, [(time + given)[axis] for axis in order]
