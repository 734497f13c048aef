"""What the stock Trainer needs to get point clouds and graphs right."""

from collections.abc import Mapping
from typing import Any

from neuralop.data.transforms.data_processors import DefaultDataProcessor
from torch import Tensor

from lno_plugin.data.graphs import owners
from lno_plugin.nn.ragged import Group, Ragged, count_rows

Sample = dict[str, Any]


class PointCloudProcessor(DefaultDataProcessor):
    """For GINO-style dicts and for PyTorch Geometric batches.

    Moves every tensor to the device, counts a graph as one sample, and hands the losses outputs
    and targets as (B, C, N) with padding zeroed, on which `LpLoss(d=1)` is the relative L2 error.
    The normalisers see channels last. As in neuraloperator, the training loss is in normalised
    units and evaluation is in the data's.
    """

    def preprocess(self, sample: Any, batched: bool = True) -> Sample:
        """The sample as the model takes it: padded, on the device and normalised."""
        sample = _map(sample if isinstance(sample, Mapping) else _padded(sample), self._moved)
        sample["y"] = _map(sample["y"], lambda y: y if y.ndim == 3 else y[..., None])
        if self.in_normalizer is not None and sample.get("x") is not None:
            sample["x"] = self.in_normalizer.transform(sample["x"])
        if self.out_normalizer is not None and self.training:
            sample["y"] = _map(sample["y"], self.out_normalizer.transform)
        return sample

    def postprocess(self, output: Any, sample: Sample) -> tuple[Any, Sample]:
        """The output and the sample as the losses take them."""
        if self.out_normalizer is not None and not self.training:
            output = _map(output, self.out_normalizer.inverse_transform)
        real = sample.get("query_mask")
        if real is None and sample.get("output_queries") is None:
            real = sample.get("mask")
        return _for_losses(output, real), sample | {"y": _for_losses(sample["y"], real)}

    def _moved(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device)


def _map(value: Any, function: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _map(item, function) for key, item in value.items()}
    return function(value) if isinstance(value, Tensor) else value


def _for_losses(values: Any, real: Any) -> Any:
    if isinstance(values, Mapping):
        return {key: _for_losses(item, real and real[key]) for key, item in values.items()}
    return (values if real is None else values.where(real[..., None], 0)).mT


def _as_one_group(owner: Tensor, graphs: int) -> Group:
    return Ragged(owner, *count_rows(owner, samples=graphs)).whole()


def _padded(graph: Any) -> Sample:
    owner = owners(graph)
    nodes = _as_one_group(owner.nodes, owner.n_graphs)
    queries = nodes if owner.queries is None else _as_one_group(owner.queries, owner.n_graphs)
    get = graph.to_dict().get
    params = get("params")
    return {
        "x": nodes.pad(get("x")),
        "input_geom": nodes.pad(get("pos")),
        "weights": nodes.pad(get("weights")),
        "mask": nodes.mask,
        "params": None if params is None else params.reshape(owner.n_graphs, -1),
        "output_queries": queries.pad(get("query_pos")),
        "query_features": queries.pad(get("query_features")),
        "query_mask": queries.mask,
        "y": queries.pad(get("y")),
    }
