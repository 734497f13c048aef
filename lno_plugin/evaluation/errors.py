"""Errors in the data's own units, field by field."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..data import Samples


class Errors:
    """Collects a predictor's errors, batch by batch."""

    def __init__(self) -> None:
        self._relative: list[Tensor] = []
        self._relative_l1: list[Tensor] = []
        self._steps: list[Tensor] = []
        self._absolute: dict[str, list[tuple[float, int, float]]] = {}

    def add(self, prediction: Tensor, batch: Samples) -> "Errors":
        error = prediction.double() - batch.y
        self._relative.append(_relative(error, batch.y, batch))
        self._relative_l1.append(_relative(error, batch.y, batch, order=1))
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
        relative, l1 = (torch.cat(r).nanmean(0) for r in (self._relative, self._relative_l1))
        fields = {}
        for (name, totals), rel_l2 in zip(self._absolute.items(), relative, strict=True):
            squares, counts, largest = torch.tensor(totals, dtype=torch.float64).T
            fields[name] = {
                "rel_l2": _number(rel_l2),
                "rmse": (squares.sum() / counts.sum()).sqrt().item(),
                "max_error": largest.max().item(),
            }
        summary: dict[str, Any] = {
            "rel_l2": _number(relative.nanmean()),
            "rel_l1": _number(l1.nanmean()),
            "fields": fields,
        }
        if self._steps:
            steps = pad_sequence(self._steps, padding_value=torch.nan).nanmean(1).nanmean(1)
            summary["per_step"] = [*map(_number, steps)]
        return summary


def _relative(error: Tensor, truth: Tensor, samples: Samples, order: int = 2) -> Tensor:
    """‖error‖ / ‖truth‖ as (samples, fields); NaN only where the true field is all zero."""
    size = norms(truth, samples, order)
    return norms(error, samples, order).nan_to_num(torch.inf, torch.inf) / size.where(
        size > 0, torch.nan
    )


def norms(values: Tensor, samples: Samples, order: int) -> Tensor:
    """(samples, fields), over the real points; in float64, where squares do not overflow."""
    fields = samples.zero_padding(values).split([*samples.fields.values()], dim=-1)
    each = [torch.linalg.vector_norm(f.flatten(1), order, 1, dtype=torch.float64) for f in fields]
    return torch.stack(each, dim=1)


def _number(value: Tensor) -> float | None:
    return None if value.isnan() else value.item()
