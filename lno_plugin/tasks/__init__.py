"""What the model is asked: a steady field, what happens next, or what lies behind some sensors."""

from dataclasses import asdict
from typing import Any

from ..support import registry
from .base import Predictor, Task
from .rollout import Rollout
from .sensors import Sensors
from .spacetime import SpaceTime
from .steady import Steady

__all__ = ["Predictor", "Rollout", "Sensors", "SpaceTime", "Steady", "Task"]


def from_config(config: dict[str, Any]) -> Task:
    """The task of this `name`, with the other entries as its fields."""
    fields = dict(config)
    return registry.create("task", fields.pop("name"), **fields)


def to_config(task: Task) -> dict[str, Any]:
    return {"name": task.name} | asdict(task)
