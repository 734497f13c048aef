"""Trades time for memory: backward computes again what forward did not keep."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

T = TypeVar("T")


class Recomputer:
    """Runs work that uses a network's present weights, and keeps none of its activations."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.weights: dict[str, Any] = dict(network.named_parameters(prefix="network"))
        self.slots = [
            (module, name, weight)
            for module in network.modules()
            for name, weight in module.named_parameters(recurse=False)
        ]

    def __call__(self, work: Callable[..., T], *arguments: Any) -> T:
        return checkpoint(self._with_these_weights, work, *arguments, use_reentrant=False)

    def _with_these_weights(self, work: Callable[..., T], *arguments: Any) -> T:
        if all(getattr(module, name) is weight for module, name, weight in self.slots):
            return work(*arguments)
        # A caller's `functional_call` lent them to the network, and has taken them back.
        return functional_call(_Work(self.network, work), self.weights, arguments)


class _Work(nn.Module):
    def __init__(self, network: nn.Module, work: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.forward = network, work
