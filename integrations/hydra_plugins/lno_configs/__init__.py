"""Offers lno-plugin's configs to the Hydra apps that ask for one, and hides them from all others.

Hydra reads `train=false` as a choice from a group as soon as any source has that group, and it
tells a source neither the override in question nor which other sources there are. So this source
looks both up in the calls that led to it, and has no groups where it cannot find them.

Hydra imports this at the start of every app: no torch.
"""

import inspect
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import Overrides, create_defaults_list
from hydra.core.config_search_path import ConfigSearchPath
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin

from lno_plugin.support.paths import CONFIGS

GROUPS = ("model", "data", "task", "train")


class LNOSearchPathPlugin(SearchPathPlugin):
    """How Hydra comes to know of `LNOConfigSource`."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append("lno-plugin", f"lno://{CONFIGS}")


class LNOConfigSource(FileConfigSource):
    """The configs in `GROUPS`, for an app that names one and has none of that name itself."""

    @staticmethod
    def scheme() -> str:
        return "lno"

    def available(self) -> bool:
        return True

    def is_config(self, config_path: str) -> bool:
        if not self._holds(config_path):
            return False
        # An app's structured configs and its `hydra.searchpath` are searched after plugins.
        return not any(other.is_config(config_path) for other in self._others())

    def is_group(self, config_path: str) -> bool:
        """Only to an override that adds one of our configs, or changes a defaults list's choice."""
        if config_path not in GROUPS:
            return False
        override = _variables_of(Overrides.__init__).get("override")
        if override is None or any(other.is_group(config_path) for other in self._others()):
            return False
        if override.is_add():
            return self._holds(f"{config_path}/{override.value()}")
        key = override.get_key_element().removeprefix("~")
        return not override.is_force_add() and key in self._chosen()

    def _holds(self, config_path: str) -> bool:
        group, *name = config_path.split("/")
        return group in GROUPS and len(name) == 1 and super().is_config(config_path)

    def _others(self) -> list[ConfigSource]:
        repository = _variables_of(ConfigRepository._find_object_source).get("self")
        sources = [] if repository is None else repository.get_sources()
        return [source for source in sources if source is not self]

    def _chosen(self) -> set[str]:
        """The groups in the app's defaults lists, before the overrides that are in question."""
        call = _variables_of(create_defaults_list)
        settled = [
            override
            for override in call["overrides_list"]
            if override.key_or_group not in GROUPS or override.is_add()
        ]
        try:
            defaults = create_defaults_list(
                call["repo"], call["config_name"], settled, prepend_hydra=True, skip_missing=True
            )
        except HydraException:  # for Hydra to report, when it meets it again
            return set()
        return set(defaults.overrides.known_choices)


def _variables_of(function: Any) -> dict[str, Any]:
    """The local variables of the innermost call of `function` that is under way, if any."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not function.__code__:
        frame = frame.f_back
    return {} if frame is None else dict(frame.f_locals)
