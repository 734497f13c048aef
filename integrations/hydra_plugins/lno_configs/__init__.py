"""Offers lno-plugin's config groups to every Hydra app. Hydra imports this at start: no torch."""

from contextlib import suppress

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from lno_plugin.support.paths import CONFIGS

GROUPS = ("model", "data", "task", "train")


class LNOConfigSource(FileConfigSource):
    """`lno://model,data` holds the named groups and nothing else."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, f"lno://{CONFIGS}")
        self.groups = path.removeprefix("lno://").split(",")

    @staticmethod
    def scheme() -> str:
        return "lno"

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", *self.groups)

    def is_config(self, config_path: str) -> bool:
        group, _, name = config_path.partition("/")
        return bool(name) and group in GROUPS and super().is_config(config_path)


class LNOSearchPathPlugin(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        # Hydra reads `train=false` as a choice from a group as soon as any source has that
        # group, which would break an app where `train` is a plain value.
        paths = [entry.path for entry in search_path.get_path() if entry.provider == "main"]
        taken = {key for path in [*paths, "structured://"] for key in _plain_keys(path)}
        offered = ",".join(group for group in GROUPS if group not in taken)
        search_path.append("lno-plugin", f"lno://{offered}")


def _plain_keys(path: str) -> set[str]:
    """The keys with plain values at the top of any of a source's primary configs."""
    scheme = path.partition("://")[0] if "://" in path else "file"
    source = SourcesRegistry.instance().resolve(scheme)("main", path)
    keys: set[str] = set()
    for name in source.list("", ObjectType.CONFIG) if source.available() else []:
        with suppress(Exception):  # a broken config is for the app to report, if it uses it
            config = OmegaConf.to_container(source.load_config(name).config)
            if isinstance(config, dict):
                keys |= {str(key) for key, value in config.items() if not isinstance(value, dict)}
    return keys
