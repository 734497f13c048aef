"""A CUDA card made of CPU tensors, whose storages remember that they were sent to it.

It has a card's rules and not its kernels: operands lie on one device, NumPy reads only the host,
FFTs take no bfloat16, products round to TF32 if that is switched on, and reading a value waits.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CARD, HOST = torch.device("cuda", 0), torch.device("cpu")
PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.baddbmm)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


def place(tensor):
    """None for what torch made inside an operation, which suits either device."""
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "place", HOST)


def put(results, device):
    with torch._C.DisableTorchFunction():
        for tensor in tensors_in(results):
            tensor.untyped_storage().place = device
    return results


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def as_tf32(tensor):
    """With 10 bits after the point."""
    if tensor.dtype != torch.float32:
        return tensor
    return ((tensor.view(torch.int32) + 2**12) & -(2**13)).view(torch.float32)


class Card(TorchDispatchMode):
    """Sees every kernel, those of backward too. `waits` lists what the host has waited for."""

    def __init__(self):
        super().__init__()
        self.kernels, self.waits, self.dtypes = 0, [], set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket
        if name in (aten.copy_, aten.set_):
            return func(*args, **kwargs)
        operands = tensors_in(args, kwargs)
        places = set(map(place, operands))
        if CARD not in places:
            return put(func(*args, **kwargs), HOST if HOST in places else None)

        self.kernels += 1
        self.dtypes |= {operand.dtype for operand in operands}
        if name in INDEXING:  # the indices may come from the host
            operands = tensors_in(args[0], args[2:])
        if any(place(operand) == HOST and operand.ndim for operand in operands):
            raise RuntimeError(f"{func}: expected all tensors on one device")
        if _has_to_read(func, args):
            self.waits.append(str(func))
        if name in PRODUCTS and torch.backends.cuda.matmul.fp32_precision == "tf32":
            args = (*args[:-2], *tree_map_only(Tensor, as_tf32, args[-2:]))
        return put(func(*args, **kwargs), CARD)


def _has_to_read(func, args):
    if func.overloadpacket in INDEXING:
        return any(index.dtype == torch.bool for index in tensors_in(args[1]))
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags))


class Calls(TorchFunctionMode):
    """Answers Python's questions about devices, and keeps "cuda" from reaching torch."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        is_on_card = bool(args) and isinstance(args[0], Tensor) and place(args[0]) == CARD
        if is_on_card:
            if func in _ANSWERS:
                return _ANSWERS[func]
            if func in (Tensor.numpy, Tensor.__array__):
                raise TypeError("can't convert a cuda tensor to numpy")
            if func is torch.fft.rfftn and args[0].dtype == torch.bfloat16:
                raise RuntimeError("cuFFT has no bfloat16")
            if func is Tensor.__deepcopy__:
                return put(func(*args), CARD)
            if func is Tensor.tolist:
                self.card.waits.append("tolist")
        if func is Tensor.cpu:
            return self._moved(args[0], HOST)
        if func is Tensor.to:
            device, dtype, *_ = _parse_to(*args[1:], **kwargs)
            cast = args[0].to(dtype or args[0].dtype, copy=kwargs.get("copy", False))
            return self._moved(cast, device or place(args[0]) or HOST)
        if func is not torch._C._nn._parse_to and kwargs.get("device") is not None:
            return self._moved(func(*args, **kwargs | {"device": HOST}), kwargs["device"])
        result = func(*args, **kwargs)
        return result if tensors_in(args, kwargs) else put(result, HOST)

    def _moved(self, tensor, device):
        source, target = place(tensor), CARD if torch.device(device).type == "cuda" else HOST
        if source in (target, None):
            return put(tensor, target)
        if target == HOST:
            self.card.waits.append("a copy to the host")
        moved = put(tensor.clone(), target)
        if moved.requires_grad:
            moved.register_hook(lambda gradient: put(gradient.clone(), source))
        return moved


_ANSWERS = {Tensor.device.__get__: CARD, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}


def _parse_to(*args, copy=False, **kwargs):
    if args and isinstance(args[0], Tensor):
        return place(args[0]), args[0].dtype
    return torch._C._nn._parse_to(*args, **kwargs)


@contextmanager
def simulated_card(total_memory=80 * 10**9):
    """Within this, torch has one CUDA device. Its autocast is the CPU's."""
    start_autocast = torch.autocast.__init__
    is_enabled, get_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype

    def on_the_cpu(self, device_type, *args, **kwargs):
        start_autocast(self, "cpu", *args, **kwargs)

    properties = SimpleNamespace(total_memory=total_memory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.autocast, "__init__", on_the_cpu)
        patch.setattr(torch, "is_autocast_enabled", lambda device="cuda": is_enabled("cpu"))
        patch.setattr(torch, "get_autocast_dtype", lambda device: get_dtype("cpu"))
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
        patch.setattr(torch.cuda, "set_device", lambda device: None)
        patch.setattr(Tensor, "pin_memory", Tensor.clone)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
        # It records no graphs, so every step is taken as those before a recording are.
        stream = SimpleNamespace(wait_stream=lambda other: None)
        patch.setattr("lno_plugin.training.replaying.MAX_GRAPHS", 0)
        for name in ("Stream", "current_stream", "graph_pool_handle"):
            patch.setattr(torch.cuda, name, lambda: stream)
        patch.setattr(torch.cuda, "stream", nullcontext)
        patch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
        with Card() as card, Calls(card):
            yield card
