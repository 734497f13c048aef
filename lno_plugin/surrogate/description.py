"""All that it takes to build a surrogate again, as plain data."""

from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..io import Layout
from ..support import registry


@dataclass(frozen=True)
class Description:
    """What a run stores beside its weights.

    Attributes:
        name: The model's name in the registry; empty for a module that has none.
        channels: The sizes that the data dictates.
        axes: The coordinates that the model sees; the others are constant.
        options: The model's other arguments.
        fields: The output channels that each named target takes up.
        layout: The names of the inputs in files.
        task: The task's name and options.
        weighs_grids: Whether a grid that brings no weights gets those of the trapezoid rule.
        periods: Each coordinate's period or None; empty if none has one.
        logs: For `x`, `y` and `params`, the `Logarithm` of each channel that is learnt so.
        increments: In a rollout, each standardised channel's usual change in a step. The model
            then answers with the change, in this unit.
        time_scale: Where time is a coordinate, the length that a unit of it counts as.
        parameters: The channels that each named parameter takes up.
        gauge: The quantities, as the fields of a `Gauge`.
    """

    name: str
    channels: dict[str, int]
    axes: list[int]
    options: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, int] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    task: dict[str, Any] = field(default_factory=lambda: {"name": "steady"})
    weighs_grids: bool = False
    periods: list[float | None] = field(default_factory=list)
    logs: dict[str, list[Any]] = field(default_factory=dict)
    increments: list[float] = field(default_factory=list)
    time_scale: float = 1.0
    parameters: dict[str, int] = field(default_factory=dict)
    gauge: dict[str, Any] = field(default_factory=dict)

    def build_model(self) -> nn.Module:
        """With new weights."""
        if not self.name:
            raise ValueError(
                "expected load(run, model=...), as the run's module has no registered name"
            )
        sizes = self.channels | {"pos_dim": len(self.axes)}
        taken = registry.accepted(registry.find("model", self.name), sizes)
        return registry.create("model", self.name, **self.options | taken)
