"""zencfg 0.7 reads `self.__annotations__`, which instances no longer have from Python 3.14 on. So
no config of neuraloperator's could be made, whatever its model."""

from typing import Any

from zencfg import ConfigBase


def mend() -> None:
    """Lets configs read their class's annotations again."""
    ConfigBase.__getattr__ = _missing_attribute


def _missing_attribute(config: ConfigBase, name: str) -> Any:
    if name == "__annotations__":
        return type(config).__annotations__
    return object.__getattribute__(config, name)  # which raises as usual
