"""Every use of a private torch API. Where torch lacks one, the answer is the cautious one, and
the operator runs without the shortcut that it serves."""

import math
from collections.abc import Callable
from importlib import import_module
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as every_module

_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")


def _find(module: str, name: str) -> Any:
    try:
        return attrgetter(name)(import_module(module))
    except ImportError, AttributeError:
        return None


_are_transforms_active = _find("torch", "_C._are_functorch_transforms_active")
_has_bf16_instructions = _find("torch.cpu", "_is_avx512_bf16_supported")
_linear_pointwise = _find("torch", "ops.mkldnn._linear_pointwise")
_DispatchMode = _find("torch.utils._python_dispatch", "TorchDispatchMode")


def has_fast_bf16(device: str) -> bool:
    """Whether "cpu" or "cuda" has instructions for bfloat16. Without, it is many times slower
    than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return _has_bf16_instructions is not None and _has_bf16_instructions()


def is_transforming() -> bool:
    """Whether forward-mode AD or a transform of `torch.func` may be at work. Neither takes
    checkpoints, fused attention or oneDNN's products."""
    if _are_transforms_active is None or _are_transforms_active():
        return True
    return getattr(forward_ad, "_current_level", 0) >= 0


def may_have_hooks(module: nn.Module) -> bool:
    """Whether calling `module` may run more than its `forward`."""
    return any(
        getattr(module, f"_{kind}", True) or getattr(every_module, f"_global_{kind}", True)
        for kind in _HOOKS
    )


class UncastModule(nn.Module):
    """A module whose tensors follow it to a device, but keep their precision when it is cast."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        def without_cast(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return changed if changed.dtype == tensor.dtype else tensor.to(changed.device)

        return super()._apply(without_cast, recurse)


def has_onednn_linear() -> bool:
    """Whether `onednn_linear` can be called."""
    return _linear_pointwise is not None


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, then: str = "none") -> Tensor:
    """`F.linear` by oneDNN, with no gradient; `then="gelu"` applies that in the same pass."""
    # Any other strides would get a reference kernel, a thousand times slower.
    dense = weight if weight.T.is_contiguous() else weight.contiguous()
    return _linear_pointwise(x, dense, bias, then, [], "none")


def onednn_flop_formulas() -> dict[Any, Callable[..., int]]:
    """The `custom_mapping` with which torch's `FlopCounterMode` counts `onednn_linear`."""

    def flops(x: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
        return 2 * math.prod(x) * weight[0]

    return {_linear_pointwise: flops} if has_onednn_linear() else {}


def peak_tensor_bytes(work: Callable[[], object]) -> int | None:
    """Run `work`, and return the most that the tensors which it made took up at once.

    Unlike the process's memory, this is the same in every run and on every device. Where torch
    cannot tell, nothing is run and the answer is None.
    """
    if _DispatchMode is None:
        return None
    live: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
    peak = 0

    class Watch(_DispatchMode):  # type: ignore[valid-type, misc]
        def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            nonlocal peak
            result = func(*args, **kwargs or {})
            for made in result if isinstance(result, tuple | list) else [result]:
                if isinstance(made, Tensor):
                    live[made.untyped_storage()] = made.untyped_storage().nbytes()
            peak = max(peak, sum(live.values()))
            return result

    with Watch():
        work()
    return peak
