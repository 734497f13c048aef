"""What happens next, frame by frame."""

from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import ClassVar, Self

import torch
from torch import Tensor

from ..data import Dataset, Samples
from .base import FITTED, Predictor
from .in_time import SAME_TIME, InTime

_FITTED_TRAJECTORIES = 100


@dataclass(frozen=True)
class Rollout(InTime):
    """From the latest frames to the next, and on from its own predictions.

    Use it for evenly spaced frames, and to go past the last time of the training data.

    Attributes:
        window: The frames that the model sees.
        steps: The frames that are predicted when scoring; by default all the others.
        increments: Whether the model answers with the change from the latest frame.
        recurrence: For a baseline: a point's next change as a linear function of its last ones.
    """

    name: ClassVar[str] = "rollout"
    smallest_window: ClassVar[int] = 1

    window: int = 4
    increments: bool = True
    recurrence: list[float] = field(default_factory=list, metadata=FITTED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.increments) is not bool:
            raise ValueError(f"task.increments: expected true or false, got {self.increments!r}")

    def resolve(self, train: Dataset) -> Self:
        gaps = [gap for item in train for gap in _gaps(item.times)]
        if gaps and max(gaps) > (1 + SAME_TIME) * min(gaps):
            raise ValueError(
                f"task=rollout: expected evenly spaced times, got steps from {min(gaps):.4g} to "
                f"{max(gaps):.4g}; use task=spacetime, or data.times=[] to count frames"
            )
        return replace(super().resolve(train), recurrence=_fit_recurrence(train, self.window))

    def case(self, item: Samples) -> Samples:
        self._expect_the_trained_step(item, item.times)
        case = super().case(item)
        return _with_forcing(case, item, now=max(item.history, self.window) - 1)

    def new_case(self, item: Samples) -> Samples:
        self._expect_frames(item, self.window)
        start = len(item.times) - self.window
        self._expect_the_trained_step(item, item.times[start:])
        # Where only one of the two has times, the answer goes on in the input's own terms.
        uses_own_step = self.timed == item.counted and len(item.times) > 1
        step = _gaps(item.times)[-1] if uses_own_step else _gaps(self.times)[0]
        times = tuple(item.times[-1] + step * i for i in range(self.n_frames + 1))
        case = replace(self._observe(item, start).updated(y=None), times=times)
        return _with_forcing(case, item, now=len(item.times) - 1)

    def examples(self, data: Dataset) -> Dataset:
        windows = [
            (index, start)
            for index, item in enumerate(data)
            for start in range(max(item.history - self.window, 0), len(item.times) - self.window)
        ]

        def example(number: int) -> Samples:
            index, start = windows[number]
            item = data.item(index)
            following = item.y[:, :, start + self.window]
            latest = item.y[:, :, start + self.window - 1] if self.increments else None
            return replace(self._observe(item, start).updated(y=following, latest=latest), times=())

        return Dataset(len(windows), example)

    def n_calls(self, case: Samples) -> int:
        return len(case.times) - 1

    def predict(self, predictor: Predictor, case: Samples) -> Tensor:
        x, forcing, answers = case.tensors["x"], case.tensors.get("forcing"), []
        for step in range(len(case.times) - 1):
            state = case.updated(x=x, y=None, forcing=None)
            frame = predictor(state.updated(query=None, query_mask=None))
            answers.append(predictor(state) if "query" in case.tensors else frame)
            channels = frame.shape[-1]
            n_static = x.shape[-1] - self.window * channels
            static, all_but_oldest = x[..., :n_static], x[..., n_static + channels :]
            if forcing is not None and step + 2 < forcing.shape[2]:
                following = forcing[:, :, step + 1 : step + 3].flatten(2)
                static = torch.cat([static[..., : -following.shape[-1]], following], dim=-1)
            x = torch.cat([static, all_but_oldest, frame], dim=-1)
        return torch.stack(answers, dim=2)

    def baselines(self) -> dict[str, Predictor]:
        def window(state: Samples) -> Tensor:
            channels = sum(state.fields.values())
            return state.tensors["x"][..., -self.window * channels :].unflatten(-1, (-1, channels))

        def extrapolate(state: Samples) -> Tensor:
            frames = window(state)
            return frames[:, :, -1] + frames.diff(dim=2).mT @ frames.new_tensor(self.recurrence)

        return {"last_frame": lambda state: window(state)[:, :, -1], "recurrence": extrapolate}

    def _forcing_seen(self, item: Samples, start: int) -> Tensor:
        """At both ends of the step."""
        now = start + self.window - 1
        return _forcing_from(item, now, count=2)

    def _expect_the_trained_step(self, item: Samples, times: tuple[float, ...]) -> None:
        if not self.timed or item.counted:
            return
        trained = _gaps(self.times)[0]
        for gap in _gaps(times):
            if abs(gap - trained) > SAME_TIME * trained:
                raise ValueError(
                    f"{item.origin}: expected frames {trained:.4g} apart, as in training, "
                    f"got a step of {gap:.4g}"
                )


def _with_forcing(case: Samples, item: Samples, now: int) -> Samples:
    """With the frames that the steps after frame `now` will need."""
    if "forcing" not in item.tensors:
        return case
    return case.updated(forcing=_forcing_from(item, now, count=len(case.times)))


def _forcing_from(item: Samples, first: int, count: int) -> Tensor:
    forcing = item.tensors["forcing"]
    if forcing.shape[2] < first + count:
        raise ValueError(
            f"{item.origin}: expected the inputs that vary in time at each frame that is given or "
            f"predicted, got only {forcing.shape[2]} frames of them for {len(item.times)} given"
        )
    return forcing[:, :, first : first + count]


def _gaps(times: list[float] | tuple[float, ...]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(times)]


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
