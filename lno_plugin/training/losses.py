"""The loss, which follows the errors that are reported."""

import torch
from torch import Tensor

from ..data import Samples
from ..data.scaling import Scaler
from ..evaluation.errors import norms
from .ranks import Ranks

# A sample that is (nearly) zero would outweigh all others, so none counts as smaller than this
# share of a typical one.
_SMALLEST = 0.01
_ALONE = Ranks()


class RelativeLoss:
    """The relative L2 or L1 error, with each field scaled so that predicting its mean costs
    about 1. Without that scale, a field with a large offset would hardly count."""

    def __init__(self, scaler: Scaler, fields: dict[str, int], kind: str = "l2") -> None:
        self.order = {"l1": 1, "l2": 2}[kind]

        def per_field(channels: Tensor) -> Tensor:
            return torch.stack(
                [part.norm(self.order) for part in channels.split([*fields.values()])]
            )

        self.sizes = per_field(torch.hypot(scaler.scale, scaler.shift))
        self.factors = self.sizes / per_field(scaler.scale)

    def __call__(self, prediction: Tensor, batch: Samples, ranks: Ranks = _ALONE) -> Tensor:
        def whole(parts: Tensor) -> Tensor:
            shards = ranks.stack_shards(parts)
            return shards[0] if len(shards) == 1 else shards.norm(self.order, dim=0)

        error = whole(norms(prediction - batch.y, batch, self.order))
        floor = self.sizes.to(error.device) * _SMALLEST * self._points(batch) ** (1 / self.order)
        truth = whole(norms(batch.y, batch, self.order)).maximum(whole(floor))
        return (error / truth * self.factors.to(error.device)).mean()

    def _points(self, batch: Samples) -> Tensor | int:
        real = batch.output_mask
        points = batch.y.shape[1] if real is None else real.sum(1, keepdim=True).clamp_min(1)
        return points * batch.y.shape[2:-1].numel()
