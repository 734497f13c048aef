"""Errors in the data's own units, field by field and channel by channel."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..data import Samples


class _Sums(NamedTuple):
    """Over each sample's real points. Each is (samples, channels)."""

    error_l2: Tensor
    truth_l2: Tensor
    error_l1: Tensor
    truth_l1: Tensor
    largest_error: Tensor
    entries: Tensor


class Errors:
    """Collects a predictor's errors, batch by batch."""

    def __init__(self) -> None:
        self._batches: list[_Sums] = []
        self._steps: list[Tensor] = []
        self._channels: dict[str, slice] = {}

    def add(self, prediction: Tensor, batch: Samples) -> Errors:
        self._channels = channels_of(batch.fields)
        # A prediction that is NaN must not drop out of the means.
        error = (prediction.detach().double() - batch.y).nan_to_num(torch.inf, torch.inf)
        error, truth = batch.zero_padding(error), batch.zero_padding(batch.y)
        self._batches.append(
            _Sums(
                error_l2=norms(error, 2),
                truth_l2=norms(truth, 2),
                error_l1=norms(error, 1),
                truth_l1=norms(truth, 1),
                largest_error=norms(error, torch.inf),
                entries=norms(batch.zero_padding(torch.ones_like(error)), 1),
            )
        )
        if error.ndim == 4:
            frames = (values.double().norm(dim=1) for values in (error, truth))
            self._steps += self._by_field(*frames).nanmean(-1)
        return self

    @property
    def fields(self) -> list[str]:
        return list(self._channels)

    @property
    def per_sample(self) -> Tensor:
        """Each sample's relative L2 error, as the mean over its fields."""
        return self.per_field.nanmean(1)

    @property
    def per_field(self) -> Tensor:
        """Relative L2 errors, (samples, fields); NaN where the true field is all zero."""
        sums = self._sums()
        return self._by_field(sums.error_l2, sums.truth_l2)

    def summary(self) -> dict[str, Any]:
        """Errors for each field, and their mean. An all-zero field has no relative error: None."""
        sums, fields = self._sums(), {}
        for name, channels in self._channels.items():
            fields[name] = _scores(sums, channels)
            if len(each := range(channels.start, channels.stop)) > 1:
                fields[name]["channels"] = [_scores(sums, slice(c, c + 1)) for c in each]
        l1 = self._by_field(sums.error_l1, sums.truth_l1, order=1)
        summary: dict[str, Any] = {
            "rel_l2": mean_error(self.per_field),
            "rel_l1": mean_error(l1),
            "fields": fields,
        }
        if self._steps:
            steps = pad_sequence(self._steps, padding_value=torch.nan).nanmean(1)
            summary["per_step"] = [*map(number, steps)]
        return summary

    def _sums(self) -> _Sums:
        return _Sums(*map(torch.cat, zip(*self._batches, strict=True)))

    def _by_field(self, error: Tensor, truth: Tensor, order: int = 2) -> Tensor:
        each = [_ratio(error[..., c], truth[..., c], order) for c in self._channels.values()]
        return torch.stack(each, dim=-1)


def worst_channel(scores: dict[str, Any]) -> tuple[str, float] | None:
    """In a summary, of all channels that share a field with others: its name and its error."""
    errors = {
        f"{name}:{index}": channel["rel_l2"]
        for name, field in scores["fields"].items()
        for index, channel in enumerate(field.get("channels", []))
        if channel["rel_l2"] is not None
    }
    return max(errors.items(), key=lambda item: item[1], default=None)


def channels_of(fields: dict[str, int]) -> dict[str, slice]:
    """Where each field lies among the channels of `y`."""
    slices, start = {}, 0
    for name, size in fields.items():
        slices[name] = slice(start, start + size)
        start += size
    return slices


def norms(values: Tensor, order: float) -> Tensor:
    """(samples, channels), over points and frames; in float64, where squares do not overflow."""
    return torch.linalg.vector_norm(values.flatten(1, -2), order, dim=1, dtype=torch.float64)


def count_entries(batch: Samples) -> Tensor | int:
    """The real values in one channel of each sample's `y`: (samples or 1, 1), or one number."""
    real, frames = batch.output_mask, batch.y.shape[2:-1].numel()
    return frames * (batch.y.shape[1] if real is None else real.sum(1, keepdim=True))


def mean_error(per_field: Tensor) -> float | None:
    """Of errors (samples, fields): over the samples that have one, and then over the fields."""
    return number(per_field.nanmean(0).nanmean())


def number(value: Tensor) -> float | None:
    return None if value.isnan() else value.item()


def _scores(sums: _Sums, channels: slice) -> dict[str, Any]:
    error = sums.error_l2[:, channels]
    return {
        "rel_l2": number(_ratio(error, sums.truth_l2[:, channels], order=2).nanmean()),
        "rmse": number(error.norm() / sums.entries[:, channels].sum().sqrt()),
        "max_error": sums.largest_error[:, channels].max().item(),
    }


def _ratio(error: Tensor, truth: Tensor, order: int) -> Tensor:
    """‖error‖ / ‖truth‖ from their channels' norms; NaN only where the truth is all zero."""
    size = truth.norm(order, dim=-1)
    return error.norm(order, dim=-1) / size.where(size > 0, torch.nan)
