"""The models that this package registers with neuraloperator."""

from typing import Any

from neuralop.models.base_model import BaseModel

import lno_plugin
from lno_plugin import baselines

from .adapter import Adapter

_ZENCFG_KEYS = ("_config_name", "arch")


class LNO(Adapter, BaseModel, name="lno"):  # type: ignore[call-arg]
    """The Latent Neural Operator, as a neuraloperator model; see `Adapter` for its calls.

    Takes the keywords of `lno_plugin.LNO`; `pos_dim` is the number of a grid's axes.
    `architecture="paper"` starts from the published model's sizes.
    """

    def __init__(
        self, *, in_channels: int, out_channels: int, pos_dim: int = 2, **options: Any
    ) -> None:
        super().__init__()
        core = lno_plugin.LNO.from_options(
            **_arguments(in_channels, out_channels, pos_dim, options)
        )
        self._hold(core, core.arguments)


class Transolver(Adapter, BaseModel, name="transolver"):  # type: ignore[call-arg]
    """Takes the keywords of `lno_plugin.baselines.Transolver`. It answers at its input points."""

    def __init__(
        self, *, in_channels: int, out_channels: int, pos_dim: int = 2, **options: Any
    ) -> None:
        super().__init__()
        arguments = _arguments(in_channels, out_channels, pos_dim, options)
        self._hold(baselines.Transolver(**arguments), arguments)


def _arguments(
    in_channels: int, out_channels: int, pos_dim: int, options: dict[str, Any]
) -> dict[str, Any]:
    sizes = {"in_channels": in_channels, "out_channels": out_channels, "pos_dim": pos_dim}
    return sizes | {key: value for key, value in options.items() if key not in _ZENCFG_KEYS}
