"""Which of a source's arrays play which role, and what their axes mean."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from .arrays import Arrays

# Each option, and its standard name, which is also the model argument that it feeds.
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
    "times": "time",
    "axes": "",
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
    """

    pos: Names = None
    axes: Names = None
    inputs: Names = None
    targets: Names = None
    query: Names = None
    query_features: Names = None
    params: Names = None
    weights: Names = None
    mask: Names = None
    query_mask: Names = None
    times: Names = None
    cells: bool | None = None
    grid_dim: int | None = None
    endpoint: bool | None = None
    sample_axis: Axis = None
    channel_axis: Axis = None
    time_axis: Axis = None

    def __post_init__(self) -> None:
        for option, kind in {"grid_dim": int, "endpoint": bool, "cells": bool}.items():
            if not isinstance(value := getattr(self, option), kind | None):
                raise ValueError(f"data.{option}: expected {kind.__name__}, got {value!r}")

    def names(self, role: str) -> list[str]:
        given = getattr(self, role)
        if given is None:
            return []
        return [str(name) for name in given] if isinstance(given, list) else [str(given)]

    def inherited(self) -> dict[str, Any]:
        """The options that carry over from a run to other data."""
        return {key: v for key, v in asdict(self).items() if v or key not in _PER_FILE}

    def locate(self, arrays: Arrays) -> Arrays:
        """A mesh's point data or its cell data."""
        return arrays.at_cells() if self.cells and arrays.at_cells else arrays

    def resolve(self, arrays: Arrays) -> Layout:
        """With every role spelled out."""
        layout = self
        if self.cells is None and arrays.at_cells:
            elsewhere = [name for name in self.names("targets") if not arrays.find(name)]
            cells = bool(elsewhere) and all(map(arrays.at_cells().find, elsewhere))
            layout = replace(self, cells=cells)
        free = set(layout.locate(arrays)) - {name for role in ROLES for name in self.names(role)}
        free -= {"x", "y"} if arrays.spatial else set()
        free -= {"pos"} if self.axes else set()
        free -= {"time"} if self.time_axis is None else set()
        roles: dict[str, Any] = {role: self.names(role) for role in ROLES}
        for role, standard in ROLES.items():
            if getattr(self, role) is None and standard in free:
                roles[role] = [standard]
        # A column that is to be predicted must not reach the model as a coordinate.
        predicted = {*map(arrays.find, self.names("targets"))}
        if self.pos is None and predicted & {*arrays.coordinates}:
            roles["pos"] = [name for name in arrays.coordinates if name not in predicted]
        return replace(layout, **roles)

    def adapt(self, arrays: Arrays) -> Layout:
        """A resolved layout for another file, which brings its own points."""

        def lacks(*roles: str) -> bool:
            return not any(arrays.find(name) for role in roles for name in self.names(role))

        own: dict[str, Any] = {role: None for role in _PER_FILE if lacks(role)}
        if "pos" in arrays and lacks("pos", "axes"):
            own |= {"pos": None, "axes": []}
        return replace(self, **own).resolve(arrays)
