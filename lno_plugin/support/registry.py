"""Finds models, data sets, readers, tasks, trainers and commands by name, through entry points."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any, Literal

Kind = Literal["model", "dataset", "reader", "task", "trainer", "command"]
_FROM_THE_DATA = ("in_channels", "out_channels", "pos_dim", "param_channels", "query_channels")


def names(kind: Kind) -> list[str]:
    return sorted(_entries(kind).names)


def find(kind: Kind, name: str) -> Callable[..., Any]:
    if name not in names(kind):
        raise ValueError(f"{kind}: expected one of {', '.join(names(kind))}, got {name!r}")
    entry = _entries(kind)[name]
    try:
        return entry.load()
    except ModuleNotFoundError as error:
        if not entry.extras or entry.dist is None:
            raise
        raise ModuleNotFoundError(
            f"{kind} {name} needs {error.name}: install {entry.dist.name} with its "
            f"[{','.join(entry.extras)}] extra"
        ) from error


def name_of(kind: Kind, factory: type) -> str:
    """The name that a class is registered under; empty if it is not."""
    for entry in _entries(kind):
        if entry.attr == factory.__name__ and entry.load() is factory:
            return entry.name
    return ""


def options(kind: Kind, name: str) -> dict[str, Any]:
    """The factory's arguments that a config can hold, with their defaults."""
    return {
        p.name: p.default
        for p in inspect.signature(find(kind, name)).parameters.values()
        if isinstance(p.default, int | float | str | list | tuple | None)
        and not (kind == "model" and p.name in _FROM_THE_DATA)
    }


def accepted(factory: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    """Those of the `offered` arguments that the factory takes."""
    known = inspect.signature(factory).parameters
    if any(p.kind is p.VAR_KEYWORD for p in known.values()):
        return offered
    return {key: value for key, value in offered.items() if key in known}


def call(label: str, factory: Callable[..., Any], /, **options: Any) -> Any:
    if unknown := sorted(options.keys() - accepted(factory, options).keys()):
        known = ", ".join(inspect.signature(factory).parameters)
        raise ValueError(f"{label}: expected options among {known}; got {', '.join(unknown)}")
    return factory(**options)


def create(kind: Kind, name: str, /, **options: Any) -> Any:
    return call(f"{kind} {name}", find(kind, name), **options)


def _entries(kind: Kind) -> EntryPoints:
    return _installed(tuple(sys.path)).select(group=f"lno_plugin.{kind}s")


@cache
def _installed(search_path: tuple[str, ...]) -> EntryPoints:
    """Reading every package's metadata is slow, so it is done once for each search path."""
    return entry_points()
