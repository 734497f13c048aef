"""Trades time for memory: backward computes again what forward did not keep."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

T = TypeVar("T")


def recomputed(network: nn.Module, work: Callable[..., T], *arguments: Any) -> T:
    """`work(*arguments)`, which uses the network's weights, with none of its activations kept."""
    if torch.compiler.is_compiling():
        return checkpoint(work, *arguments, use_reentrant=False)
    # By the time of backward, a caller's `functional_call` has taken back the weights that it lent.
    module = _Work(network, work)
    weights = dict(module.named_parameters()) | dict(module.named_buffers())
    return checkpoint(functional_call, module, weights, arguments, use_reentrant=False)


class _Work(nn.Module):
    def __init__(self, network: nn.Module, work: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.forward = network, work
