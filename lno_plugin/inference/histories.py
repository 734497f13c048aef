"""From probes' records, as a logger took them, to readings at the times that a model has learnt."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch

from ..data import Samples
from ..io.probes import Probes
from ..tasks import Sensors, refusals, regions
from ..tasks.in_time import SAME_TIME

# Interpolation bridges so many of the training data's steps.
_LONGEST_GAP = 3 + SAME_TIME
# A record that is longer than the training data's by over this share is in another unit of time.
_LONGER = 0.25
_UNITS = (
    "Times count in the training data's unit, or number the frames from 0 if that had no times; "
    "a unit in the header is converted only if the run has data.time_units"
)


class History(NamedTuple):
    """One probe's readings (times, channels), in the order of their times."""

    name: str
    place: Any
    times: Any
    values: Any

    def at(self, times: Any, step: float) -> Any:
        """NaN where its readings are too far apart to tell."""
        after = np.searchsorted(self.times, times).clip(0, len(self.times) - 1)
        before = (after - 1).clip(0)
        nearest = np.minimum(abs(times - self.times[before]), abs(times - self.times[after]))
        is_within = (self.times[0] <= times) & (times <= self.times[-1])
        is_bridged = is_within & (self.times[after] - self.times[before] <= _LONGEST_GAP * step)
        is_known = is_bridged | (nearest <= np.where(is_within, SAME_TIME, 0.5) * step)
        values = self.values
        if len(values) > 1:
            values = scipy.interpolate.PchipInterpolator(self.times, values)(times)
        return np.where(is_known[:, None], values, np.nan)


def as_trained(readings: Samples, task: Sensors, probes: Probes) -> Samples:
    """From one record, with time as its first coordinate, to what the task's model is given.

    If that has no axis of time, there is a sample for each of the result's `times`.
    """
    histories = _histories(readings, probes)
    if not histories:
        raise ValueError("expected readings of at least one probe, got none")
    if task.times:
        return replace(_whole(histories, task, probes), name=readings.name)
    return replace(_in_windows(histories, task, probes), name=readings.name)


def _histories(readings: Samples, probes: Probes) -> list[History]:
    pos, x = readings.values("pos").numpy(), readings.values("x").numpy()
    names = {tuple(place): name for name, place in probes.items()}
    places, owners = np.unique(pos[:, 1:], axis=0, return_inverse=True)
    histories = []
    for number, place in enumerate(places):
        name = names.get(tuple(place)) or f"the probe at {refusals.spelled(torch.tensor(place))}"
        rows = np.unique(np.c_[pos[owners == number, 0], x[owners == number]], axis=0)
        if (twice := np.flatnonzero(np.diff(rows[:, 0]) == 0)).size:
            raise ValueError(
                f"expected one reading of {name} at each time, got two at "
                f"{rows[twice[0], 0]:.10g}; log the times with more digits, or name separate "
                "records in a column `sample`"
            )
        histories.append(History(name, place, rows[:, 0], rows[:, 1:]))
    return histories


def _whole(histories: list[History], task: Sensors, probes: Probes) -> Samples:
    times, (start, end) = task.reading_times(), _span(histories)
    step, beyond = np.diff(task.times).max(initial=0), _LONGER * (task.times[-1] - task.times[0])
    is_short = start > times[0] + step / 2 or end < times[-1] - step / 2
    if is_short or start < task.times[0] - beyond or end > task.times[-1] + beyond:
        raise ValueError(
            f"expected a record from t = {times[0]:.6g} to {times[-1]:.6g}, as in training, got "
            f"one from {start:.6g} to {end:.6g}. {_UNITS}. For a part of the time, train with "
            "task.region; for records of any length, with task.window"
        )
    values = np.stack([history.at(np.array(times), step) for history in histories], axis=1)
    is_alive = ~np.isnan(values).any((0, 2))
    silent = _silent(histories, is_alive, probes, f"at least every {_LONGEST_GAP * step:.3g}")
    _check_enough(task, int(is_alive.sum()), silent)
    _warn_of(silent)
    places = torch.from_numpy(np.array([history.place for history in histories])[is_alive])[None]
    x = torch.from_numpy(values[:, is_alive]).flatten(0, 1)[None]
    return Samples({"pos": regions.at_times(places, times), "x": x})


def _in_windows(histories: list[History], task: Sensors, probes: Probes) -> Samples:
    length = task.window_length
    if length > 1 and task.step:
        step, times = task.step, _evenly(histories, task.step, length)
    else:  # each row stands alone, at any rate
        step, times = 0.0, np.unique(np.concatenate([history.times for history in histories]))
    values = torch.from_numpy(np.stack([history.at(times, step) for history in histories], axis=1))
    x, times = values.unfold(0, length, 1).transpose(2, 3).flatten(2), times[length - 1 :]
    is_alive = ~x.isnan().any(2)
    worst = int(is_alive.sum(1).argmin())
    silent = _silent(histories, is_alive[worst], probes, f"near t = {times[worst]:.10g}")
    _check_enough(task, int(is_alive[worst].sum()), silent)
    _warn_of(_silent(histories, is_alive.all(0), probes, "throughout the record"))
    pos = torch.tensor(np.array([[history.place for history in histories]]))
    return Samples({"pos": pos, "x": x.nan_to_num(), "mask": is_alive}, times=tuple(times.tolist()))


def _evenly(histories: list[History], step: float, length: int) -> Any:
    """Only the rate of its rows shows that a record is in the right unit of time."""
    (start, end), longest = _span(histories), max((h.times for h in histories), key=len)
    if len(longest) > 1:
        gaps = np.diff(longest)
        own = gaps[gaps < 1.5 * np.median(gaps)].mean()  # without lost rows, or the clock's jitter
        if abs(own / step - 1) > SAME_TIME:
            raise ValueError(
                f"expected readings {step:.4g} apart, as in training, got {own:.4g}. {_UNITS}. "
                "Resample a record of another rate"
            )
    if (count := round((end - start) / step) + 1) < length:
        raise ValueError(f"expected at least the {length} readings of a window, got {count}")
    if count > _LONGEST_GAP * len(longest):
        raise ValueError(f"expected one unbroken record, got {len(longest)} of {count} readings")
    return start + step * np.arange(count)


def _span(histories: list[History]) -> tuple[float, float]:
    return min(h.times[0] for h in histories), max(h.times[-1] for h in histories)


def _silent(histories: list[History], is_alive: Any, probes: Probes, when: str) -> str:
    """Says which probes count as dead; empty if none does."""
    names = [history.name for history in histories]
    dead = [name for name, alive in zip(names, is_alive, strict=True) if not alive]
    if set(names) <= probes.keys():
        dead += [name for name in probes if name not in names]
    return f"{', '.join(dead)} did not read {when}" if dead else ""


def _check_enough(task: Sensors, alive: int, silent: str) -> None:
    """Refuses more dead probes than the model has learnt to miss."""
    if task.probes:
        refusals.check_count(task, alive, f" ({silent})" if silent else "")
    if not alive:
        raise ValueError(f"expected readings of at least one probe, but {silent}")


def _warn_of(silent: str) -> None:
    if silent:
        warnings.warn(f"{silent}, so the answer rests on the other probes", stacklevel=2)
