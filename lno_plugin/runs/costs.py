"""What a model costs to use: time for a prediction, and memory for a training step."""

import statistics
from functools import partial
from pathlib import Path
from timeit import repeat

import torch

from ..evaluation.scoring import main_split
from ..nn.fast.private import peak_tensor_bytes
from ..support.atomic import write_json
from .plan import Plan

COSTS = "costs.json"
_REPEATS = 5


def measure(plan: Plan, folder: Path) -> None:
    job, surrogate = plan.job(), plan.surrogate
    samples = plan.splits.samples
    case = surrogate.task.cases(samples[main_split(samples)].subset([0])).item(0)
    with torch.no_grad():
        predict = partial(surrogate.task.predict, surrogate.eval().predict, case)
        seconds = statistics.median(repeat(predict, number=1, repeat=_REPEATS))
    batch = next(iter(job.batches)).to(plan.settings.device)
    step_bytes = peak_tensor_bytes(partial(job.gradient, batch))
    write_json(folder / COSTS, {"prediction_seconds": seconds, "step_bytes": step_bytes})
