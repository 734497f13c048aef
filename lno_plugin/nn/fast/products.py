"""Matrix products: which precision they run in, and which of PyTorch's CPU libraries runs them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeGuard

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from . import private

# PyTorch gives float32 products to MKL, which leaves half of an AMD core's AVX-512 units idle.
# oneDNN uses them all, but takes longer to start. On Intel's cores, MKL is the faster, unless
# oneDNN can apply the GELU on its way.
_IS_INTEL = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_PREFERS_ONEDNN = _HAS_AVX512 and not _IS_INTEL
_MIN_MULTIPLICATIONS = 2**22
_FEW_INPUTS = 16
_ONEDNN_TYPES = (torch.float32, torch.bfloat16)
_ORDINARY_TENSORS = (Tensor, nn.Parameter)


def reduced(tensor: Tensor) -> Tensor:
    """In autocast's precision, so that the elementwise work that follows is cheaper too."""
    device = tensor.device.type
    if torch.is_autocast_enabled(device) and tensor.dtype == torch.float32:
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, by oneDNN where that is faster."""
    suits = _PREFERS_ONEDNN and type(weight) in _ORDINARY_TENSORS and _suits_onednn(x, len(weight))
    if suits and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
        return _OneDNNLinear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


def is_plain(layer: nn.Module) -> TypeGuard[nn.Linear]:
    """Whether a layer is x ↦ Wx + b and no more, so that its weights may stand in for a call.

    One with a hook, a wrapper, a parametrisation or quantised weights has to be called.
    """
    return (
        type(layer) in (nn.Linear, Linear)
        and "forward" not in vars(layer)
        and type(layer.weight) in _ORDINARY_TENSORS
        and not private.may_have_hooks(layer)
    )


def gelu_of_linear(x: Tensor, layer: nn.Module) -> Tensor:
    """GELU(layer(x)), in one pass over memory unless a gradient will need what lies between."""
    may_fuse = _HAS_AVX512 and _suits_onednn(x, x.shape[-1]) and not _needs_gradient(x, layer)
    if may_fuse and is_plain(layer) and (weight := reduced(layer.weight)).dtype in _ONEDNN_TYPES:
        return private.onednn_linear(reduced(x), weight, layer.bias, then="gelu")
    return F.gelu(layer(x))


def in_a_row(x: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
    """second(first(x)). Two plain Linears cost one product for each row."""
    if is_plain(first) and is_plain(second):
        return linear(x, second.weight @ first.weight, second(first.bias))
    return second(first(x))


def exact_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear map that autocast and TF32 leave alone: neither can tell nearby points apart."""
    if _may_take_tf32(weight):
        # TF32's switch is the whole process's, and backward reads it anew. float64 needs none.
        wide = F.linear(x.double(), weight.double(), None if bias is None else bias.double())
        return wide.float()
    if not torch.is_autocast_enabled(x.device.type):
        return F.linear(x.to(weight.dtype), _for_few_inputs(weight), bias)
    with torch.autocast(x.device.type, enabled=False):
        return exact_linear(x, weight, bias)


def batched(left: Tensor, right: Tensor, transpose: bool = False) -> Tensor:
    """left @ right, or leftᵀ @ right. Unlike `@`, it does not copy what the batch shares."""
    batch = right.shape[0] if left.shape[0] == 1 else left.shape[0]
    left = left.to(right.dtype)
    is_copied = left.dtype == torch.bfloat16 and left.shape[0] == 1  # by `bmm`, for each sample
    # One by one, gradients keep their operands' layout, and a shared one's are summed as they come.
    gains = left.requires_grad or is_copied or _PREFERS_ONEDNN
    if gains and _is_large_on_cpu(left, right.shape[-1], left.shape[0]):
        pairs = zip(_each(left, batch), _each(right, batch), strict=True)
        return torch.stack([linear(a.T if transpose else a, b.T) for a, b in pairs])
    left = left.mT if transpose else left
    return torch.bmm(left.expand(batch, -1, -1), right.expand(batch, -1, -1))


def without_float16(device: str) -> AbstractContextManager[Any]:
    """For training without a gradient scaler, where each point's small share of a gradient
    underflows in float16: within this, such an autocast runs in bfloat16, or else not at all."""
    if torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.float16:
        if private.has_fast_bf16(device):
            return torch.autocast(device, torch.bfloat16)
        return torch.autocast(device, enabled=False)
    return nullcontext()


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(q kᵀ / √width) v, by the fused kernel where that works and is faster."""
    has_slow_backward = q.is_cpu and q.dtype == torch.bfloat16
    if has_slow_backward or private.is_transforming():
        return ((q * q.shape[-1] ** -0.5) @ k.mT).softmax(-1) @ v
    return F.scaled_dot_product_attention(q, k, v)


def twice_differentiable(pos: Tensor) -> AbstractContextManager[Any]:
    """Within this, attention has second derivatives if `pos` may need them; fused, it has none."""
    return sdpa_kernel(SDPBackend.MATH) if pos.requires_grad else nullcontext()


class Linear(nn.Linear):
    """`nn.Linear`, by the faster library."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class ExactLinear(nn.Linear):
    """A Linear in the weights' own precision, for coordinates and for the final output."""

    def forward(self, x: Tensor) -> Tensor:
        return exact_linear(x, self.weight, self.bias)


def _for_few_inputs(weight: Tensor) -> Tensor:
    """Laid out by columns, a matrix with few of them gets its gradient several times as fast."""
    is_narrow = weight.shape[1] < _FEW_INPUTS < weight.shape[0]
    return weight.T.contiguous().T if is_narrow and weight.requires_grad else weight


def _may_take_tf32(weight: Tensor) -> bool:
    if not weight.is_cuda or weight.dtype != torch.float32:
        return False
    # The compiler cannot read the switch.
    return torch.compiler.is_compiling() or torch.backends.cuda.matmul.fp32_precision == "tf32"


def _each(matrices: Tensor, batch: int) -> Sequence[Tensor]:
    return [matrices.squeeze(0)] * batch if len(matrices) == 1 else matrices.unbind()


def _is_large_on_cpu(x: Tensor, outputs: int, parts: int = 1) -> bool:
    return (
        x.is_cpu
        and not torch.compiler.is_compiling()
        and x.numel() * outputs >= parts * _MIN_MULTIPLICATIONS
    )


def _needs_gradient(x: Tensor, layer: nn.Module) -> bool:
    return torch.is_grad_enabled() and any(t.requires_grad for t in (x, *layer.parameters()))


def _suits_onednn(x: Tensor, outputs: int) -> bool:
    return (
        _is_large_on_cpu(x, outputs)
        and private.has_onednn_linear()
        and not private.is_transforming()
    )


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        # A transposed first operand is copied, so that had better be the smaller one.
        if bias is None and x.ndim == 2 and x.T.is_contiguous() and len(x) > len(weight):
            return private.onednn_linear(weight, x, None).T
        return private.onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        rows = gradient.flatten(0, -2)
        return (
            linear(gradient, weight.T) if needed[0] else None,
            linear(rows.T, x.flatten(0, -2).T) if needed[1] else None,
            rows.sum(0) if needed[2] else None,
        )
