"""`data=pyg`: PyTorch Geometric data sets as training data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch_geometric.datasets
from torch_geometric.data import Data, InMemoryDataset

from lno_plugin.datasets import Splits, read_splits
from lno_plugin.io import Arrays


def pyg(*, dataset: str | None, train: Any, val: Any, test: Any, **options: Any) -> Splits:
    """The options are those of configs/data/pyg.yaml."""
    given = {"train": train, "val": val, "test": test}
    where = {name: _located(value) for name, value in given.items() if value is not None}
    sources = {name: partial(_open, dataset, value) for name, value in where.items()}
    splits = read_splits(sources, **options)
    return replace(splits, resolved=splits.resolved | where)


def graph_arrays(graphs: Iterable[Data]) -> Iterator[Arrays]:
    """A source for `read_splits`: each graph's tensors, with `query_pos` as `query`."""
    for index, graph in enumerate(graphs):
        arrays = {
            "query" if name == "query_pos" else name: value.detach().numpy()
            for name, value in graph.to_dict().items()
            # A graph's own `mask` does not mark padding.
            if torch.is_tensor(value) and name != "mask"
        }
        yield Arrays(arrays, f"graph {index}", single=True)


def _located(value: Any) -> Any:
    """With absolute paths, so that the run finds its data from any working directory."""
    if not isinstance(value, Mapping):
        return str(Path(str(value)).expanduser().absolute())
    return {key: _located(item) if key == "root" else item for key, item in value.items()}


def _open(dataset: str | None, where: Any) -> Iterator[Arrays]:
    if isinstance(where, Mapping) != (dataset is not None):
        raise ValueError(
            "expected data.dataset=CLASS with its arguments as data.train={...}, or a file as "
            f"data.train; got data.dataset={dataset} and {where!r}"
        )
    if dataset is None:
        yield from graph_arrays(_saved_graphs(where))
    elif dataset in torch_geometric.datasets.__all__:
        yield from graph_arrays(getattr(torch_geometric.datasets, dataset)(**where))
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
