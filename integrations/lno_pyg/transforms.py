"""The wall features of `lno train`, for graphs."""

from collections.abc import Iterable
from itertools import islice
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from lno_plugin.io.walls import outline
from lno_plugin.shapes import ShapeView
from lno_plugin.shapes.view import SAMPLES_FITTED


class WallFeatures(BaseTransform):
    """Appends to each node's `x` where the wall is: how far, which way, and its nearest point. On
    a surface in 3-D it appends smoothed normals instead.

    The wall is the graph's `wall`, as facets (F, d, d), or else the outline of its `face`.
    `WallFeatures.fit(graphs)` finds the lengths, which must then stay the same for all graphs.

    Args:
        view: Those lengths.
        attribute: Where the features go; what is there already comes first.
    """

    def __init__(self, view: ShapeView, attribute: str = "x") -> None:
        self.view, self.attribute = view, attribute

    @classmethod
    def fit(cls, graphs: Iterable[Data], attribute: str = "x") -> Self:
        """From the first few training graphs."""
        some = list(islice(graphs, SAMPLES_FITTED))
        return cls(ShapeView.fit([*map(_wall, some)], [graph.pos for graph in some]), attribute)

    def forward(self, data: Data) -> Data:
        features = self.view.of(_wall(data)).features(data.pos).to(data.pos.dtype)
        known = [data[self.attribute].view(len(features), -1)] if self.attribute in data else []
        data[self.attribute] = torch.cat([*known, features], dim=1)
        return data


def _wall(graph: Data) -> Tensor:
    if "wall" in graph:
        return graph.wall
    if "face" not in graph or len(graph.face) != 3:
        raise ValueError(
            f"expected a graph with a `wall`, or with triangles as `face`; got {graph}"
        )
    return torch.from_numpy(outline(graph.pos.detach().numpy(), graph.face.T.numpy()))
