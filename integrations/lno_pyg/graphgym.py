"""Importing this module registers the layer type `lnoconv` and its `lno` options with GraphGym."""

from typing import Any

from torch import nn
from torch_geometric.graphgym.config import cfg
from torch_geometric.graphgym.models.layer import LayerConfig
from torch_geometric.graphgym.register import register_config, register_layer

from .conv import LNOConv


@register_config("lno")
def add_options(config: Any) -> None:
    """`lno.pos_dim`, and any other keyword of `LNOConv`."""
    config.lno = type(config)({"pos_dim": 3}, new_allowed=True)


@register_layer("lnoconv")
class LNOLayer(nn.Module):
    """`LNOConv` as GraphGym calls a layer: from a batch with `x` and `pos` to that batch."""

    def __init__(self, layer_config: LayerConfig, **kwargs: Any) -> None:
        super().__init__()
        self.model = LNOConv(layer_config.dim_in, layer_config.dim_out, **cfg.lno)

    def forward(self, batch: Any) -> Any:
        batch.x = self.model(batch.x, batch.pos, batch.batch)
        return batch


if cfg is None:
    raise ModuleNotFoundError("GraphGym needs yacs: pip install yacs", name="yacs")
add_options(cfg)  # GraphGym filled its global config when it was first imported
