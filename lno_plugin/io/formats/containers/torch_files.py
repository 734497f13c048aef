"""Files from torch.save: tensors, and PyTorch Geometric's graphs, read without running any code."""

import io
import pickle
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...arrays import Arrays

# What PyG keeps in a folder of graphs, beside them.
NOT_DATA = ("pre_filter.pt", "pre_transform.pt")
_EXPECTED = "expected a tensor, a dict of tensors or PyG graphs, saved with torch.save"


def open_pt(path: Path, stack: ExitStack) -> Arrays:
    """A tensor, a dict of them, a graph, a list of graphs or dicts, or an `InMemoryDataset`."""
    content = _load(path)
    if isinstance(content, torch.Tensor):
        return Arrays(_as_arrays({path.stem: content}))
    if isinstance(content, dict):
        return Arrays(_as_arrays(content))
    if not isinstance(content, list | tuple):
        return _one_sample(content)
    if not content:
        raise ValueError(f"{_EXPECTED}, got an empty list")

    if _is_collated(content):
        samples = [graph_as_arrays(graph) for graph in _separated(*content[:2])]
    else:
        samples = [_one_sample(item) for item in content]
    for index, sample in enumerate(samples):
        sample.origin, sample.name = f"{path}, sample {index}", sample.name or str(index)
    return Arrays({}, parts=lambda: iter(samples))


def graph_as_arrays(attributes: Mapping[str, Any], origin: str = "") -> Arrays:
    """A graph as one sample, with `query_pos` as `query`. Its own `mask` does not mark padding."""
    arrays = _as_arrays(attributes)
    for key, value in attributes.items():
        if isinstance(value, int | float):
            arrays[key] = np.array([value], dtype=float)
    arrays.pop("mask", None)
    if "query_pos" in arrays:
        arrays["query"] = arrays.pop("query_pos")
    name = attributes.get("name")
    return Arrays(arrays, origin, name=name if isinstance(name, str) else "", single=True)


def write_pt(path: Path, arrays: dict[str, Any]) -> None:
    """Text is written as a list of strings."""
    content = {
        name: array.tolist() if array.dtype.kind == "U" else torch.tensor(array)
        for name, array in arrays.items()
    }
    buffer = io.BytesIO()  # torch reports a full disk as a fault of its own
    torch.save(content, buffer)
    path.write_bytes(buffer.getbuffer())


class _Inert:
    """Stands in for each class and function that a file of graphs names, and only keeps state."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def _load(path: Path) -> Any:
    is_zip = zipfile.is_zipfile(path)
    load = partial(torch.load, path, "cpu", weights_only=True, mmap=is_zip)
    with suppress(pickle.UnpicklingError):
        return load()
    # Graphs name PyG's classes, and often a subclass of the user's own.
    with suppress(pickle.UnpicklingError):
        unknown = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zip else []
        with torch.serialization.safe_globals([(_Inert, name) for name in unknown]):
            content = load()
        if not isinstance(content, dict):
            return content
    raise ValueError(f"{_EXPECTED}, got other Python objects or a damaged file")


def _one_sample(item: Any) -> Arrays:
    if isinstance(item, dict):
        return Arrays(_as_arrays(item), single=True)
    return graph_as_arrays(_attributes(item))


def _attributes(graph: Any) -> Mapping[str, Any]:
    """PyG 2 keeps them in a store, and PyG 1 on the graph itself."""
    if isinstance(graph, dict):
        return graph
    state = getattr(graph, "__dict__", {})
    if "_store" in state:
        return vars(state["_store"])["_mapping"]
    if "edge_index" in state:
        return state
    found = "other Python objects" if state or isinstance(graph, _Inert) else type(graph).__name__
    raise ValueError(f"{_EXPECTED}, got {found}")


def _is_collated(content: Sequence[Any]) -> bool:
    """`InMemoryDataset` saves its graphs joined into one, with the offsets at which each starts."""
    if not isinstance(content, tuple) or len(content) not in (2, 3):
        return False
    offsets = content[1]
    if offsets is None:
        return True
    return isinstance(offsets, dict) and all(
        isinstance(o, dict) or (torch.is_tensor(o) and o.dtype == torch.long and o.ndim == 1)
        for o in offsets.values()
    )


def _separated(joined: Any, offsets: dict[str, Any] | None) -> list[Mapping[str, Any]]:
    attributes = _attributes(joined)
    if offsets is None:  # a single graph
        return [attributes]
    pieces = {}
    for name, value in attributes.items():
        if isinstance(value, list) and name in offsets:
            pieces[name] = value
        elif torch.is_tensor(value) and name in offsets:
            # Edges and faces are joined along their last axis.
            axis = 0 if len(value) == offsets[name][-1] else -1
            pieces[name] = value.split(offsets[name].diff().tolist(), axis)
    return [dict(zip(pieces, graph, strict=True)) for graph in zip(*pieces.values(), strict=True)]


def _as_arrays(content: Mapping[Any, Any]) -> dict[str, Any]:
    arrays = {}
    for name, value in content.items():
        if torch.is_tensor(value) and value.layout == torch.strided:
            tensor = value.float() if value.dtype == torch.bfloat16 else value
            arrays[str(name)] = tensor.numpy(force=True)
        elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            arrays[str(name)] = np.array(value)
        elif isinstance(value, _Inert):  # refused if it is used, where leaving it out could pass
            arrays[str(name)] = np.array([None])
    return arrays
