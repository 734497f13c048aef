"""From command-line arguments to a composed Hydra config."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from ..support import registry
from ..support.paths import CONFIGS
from ..support.presets import GROUPS, preset

CHOICES = (*GROUPS, "train", "experiment")
_PATHS = ("out", "init", "run", "input", "table", "query", "output", "summary", "sensitivities")
_NEEDS_NO_QUOTES = re.compile(r"(?!null$|true$|false$|nan$|inf$)[a-z_/][\w./-]*", re.A | re.I)


def compose(
    command: str, arguments: list[str], data: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The command's config; `data`, if given, stands in for a choice from that group."""
    overrides = [_quoted(argument) for argument in (["data=given"] if data else []) + arguments]
    config = OmegaConf.load(CONFIGS / f"{command}.yaml")
    if "defaults" in config:
        choices, overrides = set_apart(overrides, CHOICES)
        config = _with_groups(command, choices, data)
    # Hydra would compose everything again for these, which takes longer than a prediction.
    _check_known(overrides, OmegaConf.to_container(config))
    for parsed in OverridesParser.create().parse_overrides(overrides):
        may_be_new = parsed.is_add() or parsed.is_force_add()
        OmegaConf.update(config, parsed.key_or_group, parsed.value(), force_add=may_be_new)
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise ValueError(f"expected {' '.join(f'{key}=...' for key in missing)}, got none")
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def _with_groups(command: str, choices: list[str], data: dict[str, Any] | None) -> DictConfig:
    with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"), _scratch_store() as store:
        if command != "train":  # which has all groups
            _check_known(choices, OmegaConf.to_container(hydra.compose(command)))
        for group, _, name in (choice.partition("=") for choice in choices):
            if data and (group, name) == ("data", "given"):
                store.store(group=group, name=name, node=data)
            elif not (CONFIGS / group / f"{name}.yaml").exists():  # a registered name needs none
                store.store(group=group, name=name, node=preset(group, name))
        return hydra.compose(command, choices)


def given(arguments: list[str]) -> dict[str, str]:
    """The arguments' values as they were typed, by key."""
    return {_key(argument): argument.partition("=")[2] for argument in arguments}


def set_apart(arguments: list[str], keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The arguments with one of these keys, and the others."""
    return [a for a in arguments if _key(a) in keys], [a for a in arguments if _key(a) not in keys]


def route(arguments: list[str], names: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The arguments for all of several runs, and those that start with one's name and a dot."""
    shared: list[str] = []
    single: dict[str, list[str]] = {name: [] for name in names}
    for argument in arguments:
        name, dot, rest = argument.partition(".")
        if dot and name in single:
            single[name].append(rest)
        else:
            shared.append(argument)
    return shared, single


def override(key: str, value: Any) -> str:
    """The argument that sets an option to a value, in Hydra's grammar."""
    return f"{key}={_spelled(value)}"


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_spelled(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return "null" if value is None else str(value)
    if _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return QuotedString(value.replace("${", "\\${"), Quote.double).with_quotes()


def describe(command: str, arguments: list[str]) -> str:
    """The command's options, which the config files' comments explain."""
    if command == "inspect":
        return "usage: lno inspect FILE|FOLDER|'PATTERN'"
    chosen = {"train": "default", "task": "steady", "model": "lno", "data": "darcy"}
    groups = {"train": [*chosen], "generate": ["data"]}.get(command, [])
    chosen |= given(arguments)
    files = [f"{command}.yaml", *(f"{group}/{chosen[group]}.yaml" for group in groups)]
    texts = [f"# {f}\n{(CONFIGS / f).read_text()}" for f in files if (CONFIGS / f).exists()]
    if "model" in groups and not (CONFIGS / f"model/{chosen['model']}.yaml").exists():
        options = OmegaConf.to_yaml(registry.options("model", chosen["model"]))
        texts.append(f"# model={chosen['model']}\n{options}")
    return "\n".join(texts)


@contextmanager
def _scratch_store() -> Iterator[ConfigStore]:
    """Hydra's store is global, and other apps in this process must not see our additions."""
    store = ConfigStore.instance()
    original, store.repo = store.repo, deepcopy(store.repo)
    try:
        yield store
    finally:
        store.repo = original


def _key(argument: str) -> str:
    return argument.partition("=")[0]


def _quoted(argument: str) -> str:
    """File names hold commas, brackets and accents, which Hydra's grammar takes only in quotes."""
    key, equals, value = argument.partition("=")
    if not equals or key.startswith("-"):
        raise ValueError(f"expected OPTION=VALUE, such as train.minutes=2, got {argument!r}")
    try:
        parsed = OverridesParser.create().parse_override(argument)
        if not parsed.is_sweep_override() and (key not in _PATHS or value == "null"):
            return argument
    except HydraException:
        if value[:1] + value[-1:] in ("[]", "{}"):
            raise ValueError(
                f"{key}: expected a list or dict with unusual names in quotes, "
                f"""as in '{key}=["u (m/s)",p]', got {value}"""
            ) from None
    if value.startswith(("'", '"')):
        return argument
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


def _check_known(overrides: list[str], defaults: Any) -> None:
    for key in map(_key, overrides):
        node, prefix = defaults, ""
        if key.startswith("+") and (group := key.lstrip("+")) in CHOICES:
            raise ValueError(f"expected {group}=NAME without a plus, got {key}")
        # Models and data sets check what is added to them; nothing would read other additions.
        if key.startswith("+") and key.lstrip("+").partition(".")[0] in ("data", "model"):
            continue
        for part in key.lstrip("+").split("."):
            if not isinstance(node, dict) or part not in node:
                known = (
                    [prefix + name for name in node] if isinstance(node, dict) else [prefix[:-1]]
                )
                raise ValueError(f"expected an option among {', '.join(known)}; got {key}")
            node, prefix = node[part], f"{prefix}{part}."
