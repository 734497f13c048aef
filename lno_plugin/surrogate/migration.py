"""Brings the description of a model in an earlier format up to today's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2

Stored = dict[str, Any]


def check_version(path: Path, found: object) -> None:
    if found not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path}: expected format version {FORMAT_VERSION} or earlier, got {found!r}; "
            "upgrade lno-plugin"
        )


def migrated(model: Stored, version: int) -> Stored:
    for step in range(version, FORMAT_VERSION):
        model = _STEPS[step](model)
    return model


def _from_1(model: Stored) -> Stored:
    """Tasks in time recorded less of the training data's times, and no model saw walls."""
    task = dict(model["task"])
    if task["name"] in ("rollout", "spacetime"):
        task["timed"] = bool(model["layout"]["times"])
    if task["name"] == "rollout":
        task["increments"] = False
    if task["name"] == "spacetime" and task["window"]:
        last_observed = task["times"][0]
        task["window_times"] = [[last_observed, last_observed]]
    return model | {"task": task, "layout": model["layout"] | {"walls": [], "places": {}}}


_STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_1}
