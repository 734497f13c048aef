"""`torch.compile` for single calls of a module, which itself stays as it is."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import nn


def compiled(module: nn.Module) -> Callable[..., Any]:
    return partial(_compiled_call(), module)


@cache
def _compiled_call() -> Callable[..., Any]:
    return torch.compile(_call, dynamic=False)


def _call(module: nn.Module, *arguments: Any) -> Any:
    return module(*arguments)
