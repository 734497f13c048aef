"""Reads PyTorch Geometric's `Data` and `Batch` by their attributes, without importing it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Owners(NamedTuple):
    """The graph that each node and each query belongs to."""

    nodes: Tensor
    queries: Tensor | None
    n_graphs: int


def owners(graph: Any) -> Owners:
    pos, query = getattr(graph, "pos", None), getattr(graph, "query_pos", None)
    if pos is None:
        raise ValueError(f"expected a graph with positions `pos`, got {graph}")
    count = getattr(graph, "num_graphs", None)
    nodes = getattr(graph, "batch", None)
    if nodes is None:
        nodes, count = pos.new_zeros(len(pos), dtype=torch.long), count or 1
    count = count or int(nodes.max()) + 1
    queries = getattr(graph, "query_pos_batch", None)
    if query is not None and queries is None:
        if count > 1:
            raise ValueError(
                "expected `query_pos_batch` beside `query_pos`, got none; "
                'give the loader follow_batch=["query_pos"]'
            )
        queries = query.new_zeros(len(query), dtype=torch.long)
    return Owners(nodes, queries, count)
