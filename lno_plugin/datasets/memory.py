"""Arrays, tensors and PyTorch data sets, as the named arrays that readers return."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ..data import Dataset
from ..io import Arrays
from ..io.formats.containers import graph_as_arrays

# Stands in a run's config for data that came from no file.
IN_MEMORY = "(in memory)"


def read_memory(data: Any, origin: str) -> Iterator[Arrays]:
    """From a mapping of arrays with all samples, or a sequence with a mapping or a PyTorch
    Geometric graph for each."""
    if isinstance(data, Mapping):
        yield Arrays(_arrays(data), origin)
        return
    if not hasattr(data, "__len__") or isinstance(data, np.ndarray | torch.Tensor | Dataset):
        raise ValueError(
            f"{origin}: expected a path, a dict of arrays by name, or a data set of such dicts; "
            f"got {type(data).__name__}"
        )
    for index in range(len(data)):
        yield Arrays(_one_sample(data[index], origin), origin, name=str(index), single=True)


def _one_sample(sample: Any, origin: str) -> dict[str, Any]:
    if isinstance(sample, Mapping):
        return _arrays(sample)
    if hasattr(sample, "to_dict"):
        return dict(graph_as_arrays(sample.to_dict()))
    raise ValueError(f"{origin}: expected a dict of arrays for each sample, got {type(sample)}")


def _arrays(named: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _as_array(value) for name, value in named.items() if value is not None}


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
