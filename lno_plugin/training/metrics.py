"""Errors in the data's own units, field by field, and the loss that follows them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..data import Samples
from ..data.scaling import Scaler


class Errors:
    """Collects a predictor's errors, batch by batch."""

    def __init__(self) -> None:
        self._relative: list[Tensor] = []
        self._steps: list[Tensor] = []
        self._absolute: dict[str, list[tuple[float, int, float]]] = {}

    def add(self, prediction: Tensor, batch: Samples) -> "Errors":
        error = prediction.double() - batch.y
        self._relative.append(_relative(error, batch.y, batch))
        if error.ndim == 4:
            frames = zip(error.unbind(2), batch.y.unbind(2), strict=True)
            self._steps += torch.stack([_relative(e, y, batch) for e, y in frames], dim=1)
        parts = batch.updated(y=error).values("y").abs().split([*batch.fields.values()], dim=-1)
        for name, e in zip(batch.fields, parts, strict=True):
            if e.numel():
                totals = e.square().sum().item(), e.numel(), e.max().item()
                self._absolute.setdefault(name, []).append(totals)
        return self

    @property
    def per_sample(self) -> Tensor:
        return torch.cat(self._relative).nanmean(1)

    def summary(self) -> dict[str, Any]:
        """Errors for each field, and their mean. An all-zero field has no relative error: None."""
        relative = torch.cat(self._relative).nanmean(0)
        fields = {}
        for (name, totals), rel_l2 in zip(self._absolute.items(), relative, strict=True):
            squares, counts, largest = torch.tensor(totals, dtype=torch.float64).T
            fields[name] = {
                "rel_l2": _number(rel_l2),
                "rmse": (squares.sum() / counts.sum()).sqrt().item(),
                "max_error": largest.max().item(),
            }
        summary: dict[str, Any] = {"rel_l2": _number(relative.nanmean()), "fields": fields}
        if self._steps:
            steps = pad_sequence(self._steps, padding_value=torch.nan).nanmean(1).nanmean(1)
            summary["per_step"] = [*map(_number, steps)]
        return summary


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
        floor = 0.01 * batch.y.shape[1:-1].numel() ** 0.5
        terms = zip(error.unbind(1), truth.unbind(1), self.sizes, self.spreads, strict=True)
        losses = [e / spread / (t / size).clamp_min(floor) for e, t, size, spread in terms]
        return torch.stack(losses).mean()


def _relative(error: Tensor, truth: Tensor, samples: Samples) -> Tensor:
    """‖error‖₂ / ‖truth‖₂ as (samples, fields); NaN only where the true field is all zero."""
    size = _norms(truth, samples)
    return _norms(error, samples).nan_to_num(torch.inf, torch.inf) / size.where(size > 0, torch.nan)


def _norms(values: Tensor, samples: Samples) -> Tensor:
    """(samples, fields), over the real points; in float64, where squares do not overflow."""
    fields = samples.zero_padding(values).split([*samples.fields.values()], dim=-1)
    norms = [torch.linalg.vector_norm(f.flatten(1), dim=1, dtype=torch.float64) for f in fields]
    return torch.stack(norms, dim=1)


def _number(value: Tensor) -> float | None:
    return None if value.isnan() else value.item()
