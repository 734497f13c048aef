"""Trades time for memory: backward computes again what forward did not keep.

torch's `checkpoint` builds each tile's graph as it goes. Those small, lasting objects settle
between the tile's freed activations, and glibc cannot reuse a gap for an aligned block of the same
size, so the heap grows with every tile. Here all tiles run first, and then each gets one node.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint, get_device_states, set_device_states

from . import private

_SLOT = object()  # stands for a tensor, which only autograd may hold: it frees that after backward


def recomputed[T](network: nn.Module, work: Callable[..., T], cases: list[tuple]) -> list[T]:
    """work(*case) for each case, with none of its activations kept.

    The work may use the network's weights, and cases and results may be nested tuples. A tensor
    that reaches it in another way, as in a closure, gets its gradient from kept activations.
    """
    # The compiler plans memory itself, and a hook may take an activation into a loss of its own.
    if torch.compiler.is_compiling() or any(map(private.may_have_hooks, network.modules())):
        return [checkpoint(work, *case, use_reentrant=False) for case in cases]
    module = _Work(network, work)
    weights = dict(module.named_parameters())
    calls = [_Call(module, list(weights), _mapped(case, lambda _: _SLOT)) for case in cases]
    inputs = [[*weights.values(), *_tensors(case)] for case in cases]
    detached = [[tensor.detach() for tensor in tensors] for tensors in inputs]
    results = list(map(_Call.first, calls, detached, strict=True))
    return list(map(_attached, results, calls, detached, inputs, strict=True))


class _Work(nn.Module):
    def __init__(self, network: nn.Module, work: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.forward = network, work


class _Call:
    """The work on one case, as a function of the weights and then the case's tensors."""

    def __init__(self, module: _Work, weight_names: list[str], slots: tuple) -> None:
        self.module, self.weight_names, self.slots = module, weight_names, slots

    def first(self, inputs: Sequence[Tensor]) -> Any:
        self.kind = inputs[0].device.type
        self.autocast = torch.get_autocast_dtype(self.kind), torch.is_autocast_enabled(self.kind)
        self.host_state = torch.get_rng_state()
        self.devices, self.device_states = get_device_states(inputs[0])
        return self._run(inputs)

    def again(self, inputs: Sequence[Tensor]) -> Any:
        """With the precision and the random numbers of the first time."""
        with torch.random.fork_rng(self.devices, device_type=self.kind):
            torch.set_rng_state(self.host_state)
            if self.devices:
                set_device_states(self.devices, self.device_states, device_type=self.kind)
            with torch.autocast(self.kind, *self.autocast):
                return self._run(inputs)

    def _run(self, inputs: Sequence[Tensor]) -> Any:
        rest = iter(inputs)
        weights = {name: next(rest) for name in self.weight_names}
        return functional_call(self.module, weights, _mapped(self.slots, lambda _: next(rest)))


def _attached[T](result: T, call: _Call, detached: list[Tensor], inputs: list[Tensor]) -> T:
    """The result of the `detached` inputs, as one of the `inputs` themselves."""
    handed_on = dict(zip(map(id, detached), inputs, strict=True))
    made = iter(_Recompute.apply(call, len(inputs), *inputs, *_made(result, detached)))
    return _mapped(result, lambda t: handed_on[id(t)] if id(t) in handed_on else next(made))


class _Recompute(torch.autograd.Function):
    """Takes a call's inputs and then its results, and makes the results depend on the inputs."""

    @staticmethod
    def forward(ctx: Any, call: _Call, n_inputs: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.call = call
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors[:n_inputs])
        return tuple(result.detach() for result in tensors[n_inputs:])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        with torch.enable_grad():
            # Views of their own, or a gradient would count the paths from one input to another.
            inputs = [tensor.view_as(tensor) for tensor in ctx.saved_tensors]
            made = _made(ctx.call.again(inputs), inputs)
        used = [i for i, g in enumerate(gradients) if g is not None and made[i].requires_grad]
        wanted = [tensor for tensor in inputs if tensor.requires_grad]
        found = torch.autograd.grad(
            [made[i] for i in used],
            wanted,
            [gradients[i] for i in used],
            create_graph=torch.is_grad_enabled(),
            allow_unused=True,
        )
        by_input = dict(zip(map(id, wanted), found, strict=True))
        return None, None, *(by_input.get(id(tensor)) for tensor in inputs), *gradients


def _tensors(nested: Any) -> list[Tensor]:
    if isinstance(nested, tuple):
        return [tensor for part in nested for tensor in _tensors(part)]
    return [nested] if isinstance(nested, Tensor) else []


def _made(result: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
    """A result's tensors, but for those that were only handed on."""
    handed_on = set(map(id, inputs))
    return [tensor for tensor in _tensors(result) if id(tensor) not in handed_on]


def _mapped(nested: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(nested, tuple):
        return getattr(nested, "_make", tuple)(_mapped(part, change) for part in nested)
    return change(nested) if isinstance(nested, Tensor) or nested is _SLOT else nested
