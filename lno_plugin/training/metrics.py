"""Errors in the data's own units, field by field, and the loss that follows them."""

from typing import Any

import torch
from torch import Tensor

from ..data import Samples
from ..data.scaling import Scaler


def relative_errors(prediction: Tensor, samples: Samples) -> Tensor:
    """‖pred - true‖₂ / ‖true‖₂ as (samples, fields); NaN where the true field is all zero."""
    error, truth = _norms(prediction - samples.y, samples), _norms(samples.y, samples)
    return error.nan_to_num(torch.inf, torch.inf) / truth.where(truth > 0, torch.nan)


def score(prediction: Tensor, samples: Samples) -> dict[str, Any]:
    """Errors for each field, and their mean. An all-zero field has no relative error: None."""
    relative = relative_errors(prediction, samples).nanmean(0)
    error, real = prediction.double() - samples.y, samples.real("y")
    errors = (error if real is None else error[real]).split([*samples.fields.values()], dim=-1)
    fields = {
        name: {
            "rel_l2": _number(rel_l2),
            "rmse": e.square().mean().sqrt().item(),
            "max_error": e.abs().max().item(),
        }
        for name, rel_l2, e in zip(samples.fields, relative, errors, strict=True)
    }
    return {"rel_l2": _number(relative.nanmean()), "fields": fields}


class RelativeLoss:
    """The relative L2 error, with each field scaled so that predicting its mean costs about 1.

    Without that scale, a field with a large offset would hardly count.
    """

    def __init__(self, scaler: Scaler, fields: dict[str, int]) -> None:
        def per_field(channels: Tensor) -> list[float]:
            return [part.norm().item() for part in channels.split([*fields.values()])]

        self.spreads = per_field(scaler.scale)
        self.sizes = per_field(torch.hypot(scaler.scale, scaler.shift))

    def __call__(self, prediction: Tensor, batch: Samples) -> Tensor:
        error, truth = _norms(prediction - batch.y, batch), _norms(batch.y, batch)
        # A sample that is (nearly) zero would outweigh all others.
        floor = 0.01 * batch.y.shape[1] ** 0.5
        terms = zip(error.unbind(1), truth.unbind(1), self.sizes, self.spreads, strict=True)
        losses = [e / spread / (t / size).clamp_min(floor) for e, t, size, spread in terms]
        return torch.stack(losses).mean()


def _norms(values: Tensor, samples: Samples) -> Tensor:
    """(samples, fields), over the real points; in float64, where squares do not overflow."""
    if (real := samples.real("y")) is not None:
        values = values.where(real[..., None], 0)
    fields = values.split([*samples.fields.values()], dim=-1)
    norms = [torch.linalg.vector_norm(f, dim=(1, 2), dtype=torch.float64) for f in fields]
    return torch.stack(norms, dim=1)


def _number(value: Tensor) -> float | None:
    return None if value.isnan() else value.item()
