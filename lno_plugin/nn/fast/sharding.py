"""Sums over ranks, for a sample whose points are shared out among them."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..phca import Pooled


def merge_across(pooled: Pooled, group: Any) -> Pooled:
    """All ranks' points, pooled. Only tokens travel."""
    shift = pooled.shift.detach().expand(*pooled.total.shape[:2], 1).clone()
    dist.all_reduce(shift, dist.ReduceOp.MAX, group)
    scale = (pooled.shift - shift).exp()
    sums = sum_across(torch.cat([pooled.mass * scale, pooled.total * scale], dim=-1), group)
    return Pooled(shift, sums[..., :1], sums[..., 1:])


def sum_across(tensor: Tensor, group: Any = None) -> Tensor:
    """The sum of all ranks' tensors, on each of them, with gradients."""
    return _Sum.apply(tensor, group)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, group: Any) -> Tensor:
        ctx.group = group
        total = tensor.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return sum_across(gradient, ctx.group), None
