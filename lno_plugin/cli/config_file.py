"""`config=FILE`: options from a YAML file, laid out as a run's config.yaml is."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..support.presets import read_yaml
from .config import CHOICES, given, override, set_apart


def expand(arguments: list[str]) -> list[str]:
    """With the file's options in its place. Those that are typed come later, so they win."""
    named, typed = set_apart(arguments, ("config",))
    from_files: list[str] = []
    for argument in named:
        path = Path(argument.partition("=")[2]).expanduser()
        try:
            content = read_yaml(path)
        except yaml.YAMLError as error:
            raise ValueError(f"config: {' '.join(str(error).split())}") from error
        if not isinstance(content, dict):
            raise ValueError(f"config: expected options by name in {path}, got a list")
        content.pop("fingerprint", None)
        from_files += _overrides(content)
    replaced = set(given(typed))
    if replaced & {"train.minutes", "train.epochs"}:
        replaced |= {"train.minutes", "train.epochs"}
    return set_apart(from_files, tuple(replaced))[1] + typed


def _overrides(content: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in content.items():
        if not isinstance(value, dict) or key == "quantities":
            yield override(f"{prefix}{key}", value)
        elif key not in CHOICES:  # one model's options in a comparison, or one stage's
            yield from _overrides(value, f"{prefix}{key}.")
        else:
            if "name" in value:
                yield override(f"{prefix}{key}", value.pop("name"))
            # A model has more options than its config lists; it checks them itself.
            adding = "++" if key == "model" else ""
            yield from (override(f"{prefix}{adding}{key}.{k}", v) for k, v in value.items())
