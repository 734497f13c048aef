"""The models that this package registers with neuraloperator."""

from typing import Any

from neuralop.models.base_model import BaseModel
from torch import Tensor

import lno_plugin
from lno_plugin import baselines
from lno_plugin.nn.box import GivenBox, SettlingBox, make_box
from lno_plugin.nn.shapes import check_real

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
        self._wrap(core, core.arguments)


class Transolver(Adapter, BaseModel, name="transolver"):  # type: ignore[call-arg]
    """Takes the keywords of `lno_plugin.baselines.Transolver`, and `bounds` as `LNO` does.

    It answers at its input points.
    """

    def __init__(
        self, *, in_channels: int, out_channels: int, pos_dim: int = 2, **options: Any
    ) -> None:
        super().__init__()
        arguments = _arguments(in_channels, out_channels, pos_dim, options)
        bounds = arguments.pop("bounds")
        core = baselines.Transolver(**arguments)
        self.box = make_box(bounds, pos_dim, target=(0, 1))
        self._wrap(core, arguments | {"bounds": self.box.bounds})

    @property
    def _box(self) -> GivenBox | SettlingBox:
        return self.box

    def _answer(self, x: Tensor | None, pos: Tensor, query: Any, **keywords: Any) -> Tensor:
        check_real(pos=pos, query=query)
        self.box.settle((pos, keywords.get("mask")))
        dtype = next(self.parameters()).dtype
        query = None if query is None else self.box(query).to(dtype)
        return self.core(x, self.box(pos).to(dtype), query, **keywords)


def _arguments(
    in_channels: int, out_channels: int, pos_dim: int, options: dict[str, Any]
) -> dict[str, Any]:
    sizes = {"in_channels": in_channels, "out_channels": out_channels, "pos_dim": pos_dim}
    options = {
        key: value
        for key, value in options.items()
        if key not in _ZENCFG_KEYS and value is not None
    }
    if options.get("bounds") is None:
        options["bounds"] = "auto"
    return sizes | options
