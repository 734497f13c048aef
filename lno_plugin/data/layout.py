"""Which of a source's arrays play which role."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any

# Each option, and the model argument that it feeds, which is also the array's standard name.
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
}
# Other files than the training file may answer at other points, or need no padding.
_PER_FILE = ("query", "mask", "query_mask")

Names = list[str] | str | None


@dataclass(frozen=True)
class Layout:
    """Each role lists arrays to join as channels; None stands for the standard name, if it exists.

    Attributes:
        grid_dim: For data without positions: the number of axes of its grid on the unit box.
        endpoint: Whether that grid includes the far boundary, i/(n-1), or not, i/n.
        sample_axis: For arrays whose samples are not first: the axis they are on, by name.
    """

    pos: Names = None
    inputs: Names = None
    targets: Names = None
    query: Names = None
    query_features: Names = None
    params: Names = None
    weights: Names = None
    mask: Names = None
    query_mask: Names = None
    grid_dim: int | None = None
    endpoint: bool | None = None
    sample_axis: dict[str, int] | None = None

    def __post_init__(self) -> None:
        for option, kind in {"grid_dim": int, "endpoint": bool, "sample_axis": dict}.items():
            if not isinstance(value := getattr(self, option), kind | None):
                raise ValueError(f"data.{option}: expected a {kind.__name__}, got {value!r}")

    def names(self, role: str) -> list[str]:
        given = getattr(self, role)
        if given is None:
            return []
        return [str(name) for name in given] if isinstance(given, list) else [str(given)]

    def inherited(self) -> dict[str, Any]:
        """The options that carry over from a run to other data."""
        return {key: v for key, v in asdict(self).items() if v or key not in _PER_FILE}

    def resolve(self, available: Collection[str]) -> Layout:
        """With every role spelled out."""
        free = set(available) - {name for role in ROLES for name in self.names(role)}
        roles: dict[str, Any] = {role: self.names(role) for role in ROLES}
        for role, standard in ROLES.items():
            if getattr(self, role) is None and standard in free:
                roles[role] = [standard]
        return replace(self, **roles)

    def adapt(self, available: Collection[str]) -> Layout:
        """A resolved layout for another file, which brings its own points."""
        own: dict[str, Any] = {
            role: None
            for role in (*_PER_FILE, *(["pos"] if "pos" in available else []))
            if not any(name in available for name in self.names(role))
        }
        return replace(self, **own).resolve(available)
