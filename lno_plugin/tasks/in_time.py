"""What the tasks in time share: a window of observed frames, and the frames that follow it.

A case has `y` (samples, points, frames, channels), and `times` that start with the last observed
frame's.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from ..data import Dataset, Samples
from .base import FITTED, Task

# Times, or steps between them, that differ by less than this share of a step are the same.
SAME_TIME = 0.05


@dataclass(frozen=True)
class InTime(Task):
    """The first `window` frames join the inputs as channels, oldest first.

    Before them come the frames of any inputs that vary in time, as each task chooses them.

    Attributes:
        steps: The frames that follow; by default all the others.
        times: Those of a training case.
        timed: Whether the training data had times; if not, its frames were counted.
    """

    data_defaults: ClassVar[dict[str, Any]] = Task.data_defaults | {"time_axis": "time"}
    smallest_window: ClassVar[int] = 0

    window: int
    steps: int | None = None
    times: list[float] = field(default_factory=list, metadata=FITTED)
    timed: bool = field(default=False, metadata=FITTED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.window) is not int or self.window < self.smallest_window:
            raise ValueError(
                f"task.window: expected at least {self.smallest_window}, got {self.window!r}"
            )
        if self.steps is not None and (type(self.steps) is not int or self.steps < 1):
            raise ValueError(f"steps: expected a positive integer, got {self.steps!r}")

    @property
    def observes_targets(self) -> bool:
        return self.window > 0

    @property
    def n_frames(self) -> int:
        return self.steps or len(self.times) - 1

    def with_steps(self, steps: int) -> Self:
        return replace(self, steps=steps)

    def resolve(self, train: Dataset) -> Self:
        first = train.item(0)
        return replace(self, times=list(self.case(first).times), timed=not first.counted)

    def case(self, item: Samples) -> Samples:
        # Frames that were held out follow on from the last ones of the split before.
        start = max(item.history - self.window, 0)
        first_asked = start + self.window
        self._expect_frames(item, first_asked + 1)
        if self.window and "query" in item.tensors:
            raise ValueError(f"task={self.name}: expected frames at `pos`, got them at `query`")
        asked = slice(first_asked, first_asked + self.steps if self.steps else None)
        last_observed = first_asked - 1 if self.window else start
        case = self._observe(item, start).updated(y=item.y[:, :, asked])
        return replace(case, times=(item.times[last_observed], *item.times[asked]))

    def _observe(self, item: Samples, start: int) -> Samples:
        """With the window that begins at frame `start` among the inputs."""
        parts = [item.tensors["x"]] if "x" in item.tensors else []
        if "forcing" in item.tensors:
            parts.append(self._forcing_seen(item, start).flatten(2))
        if self.window:
            parts.append(item.y[:, :, start : start + self.window].flatten(2))
        return item.updated(x=torch.cat(parts, dim=-1) if parts else None, forcing=None)

    def _forcing_seen(self, item: Samples, start: int) -> Tensor:
        """All its frames, which decide the whole course."""
        return item.tensors["forcing"]

    def _expect_frames(self, item: Samples, least: int) -> None:
        if len(item.times) < least:
            raise ValueError(
                f"task={self.name} with window={self.window}: expected at least {least} frames "
                f"along data.time_axis, got {len(item.times)} in {item.origin}"
            )
