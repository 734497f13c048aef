"""`model=process`: the kernel stage with no network before it."""

import torch
from torch import Tensor, nn


class NoNetwork(nn.Module):
    """Answers with a constant, which the run's Gaussian process then takes the place of."""

    answers_anywhere = True

    def __init__(self, *, out_channels: int) -> None:
        super().__init__()
        self.constant = nn.Parameter(torch.zeros(out_channels))

    def forward(
        self, x: Tensor | None, pos: Tensor, query: Tensor | None = None, **others: Tensor
    ) -> Tensor:
        per_sample = others["params"] if x is None else x
        points = pos if query is None else query
        return self.constant.repeat(per_sample.shape[0], points.shape[-2], 1)
