"""`data=pyg`: PyTorch Geometric data sets as training data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch_geometric.datasets
from torch_geometric.data import Data

from lno_plugin.datasets import Splits, read_splits
from lno_plugin.io import Arrays
from lno_plugin.io.formats.containers import graph_as_arrays
from lno_plugin.io.sources import read_source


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
        yield graph_as_arrays(graph.to_dict(), f"graph {index}")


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
        yield from read_source(Path(where))
    elif dataset in torch_geometric.datasets.__all__:
        yield from graph_arrays(getattr(torch_geometric.datasets, dataset)(**where))
    else:
        raise ValueError(
            f"data.dataset: expected a class in torch_geometric.datasets, got {dataset!r}"
        )
