"""Masks and quadrature weights."""

import torch
from torch import Tensor


def zero_padding(tensor: Tensor, mask: Tensor | None) -> Tensor:
    """Zeros where `mask` is False. What the batch shares keeps the points that any sample uses."""
    if mask is None:
        return tensor
    if tensor.shape[0] != mask.shape[0]:
        mask = mask.any(0, keepdim=True)
    return tensor.where(mask[..., None], 0)  # not a product with the mask: padding may be NaN


def log_weights(weights: Tensor | None, mask: Tensor | None, pos: Tensor) -> Tensor | None:
    """log w as (batch or 1, points, 1), and -∞ for padding."""
    if weights is None and mask is None:
        return None
    weights = torch.ones_like(pos[:1, :, 0]) if weights is None else torch.atleast_2d(weights)
    counts = weights != 0 if mask is None else (weights != 0) & mask
    logs = weights.where(counts, 1).log().where(counts, -torch.inf)
    return logs.to(torch.promote_types(pos.dtype, torch.float32))[..., None]
