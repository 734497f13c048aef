"""The named configs in configs/, for Python callers. Hydra is left alone: their app may use it."""

from typing import Any, cast

from omegaconf import OmegaConf

from . import registry
from .paths import CONFIGS

# The groups whose choices may also be registered names without a file.
GROUPS: dict[str, registry.Kind] = {"data": "dataset", "model": "model", "task": "task"}


def preset(group: str, name: str) -> dict[str, Any]:
    """What `group=name` gives on the command line."""
    files = [path.stem for path in (CONFIGS / group).glob("*.yaml")]
    registered = registry.names(GROUPS[group]) if group in GROUPS else []
    if name not in (known := sorted({*files, *registered})):
        raise ValueError(f"{group}: expected one of {', '.join(known)}, got {name!r}")
    if name not in files:
        return {"name": name} | registry.options(GROUPS[group], name)
    own = read_yaml(CONFIGS / group / f"{name}.yaml")
    inherited: dict[str, Any] = {}
    for parent in own.pop("defaults", []):
        if parent != "_self_":
            inherited |= preset(group, parent)
    return inherited | own


def read_yaml(path: Any) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path), resolve=True))
