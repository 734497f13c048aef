"""What the model is asked: a steady field, what happens next, or what lies behind some sensors.

A task turns samples into *cases*, which are scored, and into the *examples* that the model is
fitted on.
"""

from dataclasses import asdict
from typing import Any

from .in_time import InTime, Rollout, SpaceTime
from .sensors import Sensors
from .steady import Predictor, Task

__all__ = ["InTime", "Predictor", "Sensors", "SpaceTime", "Task", "from_config", "to_config"]

_TASKS: dict[str, type[Task]] = {task.name: task for task in (Task, Rollout, SpaceTime, Sensors)}


def from_config(config: dict[str, Any]) -> Task:
    options = dict(config)
    if (name := options.pop("name")) not in _TASKS:
        raise ValueError(f"task: expected one of {', '.join(_TASKS)}, got {name!r}")
    return _TASKS[name](**options)


def to_config(task: Task) -> dict[str, Any]:
    return {"name": task.name} | asdict(task)
