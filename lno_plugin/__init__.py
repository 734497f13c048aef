"""The Latent Neural Operator: a learned PDE solver from any points to any points."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .nn import LNO
    from .surrogate.saving import load

__all__ = ["LNO", "load"]

# Imported on first use, so that `lno --help` and Hydra's plugin scan do not wait for torch.
_MODULES = {"LNO": ".nn", "load": ".surrogate.saving"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
