"""What a trained model costs to use: time for a prediction, and memory for a training step."""

import statistics
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..data import Samples
from ..surrogate import Surrogate
from ..training.job import Job

_REPEATS = 5


def prediction_seconds(surrogate: Surrogate, case: Samples) -> float:
    def once() -> float:
        start = perf_counter()
        surrogate.task.predict(surrogate.predict, case)
        return perf_counter() - start

    return statistics.median(once() for _ in range(_REPEATS))


def step_bytes(job: Job) -> int:
    """The most that a step's tensors take up at once. Unlike the process's memory, this is the
    same in every run and on every device."""
    batch = next(iter(job.batches)).to(job.settings.device)
    with _LiveTensors() as tensors:
        job.gradient(batch)
    return tensors.peak


class _LiveTensors(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._sizes: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor):
                self._sizes[leaf.untyped_storage()] = leaf.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self._sizes.values()))
        return result
