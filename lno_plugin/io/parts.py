"""How each kind of array is read, once its axes are known."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import positions
from .arrays import Arrays, check_size
from .layout import Layout
from .positions import Positions, Shape
from .time_units import convert, units_of
from .views import Misfit, View, Viewer

_COORDINATES = 3  # about so many, in sizing a chunk


class Part(NamedTuple):
    """Some channels of one of the samples' tensors. `read` gives them for a slice of samples."""

    name: str
    n_samples: int | None  # None if they share it
    size: int  # values in one sample
    read: Callable[[slice], Any]


def of_positions(points: Positions, layout: Layout) -> Part:
    """As (samples or 1, points, d)."""
    name = ", ".join(layout.coordinates)
    return Part(name, points.n_samples, _COORDINATES * math.prod(points.shape), points.read)


def of_parameter(view: View, arrays: Arrays) -> Part:
    """As (samples, channels). A table may repeat a parameter in each of its rows."""
    size = math.prod(view.shape[1:])
    is_field = arrays.spatial and size > 1 and _points_in(arrays) in view.array.shape

    def read(rows: slice) -> Any:
        values = _as_channels(view.read(rows).reshape(-1, size))
        if not is_field:
            return values
        if (values != values[0, 0]).any():
            raise ValueError(
                f"{view.name}: expected one value for each sample as a parameter, got a field "
                "that varies from point to point; name it in data.inputs"
            )
        return values[:, :1]

    return Part(view.name, view.shape[0] if view.shape[0] > 1 else None, size, read)


def _points_in(arrays: Arrays) -> int | None:
    return arrays["pos"].shape[-2] if "pos" in arrays else None


def of_field(view: View, shape: Shape, role: str) -> Part:
    """As (samples, points, channels), or (samples, points, frames, channels)."""

    def read(rows: slice) -> Any:
        values = view.read(rows if is_own else slice(None))
        values = values.reshape(len(values), math.prod(shape), -1, view.frames or 1)
        frames = _as_channels(values.swapaxes(-1, -2))
        if view.frames and role in ("targets", "forcing"):
            return frames
        if view.frames and varies_in_time(frames):
            raise ValueError(
                f"{view.name}: expected {role} that stay the same, as in the first sample, got "
                "values that vary in time; name it in data.forcing"
            )
        return frames[:, :, 0]

    is_own = role == "targets" or view.shape[0] > 1
    size = math.prod(view.shape[1:]) * (view.frames or 1)
    return Part(view.name, view.shape[0] if is_own else None, size, read)


def varies_in_time(frames: Any) -> bool:
    """For values (samples, points, frames, channels). NaN does not differ from NaN."""
    return not np.array_equal(frames[:, :, 1:], frames[:, :, :-1], equal_nan=True)


def of_mask_or_weights(view: View, shape: Shape, role: str) -> Part:
    """As (samples or 1, points)."""
    size = math.prod(shape)

    def read(rows: slice) -> Any:
        values = view.read(rows).reshape(-1, size)
        return values if role == "weights" else (values != 0) & ~np.isnan(values)

    if view.shape in (shape, (1, *shape), (*shape, 1)):
        shared = read(slice(None))
        return Part(view.name, None, size, lambda rows: shared)
    if not positions.fits(view, shape) or math.prod(view.shape[1:]) != size:
        raise Misfit(f"{view.name}: expected {shape}, or that for each sample, got {view.shape}")
    return Part(view.name, view.shape[0], size, read)


def _as_channels(values: Any) -> Any:
    """A complex channel becomes two: its real part, then its imaginary part."""
    if values.dtype.kind != "c":
        return values
    return np.stack([values.real, values.imag], axis=-1).reshape(*values.shape[:-1], -1)


def read_times(viewer: Viewer, frames: int | None, count: int) -> Any:
    """As (samples or 1, frames), in the layout's units; None if there are none."""
    layout, names = viewer.layout, viewer.layout.names("times")
    if not names or layout.time_axis is None:
        return None
    array = viewer.find("times", names[0])
    check_size(names[0], array.shape)
    times = View(names[0], array, [None, *range(len(array.shape))]).read()[0].astype(float)
    times = convert(times, units_of(array), layout.time_units)
    if viewer.arrays.spatial and np.ptp(times) == 0:  # a table of one time, in every row
        times = times[:1]
    is_own = not viewer.single and times.ndim == 2 and len(times) == count
    times = times if is_own else times.reshape(1, -1)
    # PDEBench lists one time more than it has frames; forcing goes on past a new input.
    frames = frames or times.shape[1]
    may_go_on = layout.forcing or not layout.targets
    is_enough = times.shape[1] >= frames and (may_go_on or times.shape[1] <= frames + 1)
    if not is_enough or not (np.diff(times) > 0).all():
        raise ValueError(
            f"{names[0]}: expected {frames} rising times, "
            f"got {times.shape[1]}, starting with {times[0, :4].tolist()}"
        )
    return times[:, :frames]
