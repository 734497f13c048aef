"""Shape checks whose messages say what was expected and what came."""

import torch
from torch import Tensor

SHAREABLE = ("pos", "query", "weights")
_AXES = {
    "x": ("points", "in_channels"),
    "pos": ("points", "pos_dim"),
    "mask": ("points",),
    "weights": ("points",),
    "params": ("param_channels",),
    "query": ("queries", "pos_dim"),
    "query_mask": ("queries",),
    "query_features": ("queries", "query_channels"),
    "latent": ("n_stages", "n_latents", "latent_channels"),
}
_OPTIONAL_CHANNELS = {
    "x": "in_channels",
    "params": "param_channels",
    "query_features": "query_channels",
}


def check_shapes(sizes: dict[str, int], **tensors: Tensor | None) -> int:
    """Check the named arguments against a model's sizes and each other; return the batch size."""
    sizes = dict(sizes)
    for name, tensor in tensors.items():
        if name not in _AXES:
            raise TypeError(f"expected arguments among {', '.join(_AXES)}; got {name}")
        if tensor is None:
            _check_absent(name, sizes)
        elif not isinstance(tensor, Tensor):
            raise TypeError(f"{name}: expected a torch.Tensor, got {type(tensor).__name__}")
        elif name.endswith("mask") and tensor.dtype != torch.bool:
            raise TypeError(f"{name}: expected bool, True for real points, got {tensor.dtype}")
        else:
            _check_present(name, tuple(tensor.shape), sizes)
    check_real(**tensors)
    return sizes.get("batch", 1)


def check_real(**tensors: Tensor | None) -> None:
    """Refuse complex tensors, whose imaginary part a cast to a model's precision would drop."""
    for name, tensor in tensors.items():
        if tensor is not None and tensor.is_complex():
            raise ValueError(
                f"{name}: expected real numbers, got {tensor.dtype}; "
                "pass the real and imaginary parts as two channels"
            )


def _check_absent(name: str, sizes: dict[str, int]) -> None:
    has_channels = name in _OPTIONAL_CHANNELS and sizes.get(_OPTIONAL_CHANNELS[name])
    if name in ("pos", "query", "latent") or has_channels:
        raise ValueError(f"{name}: expected {_expected(name, sizes)}, got None")


def _check_present(name: str, shape: tuple[int, ...], sizes: dict[str, int]) -> None:
    axes = _AXES[name]
    leading, own = shape[: -len(axes)], shape[-len(axes) :]
    is_shared = name in SHAREABLE and leading in ((), (1,))
    if not is_shared:
        axes, own = ("batch", *axes), shape
    found = dict(zip(axes, own, strict=False))
    if len(own) != len(axes) or any(sizes.get(axis, n) != n for axis, n in found.items()):
        raise ValueError(f"{name}: expected {_expected(name, sizes)}, got {shape}")
    if 0 in (found.get("batch"), found.get("points")):
        raise ValueError(f"{name}: expected at least one sample and one point, got shape {shape}")
    sizes.update(found)


def _expected(name: str, sizes: dict[str, int]) -> str:
    batch, *rest = (f"{a}={sizes[a]}" if a in sizes else a for a in ("batch", *_AXES[name]))
    shared = f" or, if shared, ({', '.join(rest)})" if name in SHAREABLE else ""
    return f"shape ({batch}, {', '.join(rest)}){shared}"
