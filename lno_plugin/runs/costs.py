"""What a trained model costs to use: time for a prediction, and memory for a training step."""

import statistics
from time import perf_counter

from ..data import Samples
from ..nn.fast.private import peak_tensor_bytes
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
    return peak_tensor_bytes(lambda: job.gradient(batch)) or 0
