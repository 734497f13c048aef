"""What happens next: frame by frame, or as one field in space and time.

A case has `y` (samples, points, frames, channels), and `times` that start with the last observed
frame's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import ClassVar, Self

import torch
from torch import Tensor

from ..data import Dataset, Samples
from .steady import Predictor, Task

_FITTED_TRAJECTORIES = 100


@dataclass(frozen=True)
class InTime(Task):
    """The first `window` frames join the inputs as channels, oldest first; `steps` frames follow,
    or all the others. `times` are those of a training case."""

    window: int
    steps: int | None = None
    times: list[float] | None = None

    def __post_init__(self) -> None:
        least = int(self.name == "rollout")
        if type(self.window) is not int or self.window < least:
            raise ValueError(f"task.window: expected at least {least}, got {self.window!r}")
        if self.steps is not None and (type(self.steps) is not int or self.steps < 1):
            raise ValueError(f"steps: expected a positive integer, got {self.steps!r}")

    def resolve(self, train: Dataset) -> Self:
        return replace(self, times=list(self.case(train.item(0)).times))

    def case(self, item: Samples) -> Samples:
        self._check(item, 1)
        start = max(item.history - self.window, 0)
        item = replace(item.updated(y=item.y[:, :, start:]), times=item.times[start:])
        self._check(item, self.window + 1)
        if self.window and "query" in item.tensors:
            raise ValueError(f"task={self.name}: expected frames at `pos`, got them at `query`")
        end = self.steps and self.window + self.steps
        times = (item.times[max(self.window - 1, 0)], *item.times[self.window : end])
        return replace(
            self._observe(item, 0).updated(y=item.y[:, :, self.window : end]), times=times
        )

    def _observe(self, item: Samples, start: int) -> Samples:
        if not self.window:
            return item
        frames = item.y[:, :, start : start + self.window].flatten(2)
        static = [item.tensors["x"]] if "x" in item.tensors else []
        return item.updated(x=torch.cat([*static, frames], dim=-1))

    def _latest(self, item: Samples) -> Samples:
        """A new input's last frames as its window."""
        if self.window:
            self._check(item, self.window)
        return self._observe(item, len(item.times) - self.window).updated(y=None)

    def _check(self, item: Samples, least: int) -> None:
        if len(item.times) < least:
            raise ValueError(
                f"task={self.name} with window={self.window}: expected at least {least} frames "
                f"along data.time_axis, got {len(item.times)} in {item.origin}"
            )


@dataclass(frozen=True)
class Rollout(InTime):
    """Autoregressive: fitted on true windows, scored on its own predictions.

    `recurrence` belongs to a baseline: each point's next change as a linear function of its last.
    """

    name: ClassVar[str] = "rollout"
    recurrence: Sequence[float] = ()

    def resolve(self, train: Dataset) -> Self:
        gaps = [later - earlier for item in train for earlier, later in pairwise(item.times)]
        if gaps and max(gaps) > 1.05 * min(gaps):
            raise ValueError(
                f"task=rollout: expected evenly spaced times, got steps from {min(gaps):.4g} to "
                f"{max(gaps):.4g}; use task=spacetime, or data.times=[] to count frames"
            )
        return replace(super().resolve(train), recurrence=_fit_recurrence(train, self.window))

    def new_case(self, item: Samples) -> Samples:
        trained = self.times or [0, 1]
        count, gap = self.steps or len(trained) - 1, trained[1] - trained[0]
        case = self._latest(item)
        return replace(case, times=tuple(item.times[-1] + gap * i for i in range(count + 1)))

    def examples(self, data: Dataset) -> Dataset:
        starts = [
            (i, t) for i, item in enumerate(data) for t in range(len(item.times) - self.window)
        ]

        def example(index: int) -> Samples:
            item, start = data.item(starts[index][0]), starts[index][1]
            following = item.y[:, :, start + self.window]
            return replace(self._observe(item, start).updated(y=following), times=())

        return Dataset(len(starts), example)

    def predict(self, predictor: Predictor, case: Samples) -> Tensor:
        x, frames = case.tensors["x"], []
        for _ in case.times[1:]:
            state = case.updated(x=x, y=None)
            if "query" in case.tensors:
                frames.append(predictor(state))
                frame = predictor(state.updated(query=None, query_mask=None))
            else:
                frames.append(frame := predictor(state))
            oldest = x.shape[-1] - self.window * frame.shape[-1]
            x = torch.cat([x[..., :oldest], x[..., oldest + frame.shape[-1] :], frame], dim=-1)
        return torch.stack(frames, dim=2)

    def baselines(self) -> dict[str, Predictor]:
        def window(state: Samples) -> Tensor:
            channels = sum(state.fields.values())
            return state.tensors["x"][..., -self.window * channels :].unflatten(-1, (-1, channels))

        def extrapolate(state: Samples) -> Tensor:
            frames = window(state)
            return frames[:, :, -1] + frames.diff(dim=2).mT @ frames.new_tensor(self.recurrence)

        return {"last_frame": lambda state: window(state)[:, :, -1], "recurrence": extrapolate}


def _fit_recurrence(train: Dataset, window: int) -> list[float]:
    """By least squares, with equal say for every window and channel, violent or calm."""
    gram = torch.zeros(window, window, dtype=torch.float64)
    for item in islice(train, _FITTED_TRAJECTORIES):
        real = item.real("y")
        changes = (item.y[0] if real is None else item.y[real]).double().diff(dim=1)
        for start in range(changes.shape[1] - window + 1):
            latest = changes[:, start : start + window]
            latest = latest / latest.norm(dim=(0, 1)).clamp_min(1e-300)
            gram += torch.einsum("nic,njc->ij", latest, latest)
    return (torch.linalg.pinv(gram[:-1, :-1], rtol=1e-6) @ gram[:-1, -1]).tolist()


@dataclass(frozen=True)
class SpaceTime(InTime):
    """Time is the first coordinate of the observed points and of the queries."""

    name: ClassVar[str] = "spacetime"

    def new_case(self, item: Samples) -> Samples:
        if self.steps and self.steps >= len(self.times or ()):
            raise ValueError(
                f"steps: expected at most the {len(self.times or ()) - 1} frames that were "
                f"trained on, got {self.steps}"
            )
        return replace(
            self._latest(item), times=tuple(self.times or ())[: self.steps and self.steps + 1]
        )

    def examples(self, data: Dataset) -> Dataset:
        cases = data.map(self.case)
        if all(item.times == data.item(0).times for item in data):
            return replace(cases, finish=_unfold)  # after collation, so that meshes stay shared
        return cases.map(_unfold)

    def posed(self, case: Samples) -> Samples:
        return _unfold(case)

    def predict(self, predictor: Predictor, case: Samples) -> Tensor:
        return predictor(_unfold(case)).unflatten(1, (-1, len(case.times) - 1))


def _unfold(case: Samples) -> Samples:
    """With a query for each point at each time."""

    def in_time(pos: Tensor, times: tuple[float, ...]) -> Tensor:
        t = torch.tensor(times, dtype=torch.float64).repeat(pos.shape[1]).expand(len(pos), -1)
        return torch.cat([t[..., None], pos.repeat_interleave(len(times), dim=1)], dim=-1)

    def repeated(tensor: Tensor | None) -> Tensor | None:
        return None if tensor is None else tensor.repeat_interleave(len(case.times) - 1, dim=1)

    unfolded = case.updated(
        pos=in_time(case.tensors["pos"], case.times[:1]),
        query=in_time(case.output_pos, case.times[1:]),
        query_features=repeated(case.tensors.get("query_features")),
        query_mask=repeated(case.output_mask),
        y=case.y.flatten(1, 2) if "y" in case.tensors else None,
    )
    return replace(unfolded, times=(), shape=(-1,))
