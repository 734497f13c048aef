"""What a loss of one's own is given, and derivatives for it."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..data import Samples


class Batch(NamedTuple):
    """A training batch in the data's units, with the shapes of `LNO`'s arguments.

    `query` (B, Q, d) holds the positions that the prediction and the targets `y` (B, Q, C) lie at.
    Where `query_mask` (B, Q) is false, or a field does not exist, both are zero. What the data
    lacks is None.
    """

    y: Tensor
    query: Tensor
    pos: Tensor
    x: Tensor | None = None
    params: Tensor | None = None
    weights: Tensor | None = None
    mask: Tensor | None = None
    query_mask: Tensor | None = None
    query_features: Tensor | None = None


Loss = Callable[[Tensor, Batch], Tensor]


def derivative(u: Tensor, query: Tensor) -> Tensor:
    """∂u/∂query as (B, Q, d), for one channel `u` (B, Q) or (B, Q, 1) of the answers at `query`.

    The result can be differentiated again: `derivative(derivative(u, q)[..., 0], q)[..., 0]` is
    the second derivative along the first axis.
    """
    if u.numel() != query.shape[:-1].numel():
        raise ValueError(
            f"u: expected one value for each of the queries {(*query.shape,)}, got {(*u.shape,)}"
        )
    if not query.requires_grad:
        raise ValueError(
            "query: expected one that requires gradients; in training, that takes a model with "
            "queries and, on changing meshes, walls=[]"
        )
    # Each answer depends on its own query alone, so one backward pass gives all derivatives.
    return torch.autograd.grad(u.sum(), query, create_graph=True)[0]


def with_own_queries(batch: Samples, model: nn.Module) -> Samples:
    """Each sample gets queries of its own, which its answers can be differentiated by."""
    if "query" not in inspect.signature(model.forward).parameters:
        return batch
    query = batch.output_pos.expand(len(batch), -1, -1).clone().requires_grad_()
    return batch.updated(query=query, query_mask=batch.output_mask)


def call_loss(loss: Loss, prediction: Tensor, batch: Samples) -> Tensor:
    tensors = {name: t for name, t in batch.tensors.items() if name in Batch._fields}
    tensors |= {"query": batch.output_pos, "y": batch.zero_padding(batch.y)}
    value = loss(prediction, Batch(**tensors)._replace(query_mask=batch.output_mask))
    if not isinstance(value, Tensor) or value.numel() != 1:
        found = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
        raise ValueError(f"loss: expected it to return a tensor with one number, got {found}")
    return value.squeeze()
