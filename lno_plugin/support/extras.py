"""Heavy libraries that only some formats and generators need."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}: install lno-plugin with its [{extra}] extra"
        ) from error
