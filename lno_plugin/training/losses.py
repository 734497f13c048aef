"""The built-in losses. Each is relative, and gives every channel the same say."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..baselines.inputs import GridFinder
from ..data import Samples
from ..data.scaling import Scaler
from ..evaluation.errors import channels_of, count_entries, norms
from ..evaluation.gauge import Gauge
from ..surrogate import Surrogate
from .ranks import Ranks

# From a prediction and its batch to each sample's loss.
Criterion = Callable[[Tensor, Samples, Ranks], Tensor]

# A sample that is (nearly) zero would outweigh all others, so none counts as smaller than this
# share of a typical one.
_SMALLEST = 0.01


class RelativeLoss:
    """Each channel's error in units of its deviation, over the amplitude of the sample's field.

    Predicting a channel's mean costs about 1, whatever its unit and its offset.
    """

    def __init__(self, scaler: Scaler, fields: dict[str, int], order: int = 2) -> None:
        self.order, self.deviations = order, scaler.scale
        self.typical = torch.hypot(scaler.scale, scaler.shift)
        # A product with this takes the mean over each field's channels.
        self.field_means = scaler.scale.new_zeros(len(scaler.scale), len(fields))
        for column, (name, channels) in enumerate(channels_of(fields).items()):
            self.field_means[channels, column] = 1 / fields[name]

    def __call__(self, prediction: Tensor, batch: Samples, ranks: Ranks) -> Tensor:
        order, device = self.order, prediction.device
        error = ranks.join_norms(norms(batch.zero_padding(prediction - batch.y), order), order)
        truth = ranks.join_norms(norms(batch.zero_padding(batch.y), order), order)
        means = self.field_means.to(device)
        powers = (truth / self.typical.to(device)) ** order @ means
        least = _SMALLEST**order * ranks.add_shards(count_entries(batch))
        amplitudes = powers.clamp_min(least).clamp_min(_SMALLEST**order) ** (1 / order)
        return (error / self.deviations.to(device) @ means / amplitudes).mean(1)


class StandardisedLoss:
    """The relative L2 error of the standardised targets, as the LNO paper trains on."""

    def __init__(self, surrogate: Surrogate) -> None:
        self.scaler = surrogate.scalers["y"]

    def __call__(self, prediction: Tensor, batch: Samples, ranks: Ranks) -> Tensor:
        def size(values: Tensor) -> Tensor:
            return ranks.join_norms(norms(batch.zero_padding(values), 2), 2).norm(dim=1)

        truth = self.scaler(batch.y)
        return size(self.scaler(prediction) - truth) / size(truth).clamp_min(_SMALLEST)


class H1Loss:
    """The relative error of the standardised targets and their slopes, on a grid."""

    def __init__(self, surrogate: Surrogate) -> None:
        self.scalers, self.grids = surrogate.scalers, GridFinder("train.loss=h1")

    def __call__(self, prediction: Tensor, batch: Samples, ranks: Ranks) -> Tensor:
        pos = self.scalers["pos"](batch.output_pos)
        grid = self.grids.find(pos, batch.output_mask)
        coordinates = grid.fold(pos[:1])

        def size(values: Tensor) -> Tensor:
            image = grid.fold(values)
            parts = [image]
            for axis in range(pos.shape[-1]):
                spacing = coordinates[:, axis : axis + 1].diff(dim=axis + 2)
                parts.append(image.diff(dim=axis + 2) / spacing)
            return torch.cat([part.flatten(2) for part in parts], dim=2).norm(dim=2)

        truth = self.scalers["y"](batch.y)
        error = size(self.scalers["y"](prediction) - truth)
        return (error / size(truth).clamp_min(_SMALLEST * pos.shape[1] ** 0.5)).mean(1)


def criterion_of(loss: str, surrogate: Surrogate) -> Criterion:
    """The named loss on the fields, plus that on the quantities which have a weight."""
    of_fields, gauge = LOSSES[loss](surrogate), Gauge.from_plain(surrogate.description.gauge)
    if not any(quantity.weight for quantity in gauge.quantities.values()):
        return of_fields
    return lambda y, batch, ranks: of_fields(y, batch, ranks) + gauge.loss(y, batch)


def _relative(surrogate: Surrogate, order: int) -> Criterion:
    return RelativeLoss(surrogate.scalers["y"], surrogate.description.fields, order)


LOSSES: dict[str, Callable[[Surrogate], Criterion]] = {
    "l2": partial(_relative, order=2),
    "l1": partial(_relative, order=1),
    "h1": H1Loss,
    "standardised": StandardisedLoss,
}
