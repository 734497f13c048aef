"""How readings differ from those of training. A model answers any, and is wrong for most.

Positions are (readings, d), and distances count in shares of the region's `extent`.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy
import torch
from torch import Tensor

from ..shapes.stencils import Mesh, Ruler
from .in_time import SAME_TIME
from .patterns import Pattern

# Positions that were typed with a few digits are still the same.
SAME_PLACE = 0.005


def distances(points: Tensor, others: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """From each point to the nearest of the others, and which that is."""
    lengths, index = scipy.spatial.KDTree(others / extent).query(points / extent)
    return torch.from_numpy(lengths), torch.from_numpy(index)


def emptiness(pos: Tensor, landmarks: Tensor, extent: Tensor) -> float:
    """How far it is from a place in the region to the next reading, as a root mean square."""
    return distances(landmarks, pos, extent)[0].square().mean().sqrt().item()


def check_scatter(pos: Tensor, landmarks: Tensor, reach: float, extent: Tensor) -> None:
    if (found := emptiness(pos, landmarks, extent)) > reach:
        raise ValueError(
            "expected readings all over the region, as in training: from a place in it, the next "
            f"was typically within {reach:.0%} of its size; got {found:.0%}, with {len(pos)} "
            f"readings from {spelled(pos.amin(0))} to {spelled(pos.amax(0))}. Check their units, "
            "or train with a lower task.share, a smaller task.region, or task.probes"
        )


def check_sensors(task: Pattern, pos: Tensor, reach: float, extent: Tensor) -> None:
    sensors = torch.tensor(task.sensors, dtype=torch.float64)
    _check_unmoved(pos, sensors, [f"sensor {i + 1}" for i in range(len(sensors))], reach, extent)
    silent = sensors[distances(sensors, pos, extent)[0] > reach]
    if len(silent) > _most_dropped(len(sensors), task.dropout):
        raise ValueError(
            f"expected readings of the {len(sensors)} sensors of training, got none of "
            f"{len(silent)}, the first at {spelled(silent[0])}; to do without some, train with "
            f"a task.dropout above {task.dropout:g}"
        )


def check_probes(task: Pattern, pos: Tensor, times: Sequence[float], extent: Tensor) -> None:
    """`times` are those that each probe reads at, if the model has that axis."""
    first = task.first_in_space
    places = pos[:, first:].unique(dim=0)
    if task.has_fixed_probes:
        probes = torch.tensor([*task.probes.values()], dtype=torch.float64)
        _check_unmoved(places, probes, [*task.probes], SAME_PLACE, extent[first:])
    check_count(task, len(places))
    if times:
        _check_histories(pos, len(places), times, task.dropout)


def check_on_mesh(probes: dict[str, list[float]], points: Tensor) -> None:
    """Values cannot be interpolated inside a body, or outside the region's `points` (1, N, d)."""
    mesh = Mesh(points, Ruler.of(points, in_time=False))
    places = torch.tensor([[*probes.values()]], dtype=torch.float64)
    is_near = mesh.nearest(places)[0][:, 0] <= SAME_PLACE * mesh.size
    is_covered = is_near | mesh.covers(places, neighbours=2 * points.shape[-1])
    if outside := [name for name, covered in zip(probes, is_covered, strict=True) if not covered]:
        raise ValueError(
            f"task.probes: expected places among the region's points, from "
            f"{spelled(points[0].amin(0))} to {spelled(points[0].amax(0))}; got {outside[0]} at "
            f"{probes[outside[0]]}, where there are none. No unit is converted"
        )


def check_count(task: Pattern, count: int, reason: str = "") -> None:
    """Of the probes that are alive."""
    assert task.probe_counts
    fewest, most = task.probe_counts[0] - task.most_dead, task.probe_counts[1]
    # A probe without a history is lost with its one reading.
    dropped = 0 if task.times else _most_dropped(fewest, task.dropout)
    if not fewest - dropped <= count <= most:
        expected = f"{fewest} to {most}" if fewest < most else f"all {most}"
        option = "more task.spares" if count < fewest else f"task.probes=[{most},{count}]"
        raise ValueError(
            f"expected readings of {expected} probes, as in training, got {count}{reason}; "
            f"for so many, train with {option}"
        )


def check_values(x: Tensor, low: Tensor, high: Tensor, fields: Sequence[str]) -> None:
    """No reading lies further outside the training data's range than that is wide."""
    margin = (high - low).where(high > low, torch.inf)
    if (far := (x < low - margin) | (x > high + margin)).any():
        row, channel = far.nonzero()[0].tolist()
        raise ValueError(
            f"{fields[channel % len(fields)]}: expected readings near those of training, "
            f"{low[channel]:.4g} to {high[channel]:.4g}, got {x[row, channel]:.6g} and "
            f"{far.sum() - 1} more; check their unit, and leave out marks for missing values"
        )


def spelled(point: Tensor) -> str:
    return f"({', '.join(f'{value:.6g}' for value in point.tolist())})"


def _check_unmoved(
    pos: Tensor, known: Tensor, names: Sequence[str], reach: float, extent: Tensor
) -> None:
    lengths, nearest = distances(pos, known, extent)
    if (moved := (lengths > reach).nonzero()[:, 0]).numel():
        index = int(nearest[moved[0]])
        raise ValueError(
            f"expected readings at the places of training, got {len(moved)} elsewhere: the first "
            f"at {spelled(pos[moved[0]])}, where {names[index]} was at {spelled(known[index])}; "
            "train for these places, or for any with a count as task.probes"
        )


def _check_histories(pos: Tensor, probes: int, times: Sequence[float], dropout: float) -> None:
    known = torch.tensor(times, dtype=torch.float64)[:, None]
    step = min(np.diff(times), default=abs(times[0]) or 1)
    is_known = distances(pos[:, :1], known, torch.tensor(step))[0] <= SAME_TIME
    expected, found = probes * len(times), len(pos[is_known].unique(dim=0))
    if not is_known.all() or expected - found > _most_dropped(expected, dropout):
        raise ValueError(
            f"expected each probe to read at the {len(times)} times of training, from "
            f"{times[0]:.6g} to {times[-1]:.6g}; got {found} of these {expected} readings, and "
            f"times from {pos[:, 0].min():.6g} to {pos[:, 0].max():.6g}"
        )


def _most_dropped(count: int, dropout: float) -> float:
    """Training hardly ever lost more: five deviations above the mean."""
    return count * dropout + 5 * math.sqrt(count * dropout * (1 - dropout))
