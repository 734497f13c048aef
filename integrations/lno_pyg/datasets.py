"""`data=pyg`: PyTorch Geometric data sets as training data."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch_geometric.datasets
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import Data, InMemoryDataset

from lno_plugin.data import Splits, read_splits


def pyg(*, dataset: str | None, train: Any, val: Any, test: Any, **options: Any) -> Splits:
    """The options are those of configs/data/pyg.yaml."""
    given = {"train": train, "val": val, "test": test}
    where = {name: _located(value) for name, value in given.items() if value is not None}
    sources = {name: partial(_open, dataset, value) for name, value in where.items()}
    splits = read_splits(sources, **options)
    return replace(splits, resolved=splits.resolved | where)


def padded_arrays(dataset: Iterable[Data]) -> dict[str, Tensor]:
    """The graphs' attributes as arrays with samples first, padded to the largest graph.

    `query_pos` becomes `query`. Edges are left out.
    """
    graphs = list(dataset)
    if not graphs:
        raise ValueError("expected at least one graph, got none")
    arrays = {}
    for name in set.intersection(*(set(graph.keys()) for graph in graphs)):
        values = [graph[name] for graph in graphs]
        if all(map(torch.is_tensor, values)) and not name.startswith(("edge_", "face")):
            rows = [torch.atleast_1d(value) for value in values]
            if len({row.shape[1:] for row in rows}) == 1:
                arrays[name] = pad_sequence(rows, batch_first=True)

    sizes = {"mask": torch.tensor([graph.num_nodes for graph in graphs])}
    if "query_pos" in arrays:
        arrays["query"] = arrays.pop("query_pos")
        sizes["query_mask"] = torch.tensor([len(graph.query_pos) for graph in graphs])
    for mask, size in sizes.items():
        arrays.pop(mask, None)  # a graph's own attribute of this name does not mark padding
        if size.min() < size.max():
            arrays[mask] = torch.arange(int(size.max())) < size[:, None]
    return arrays


def _located(value: Any) -> Any:
    """With absolute paths, so that the run finds its data from any working directory."""
    if not isinstance(value, Mapping):
        return str(Path(str(value)).expanduser().absolute())
    return {key: _located(item) if key == "root" else item for key, item in value.items()}


@contextmanager
def _open(dataset: str | None, where: Any) -> Iterator[dict[str, Tensor]]:
    if isinstance(where, Mapping) != (dataset is not None):
        raise ValueError(
            "expected data.dataset=CLASS with its arguments as data.train={...}, or a file as "
            f"data.train; got data.dataset={dataset} and {where!r}"
        )
    if dataset is None:
        yield padded_arrays(_saved_graphs(where))
    elif dataset in torch_geometric.datasets.__all__:
        yield padded_arrays(getattr(torch_geometric.datasets, dataset)(**where))
    else:
        raise ValueError(
            f"data.dataset: expected a class in torch_geometric.datasets, got {dataset!r}"
        )


def _saved_graphs(path: str) -> InMemoryDataset:
    # Not InMemoryDataset.load, which unpickles whatever the file holds if safe loading fails.
    graphs = InMemoryDataset()
    try:
        data, graphs.slices, *_ = torch.load(path, map_location="cpu", weights_only=True)
        graphs.data = Data.from_dict(data) if isinstance(data, dict) else data
    except OSError:
        raise
    except Exception as error:
        raise ValueError(f"{path}: expected a file that InMemoryDataset.save wrote") from error
    return graphs
