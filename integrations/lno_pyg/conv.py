"""The operator as a global layer."""

from typing import Any

from torch import Tensor, nn

from .flat import FlatLNO


class LNOConv(FlatLNO):
    r"""A layer through which every node of a graph sees every other, at a cost linear in their
    number. It reads positions, not edges.

    .. math::
        \mathbf{x}'_i = \mathbf{W} \mathbf{x}_i + \mathrm{LNO}(\mathbf{X}, \mathbf{P})(\mathbf{p}_i)

    At free queries, which have no features of their own, only the second term applies.

    Args:
        in_channels: Size of each input sample; 0 for geometry alone.
        out_channels: Size of each output sample.
        pos_dim: Coordinates of a node.
        **options: The other keywords of :class:`lno_plugin.LNO`. Without `bounds`, the layer
            takes the box around the positions of its first call, and keeps it in its state.

    Shapes:
        - **input:** x (V, in_channels), pos (V, pos_dim), batch (V,), in any order; optionally
          query (Q, pos_dim) with query_batch (Q,), weights (V,), params (graphs, P) and
          query_features (Q or V, F)
        - **output:** (V, out_channels), or (Q, out_channels) with queries
    """

    def __init__(self, in_channels: int, out_channels: int, pos_dim: int, **options: Any) -> None:
        super().__init__(in_channels, out_channels, pos_dim, **options)
        self.root = nn.Linear(in_channels, out_channels, bias=False) if in_channels else None

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor,
        batch: Tensor | None = None,
        query: Tensor | None = None,
        query_batch: Tensor | None = None,
        *,
        weights: Tensor | None = None,
        params: Tensor | None = None,
        query_features: Tensor | None = None,
    ) -> Tensor:
        out = self._operate(x, pos, batch, query, query_batch, weights, params, query_features)
        if query is None and x is not None and self.root is not None:
            out = out + self.root(x.to(out.dtype))
        return out
