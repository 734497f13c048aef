"""The operator as a whole model on `Data` and `Batch`."""

from torch import Tensor
from torch_geometric.data import Data

from lno_plugin.data.graphs import owners

from .flat import FlatLNO


class LNO(FlatLNO):
    """Answers at `query_pos` if the graphs have it, and otherwise at their nodes.

    Takes the arguments of :class:`LNOConv`. Reads `pos` and `weights`, and `x`, `params` and
    `query_features` if it was built with channels for them. For queries in a batch, give the
    loader `follow_batch=["query_pos"]`.
    """

    def forward(self, data: Data) -> Tensor:
        owner, sizes, get = owners(data), self.core.sizes, data.to_dict().get
        params = get("params") if sizes["param_channels"] else None
        is_batch = owner.n_graphs > 1  # a lone graph's size is known without reading the device
        return self._operate(
            get("x") if sizes["in_channels"] else None,
            data.pos,
            owner.nodes if is_batch else None,
            get("query_pos"),
            owner.queries if is_batch else None,
            get("weights"),
            None if params is None else params.reshape(owner.n_graphs, -1),
            get("query_features") if sizes["query_channels"] else None,
        )
