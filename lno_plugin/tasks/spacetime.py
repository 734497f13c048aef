"""What happens next, as one field in space and time."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.samples import OBSERVED
from .base import FITTED, Predictor
from .in_time import SAME_TIME, InTime


@dataclass(frozen=True)
class SpaceTime(InTime):
    """From the first frames to any (time, position): time is the first coordinate.

    Use it for uneven times, or when parameters alone decide the course.

    Attributes:
        window: The first frames, which the model sees; 0 if inputs or parameters say all.
        steps: The frames that follow; by default all the others.
        window_times: For each frame of the window, its earliest and its latest time in training.
        asks_anywhere: If not, the model is given its inputs again at each time that is asked for.
    """

    name: ClassVar[str] = "spacetime"
    time_axes: ClassVar[int] = 1

    window: int = 1
    window_times: list[list[float]] = field(default_factory=list, metadata=FITTED)
    asks_anywhere: bool = field(default=True, metadata=FITTED)

    def at_own_points(self) -> Self:
        return replace(self, asks_anywhere=False)

    def resolve(self, train: Dataset) -> Self:
        resolved = super().resolve(train)
        times = np.array([item.times[: self.window] for item in train])
        return replace(resolved, window_times=np.stack([times.min(0), times.max(0)], 1).tolist())

    def with_steps(self, steps: int) -> Self:
        changed = super().with_steps(steps)
        if steps >= len(self.times):
            raise ValueError(
                f"steps: expected at most the {len(self.times) - 1} frames that were "
                f"trained on, got {steps}"
            )
        return changed

    def new_case(self, item: Samples) -> Samples:
        """At the input's own times, if it lists any after its window; else at those of training."""
        self._expect_frames(item, self.window)
        now, *asked = self.times
        end = len(item.times)
        if self.timed and item.times and not item.counted:
            end = self._end_of_window(item)
            now = item.times[max(end - 1, 0)]
            asked = list(item.times[end:]) or [time for time in asked if time > now]
        case = self._observe(item, end - self.window).updated(y=None)
        return replace(case, times=(now, *asked[: self.steps]))

    def examples(self, data: Dataset) -> Dataset:
        cases = data.map(self.case)
        if all(item.times == data.item(0).times for item in data):
            return replace(
                cases, finish=self._unfold
            )  # after collation, so that meshes stay shared
        return cases.map(self._unfold)

    def first_call(self, case: Samples) -> Samples:
        return self._unfold(case)

    def predict(self, predictor: Predictor, case: Samples) -> Tensor:
        return predictor(self._unfold(case)).unflatten(1, (-1, len(case.times) - 1))

    def _unfold(self, case: Samples) -> Samples:
        unfolded = _with_time_as_a_coordinate(case)
        if self.asks_anywhere or "query" in case.tensors:
            return unfolded
        frames = len(case.times) - 1
        own = {
            n: t.repeat_interleave(frames, dim=1) for n, t in case.tensors.items() if n in OBSERVED
        }
        return unfolded.updated(**own | {"pos": unfolded.output_pos}, query=None)

    def _end_of_window(self, item: Samples) -> int:
        """The model has learnt to start from certain times only, so the window has to lie there."""
        if not self.window:
            return 0
        earliest, latest = np.array(self.window_times).T
        margin = SAME_TIME * (self.times[1] - self.times[0])
        for end in range(self.window, len(item.times) + 1):
            times = np.array(item.times[end - len(earliest) : end])
            if (times >= earliest - margin).all() and (times <= latest + margin).all():
                return end
        raise ValueError(
            f"{item.origin}: expected frames at the times that training started from, "
            f"{earliest.tolist()}, got them from {item.times[0]:.4g} to {item.times[-1]:.4g}"
        )


def _with_time_as_a_coordinate(case: Samples) -> Samples:
    """With a query for each point at each time."""
    now, asked = case.times[:1], case.times[1:]

    def repeated(tensor: Tensor | None) -> Tensor | None:
        return None if tensor is None else tensor.repeat_interleave(len(asked), dim=1)

    unfolded = case.updated(
        pos=_each_point_at(now, case.tensors["pos"]),
        query=_each_point_at(asked, case.output_pos),
        query_features=repeated(case.tensors.get("query_features")),
        query_mask=repeated(case.output_mask),
        y=case.y.flatten(1, 2) if "y" in case.tensors else None,
    )
    return replace(unfolded, times=(), shape=(-1,))


def _each_point_at(times: tuple[float, ...], pos: Tensor) -> Tensor:
    """(samples, points × times, 1 + d): the first point at all times, then the next."""
    n_samples, n_points, _ = pos.shape
    t = torch.tensor(times, dtype=torch.float64, device=pos.device).repeat(n_samples, n_points)
    return torch.cat([t[..., None], pos.repeat_interleave(len(times), dim=1)], dim=-1)
