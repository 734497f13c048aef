"""Sizes a trained run's intervals and its novelty on the samples that it has not seen, and scores
them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset
from ..evaluation.errors import channels_of
from ..evaluation.gauge import Gauge
from ..evaluation.parity import correlation_of_ranks
from ..surrogate import Surrogate
from .assessment import Assessor
from .committee import Committee, estimate
from .intervals import Calibration, is_enough
from .novelty import Novelty

_MAX_VALUES = 2**20  # of each channel
_OF_A_MESH = ("shares", "cell_normals", "weights")


class Misses(NamedTuple):
    """Errors and the members' spreads, (entries, channels); NaN where a field does not exist."""

    errors: Tensor
    spreads: Tensor


@torch.no_grad()
def calibrate(
    model: Surrogate, train: Dataset, val: Dataset | None, coverage: float, crossed: Tensor | None
) -> dict[str, Tensor]:
    """Gives a committee its intervals on fields, and returns the `trust` of an `Assessor`.

    `crossed` has the quantities' errors in the cross-validation. They are those of single members,
    and so on the safe side; they serve where the validation samples are too few.
    """
    parts = {"novelty": Novelty.fit(model, train, val).state()}
    if isinstance(model, Committee) and val:
        model.calibration = Calibration.fit(0, *field_misses(model, val), coverage)
    if model.description.gauge and model.mesh and not model.task.sees_walls:
        first = train.item(0)
        shared = {name: t for name, t in first.tensors.items() if name in _OF_A_MESH}
        parts["mesh"] = shared | {"pos": first.output_pos}
    if model.description.gauge and val:
        assessor = Assessor(model, {})
        found = assessor.quantities(val)
        errors, spreads = found.centre - true_quantities(assessor.gauge, val), found.spread
        if not is_enough(len(errors), coverage) and crossed is not None:
            errors, spreads = crossed, spreads.mean(0).expand_as(crossed)
        if is_enough(len(errors), coverage):
            parts["interval"] = Calibration.fit(0, errors, spreads, coverage).state()
    return {f"{part}.{name}": t for part, own in parts.items() for name, t in own.items()}


def true_quantities(gauge: Gauge, data: Dataset) -> Tensor:
    return torch.cat([gauge.read(batch, batch.y) for batch in data.batches()])


def field_misses(model: Committee, data: Dataset) -> Misses:
    """Of large meshes, some values at random."""
    rng, errors, spreads = np.random.default_rng(0), [], []
    for cases in model.task.cases(data).batches():
        found = estimate(model, cases)
        error, spread = (
            cases.updated(y=y).values("y") for y in (found.centre - cases.y, found.spread)
        )
        count = min(len(error), _MAX_VALUES * len(cases) // len(data) + 1)
        chosen = torch.from_numpy(rng.choice(len(error), count, replace=False, shuffle=False))
        errors.append(error[chosen])
        spreads.append(spread[chosen])
    return Misses(torch.cat(errors), torch.cat(spreads))


@torch.no_grad()
def score_intervals(model: Committee, data: Dataset) -> dict[str, dict[str, Any]]:
    """For each field: the share of its true values that the intervals hold, and the rank
    correlation of their widths with the errors. Channels that never vary do not count."""
    assert model.calibration
    errors, spreads = field_misses(model, data)
    halves, scaler = model.calibration.half_widths(spreads), model.scalers["y"]
    varies, scores = (scaler.high > scaler.low).tolist(), {}
    for name, channels in channels_of(model.description.fields).items():
        each = range(channels.start, channels.stop)
        covered, correlations = [], []
        for channel in [c for c in each if varies[c]] or each:
            exists = ~errors[:, channel].isnan()
            error, half = errors[exists, channel].abs(), halves[exists, channel]
            covered.append((error <= half).double().mean().item())
            correlations.append(correlation_of_ranks(error, half) or 0)
        scores[name] = {
            "covered": np.mean(covered).item(),
            "width_follows_error": np.mean(correlations).item(),
        }
    return scores
