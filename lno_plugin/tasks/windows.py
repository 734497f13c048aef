"""Long records, cut into overlapping windows: one for each frame that has enough before it."""

from dataclasses import replace

import numpy as np

from ..data import Dataset, Samples
from .in_time import SAME_TIME


def last_frames(records: Dataset, length: int) -> list[tuple[int, int]]:
    """Each window's record, and its last frame. Frames of an earlier split only lead up to it."""
    ends = []
    for index, record in enumerate(records):
        if len(record.times) < length:
            raise ValueError(
                f"task.window={length}: expected at least so many frames along data.time_axis, "
                f"got {len(record.times)} in {record.origin or 'a sample'}; if the samples are "
                "the frames of one record, set data.time_axis=0 data.split=frames"
            )
        ends += [(index, end) for end in range(max(record.history, length - 1), len(record.times))]
    return ends


def windows(records: Dataset, length: int) -> Dataset:
    """Each as a short trajectory, which is named after its record and its last time."""
    ends = last_frames(records, length)

    def window(number: int) -> Samples:
        index, end = ends[number]
        record, frames = records.item(index), slice(end + 1 - length, end + 1)
        name = f"{record.name or index} at t = {record.times[end]:.10g}"
        return replace(
            record.updated(y=record.y[:, :, frames]), times=record.times[frames], name=name
        )

    return Dataset(len(ends), window)


def step_of(records: Dataset) -> float:
    """The time from one frame to the next."""
    steps = np.concatenate([np.diff(record.times) for record in records])
    if not len(steps) or steps.max() > (1 + SAME_TIME) * steps.min():
        got = f"steps from {steps.min():.4g} to {steps.max():.4g}" if len(steps) else "no two"
        raise ValueError(f"task.window: expected evenly spaced frames, got {got}")
    return float(np.median(steps))
