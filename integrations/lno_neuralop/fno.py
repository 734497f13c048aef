"""`model=fno`: neuraloperator's own FNO, behind the calls of LNO."""

from typing import Any

import torch
from neuralop.models import FNO
from torch import Tensor, nn

from lno_plugin.baselines.inputs import GridFinder, point_features


class GridFNO(nn.Module):
    """For points that fill one grid. Its inputs are the coordinates and all that is known there."""

    def __init__(
        self,
        *,
        in_channels: int,
        out_channels: int,
        pos_dim: int,
        param_channels: int = 0,
        query_channels: int = 0,
        n_modes: int = 24,
        hidden_channels: int = 24,
        n_layers: int = 3,
        domain_padding: float | None = None,
        use_channel_mlp: bool = True,
    ) -> None:
        super().__init__()
        self.grids = GridFinder("FNO")
        self.fno = FNO(
            n_modes=(n_modes,) * pos_dim,
            in_channels=pos_dim + in_channels + param_channels + query_channels,
            out_channels=out_channels,
            hidden_channels=hidden_channels,
            n_layers=n_layers,
            positional_embedding=None,
            domain_padding=domain_padding,
            use_channel_mlp=use_channel_mlp,
        )
        for convolution in self.fno.fno_blocks.convs:
            convolution.weight = _RealPairs(convolution.weight.to_tensor())
        # BaseModel adds an entry that is no tensor.
        self.fno.state_dict = nn.Module.state_dict.__get__(self.fno)

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor,
        query: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
        params: Tensor | None = None,
        query_features: Tensor | None = None,
        query_mask: Tensor | None = None,
    ) -> Tensor:
        features = point_features("FNO", x, pos, query, params, query_features)
        grid = self.grids.find(pos, mask)
        return grid.unfold(self.fno(grid.fold(features)))


class _RealPairs(nn.Module):
    """Complex weights, stored so that the fused AdamW can take them."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.pairs = nn.Parameter(torch.view_as_real(weights.detach()).clone())

    def __getitem__(self, modes: Any) -> Tensor:
        return torch.view_as_complex(self.pairs)[modes]
