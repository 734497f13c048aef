"""Data sets by name, not yet read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ..support import registry
from ..support.plain import plain
from ..support.presets import preset
from .splits import Splits, divide

_SOURCES = ("train", "val", "test", "extra_tests")


@dataclass(frozen=True)
class Data:
    """A registered data set with all its options; `dataset` makes one."""

    name: str
    options: dict[str, Any]

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(config["name"], {key: value for key, value in config.items() if key != "name"})

    def changed(self, options: Mapping[str, Any]) -> Self:
        """With these options in place of its own."""
        if unknown := sorted(options.keys() - self.options.keys()):
            raise ValueError(
                f"expected an option of the run, or of its data ({', '.join(self.options)}); "
                f"got {', '.join(unknown)}"
            )
        given = {key: value if key in _SOURCES else plain(value) for key, value in options.items()}
        return replace(self, options=self.options | given)

    def filled(self, defaults: Mapping[str, Any]) -> Self:
        """With `defaults` for those of its options that are None."""
        unset = [key for key, value in self.options.items() if value is None]
        return self.changed({key: defaults[key] for key in unset if key in defaults})

    def read(self, training: bool = True) -> Splits:
        """Unless `training`, only what the test sets need."""
        if missing := [key for key, v in self.options.items() if isinstance(v, str) and v == "???"]:
            raise ValueError(f"data set {self.name}: expected {', '.join(missing)}, got none")
        splits = registry.create("dataset", self.name, training=training, **self.options)
        return splits if splits.uses else divide(splits, earlier={})


def dataset(name: str, /, **options: Any) -> Data:
    """The data that `data=NAME data.OPTION=VALUE` stands for on the command line.

    For example `dataset("darcy", resolution=85)`, or `dataset("files", train="cases/")`.
    """
    return Data.from_config(preset("data", name)).changed(options)
