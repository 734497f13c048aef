"""Which of a source's arrays play which role, and what their axes mean."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from ..data.places import VOLUME, WALL
from . import placement
from .arrays import TIME, TIME_DIMENSIONS, Arrays, dimensions, spelling
from .coordinates import directions

# Each option that names arrays, and the name that it takes by default.
ROLES = {
    "pos": "pos",
    "inputs": "x",
    "targets": "y",
    "query": "query",
    "query_features": "query_features",
    "params": "params",
    "weights": "weights",
    "mask": "mask",
    "query_mask": "query_mask",
    "times": TIME,
    "axes": None,
    "forcing": None,
}
# Other files than the training file may answer at other points, or need no padding.
_PER_FILE = ("query", "mask", "query_mask", "times")

Names = list[str] | str | None
# A number or a dimension's name, for all arrays that it applies to or for each by name.
Axis = int | str | dict[str, int | str] | None


@dataclass(frozen=True)
class Layout:
    """The options of configs/data/files.yaml, which explains them.

    Each role lists arrays to join as channels; None stands for the standard name, if it exists.
    Once resolved, `mask` is False if the data has an array of that name that is no padding.
    """

    pos: Names = None
    axes: Names = None
    inputs: Names = None
    targets: Names = None
    query: Names = None
    query_features: Names = None
    params: Names = None
    weights: Names = None
    mask: Names | Literal[False] = None
    query_mask: Names = None
    times: Names = None
    forcing: Names = None
    cells: bool | None = None
    blocks: Names = None
    walls: Names = None
    places: dict[str, str] | None = None
    gaps: Literal["same", "any"] | None = None
    grid_dim: int | None = None
    endpoint: bool | None = None
    sample_axis: Axis = None
    channel_axis: Axis = None
    time_axis: Axis = None
    time_units: str | None = None
    period: list[float | None] | None = None
    mirrors: list[list[Any]] | None = None
    vectors: list[Any] | str | None = None
    odd: Names = None
    numbers: Names = None
    groups: str | None = None
    measured: Names = None

    def __post_init__(self) -> None:
        for option, kind in {"grid_dim": int, "endpoint": bool, "cells": bool}.items():
            if not isinstance(value := getattr(self, option), kind | None):
                raise ValueError(f"data.{option}: expected {kind.__name__}, got {value!r}")
        if self.gaps not in (None, "same", "any"):
            raise ValueError(f"data.gaps: expected same or any, got {self.gaps!r}")
        places = self.places or {}
        if not isinstance(places, dict) or any(p not in (WALL, VOLUME) for p in places.values()):
            raise ValueError(f"data.places: expected {{TARGET:wall or volume}}, got {places!r}")

    def periods(self, dim: int) -> list[float | None]:
        """The period or None for each of so many axes in space."""
        periods = self.period or [None] * dim
        is_list = isinstance(periods, list) and len(periods) == dim
        if not is_list or not all(p is None or _is_positive(p) for p in periods):
            raise ValueError(
                f"data.period: expected a length or null for each of the {dim} axes, as in "
                f"[1,null]; got {self.period!r}"
            )
        return periods

    def names(self, role: str) -> list[str]:
        """The option as a list."""
        given = getattr(self, role)
        if given is None or given is False:
            return []
        return [str(name) for name in given] if isinstance(given, list) else [str(given)]

    @property
    def observed(self) -> list[str]:
        """The fields that the model is given, whether or not they vary in time."""
        return self.names("inputs") + self.names("forcing")

    @property
    def fields(self) -> list[str]:
        """All arrays that have a value at each point of each sample."""
        targets = [name for name in self.names("targets") if name not in self.names("numbers")]
        return targets + self.observed + self.names("query_features")

    @property
    def coordinates(self) -> list[str]:
        """The arrays that give the positions, in the model's order."""
        return self.names("pos") or self.names("axes")

    def inherited(self) -> dict[str, Any]:
        """The options that carry over from a run to other data."""
        return {key: v for key, v in asdict(self).items() if v != [] or key not in _PER_FILE}

    def locate(self, arrays: Arrays) -> tuple[Arrays, Arrays]:
        """The arrays at the observed points and at the answered ones; only a mesh has two."""
        if arrays.mesh:
            return placement.on_mesh(arrays.mesh, self)
        if arrays.as_rows and arrays.time_column in map(
            arrays.find, self.coordinates + self.fields
        ):
            arrays = arrays.as_rows()
        return arrays, arrays

    def resolve(self, arrays: Arrays) -> Layout:
        """With every role spelled out, as far as names can tell."""
        layout = self
        if arrays.mesh and self.cells is None:
            on_cells = placement.targets_are_on_cells(arrays.mesh, self.names("targets"))
            layout = replace(layout, cells=on_cells)
        located, _ = layout.locate(arrays)
        layout = replace(layout, time_axis=self._time_dimension(located))

        roles: dict[str, Any] = {
            role: self.names(role) for role in ROLES if role != "forcing" or self.forcing
        }
        free = layout._unclaimed(located) | (arrays.row.keys() & {"params"})
        for role, standard in ROLES.items():
            if getattr(self, role) is None and standard in free:
                roles[role] = [standard]
        roles["inputs"] = [name for name in roles["inputs"] if name not in self.names("forcing")]
        if self.times is None and not roles["times"] and layout.time_axis in [*located]:
            roles["times"] = [layout.time_axis]  # the coordinate of that dimension
        if self.weights is None and not roles["weights"] and "mesh_weights" in located:
            roles["weights"] = ["mesh_weights"]  # the file's own `weights` have another role
        # A column that is to be predicted must not reach the model as a coordinate.
        predicted = {*map(located.find, self.names("targets"))}
        if self.pos is None and predicted & {*located.coordinates}:
            roles["pos"] = [name for name in located.coordinates if name not in predicted]
        is_declined = "mask" in located and "mask" not in roles["mask"] + roles["inputs"]
        if not roles["mask"] and (is_declined or self.mask is False):
            roles["mask"] = False
        if self.numbers is None:
            targets = [] if roles["query"] else roles["targets"]
            roles["numbers"] = [name for name in targets if _is_a_number(name, located, arrays)]
        return replace(layout, **roles)

    def adapt(self, arrays: Arrays) -> Layout:
        """A resolved layout for another file, which brings its own points."""
        located, _ = self.locate(arrays)

        def has(names: list[str]) -> bool:
            return bool(names) and all(map(located.find, names))

        own: dict[str, Any] = {
            role: None
            for role in _PER_FILE
            if not has(self.names(role)) and getattr(self, role) is not False
        }
        if located.spatial and has(self.coordinates):  # a table lists points, not a grid's axes
            own |= {"pos": self.coordinates, "axes": []}
        elif "pos" in located and not has(self.coordinates):
            own |= {"pos": self._in_order(located), "axes": []}
        return replace(self, **own).resolve(arrays)

    def _unclaimed(self, arrays: Arrays) -> set[str | None]:
        """The names that are free to take the role that they are standard for."""
        claimed = {arrays.find(name) for role in ROLES for name in self.names(role)}
        free: set[str | None] = {*arrays} - claimed
        for name in ("x", "y"):
            if name in free and (arrays.spatial or dimensions(arrays[name]) == [name]):
                free.remove(name)
        if self.axes:
            free.discard("pos")
        if self.time_axis is None:
            free.discard(TIME)
        return free

    def _time_dimension(self, arrays: Arrays) -> Axis:
        """In place of "time", what the file calls that dimension."""
        if self.time_axis != TIME or arrays.spatial:
            return self.time_axis
        found = filter(None, map(arrays.find, self.fields or ["y"]))
        dims = [dim for name in found for dim in dimensions(arrays[name])]
        return next((dim for dim in dims if dim.lower() in TIME_DIMENSIONS), TIME)

    def _in_order(self, arrays: Arrays) -> Names:
        """Meshes and tables have x, y and z in that order, which need not be the model's."""
        order = directions(self.coordinates)
        if order is None or not arrays.spatial:
            return None
        if arrays["pos"].shape[-1] <= max(order):  # the unused directions are left out
            order = [sorted(order).index(index) for index in order]
        return [f"pos:{index}" for index in order]


def _is_a_number(name: str, located: Arrays, source: Arrays) -> bool:
    """Whether a target is one number for each sample: in their table, or in an array."""
    if (found := located.find(name)) is None:
        return spelling(name, source.row) is not None
    if source.mesh and any(block.holds(name) for block in source.mesh.blocks):
        return False  # a field, even on a single cell
    shape = tuple(located[found].shape)
    if source.single:
        return math.prod(shape) == 1
    if len(shape) < 1 or shape[1:] not in ((), (1,)) or "pos" not in located:
        return False
    points = located["pos"].shape[:-1] or located["pos"].shape
    has_others = any(a.shape[:1] == shape[:1] for n, a in located.items() if n != found)
    return has_others and shape[0] not in (*points[-1:], math.prod(points))


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf
