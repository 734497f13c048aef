"""`model=fno`: neuraloperator's FNO, mended for odd grids, behind the calls of LNO."""

from neuralop.models import FNO
from torch import Tensor, nn

from lno_plugin.baselines.inputs import GridFinder, point_features
from lno_plugin.nn.limits import check_counts, check_limits
from lno_plugin.nn.shapes import check_real

from .spectral import SpectralConvolution


class GridFNO(nn.Module):
    """For points that fill one grid. Its inputs are the coordinates and all that is known there.

    The options are those of `neuralop.models.FNO`, with the same `n_modes` on every axis.
    """

    never_waits = True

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
        width, channels = hidden_channels, pos_dim + in_channels + param_channels + query_channels
        check_counts(hidden_channels=width, n_layers=n_layers, n_modes=n_modes)
        frequencies = n_modes ** (pos_dim - 1) * (n_modes // 2 + 1)  # a complex matrix each
        squares = n_layers * (2 * frequencies + 2) + 4
        check_limits(n_layers, parameters=width * (squares * width + 2 * (channels + out_channels)))
        self.grids = GridFinder("FNO")
        self.fno = FNO(
            n_modes=(n_modes,) * pos_dim,
            in_channels=channels,
            out_channels=out_channels,
            hidden_channels=width,
            n_layers=n_layers,
            positional_embedding=None,
            domain_padding=domain_padding,
            use_channel_mlp=use_channel_mlp,
            conv_module=SpectralConvolution,
        )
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
        check_real(
            x=x, pos=pos, query=query, weights=weights, params=params, query_features=query_features
        )
        features = point_features("FNO", x, pos, query, params, query_features)
        grid = self.grids.find(pos, mask)
        return grid.unfold(self.fno(grid.fold(features)))
