"""Times training steps against each other, with their peak memory.

Each contender lives in a process of its own, so that its peak is its own, and they take turns,
so that a busy machine slows them alike. Memory is read from /proc, so this needs Linux.
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

import torch
from torch import Tensor, nn

# Builds a model, and the function that computes its loss.
Contender = Callable[[], tuple[nn.Module, Callable[[], Tensor]]]

_worker = {}


def compare(contenders: dict[str, Contender], repeats: int) -> None:
    """Print the median step (forward, backward, AdamW) of each, relative to the first."""
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"), _set_up, (c,)))
            for name, c in contenders.items()
        }
        _warm_up, *rounds = (
            {name: worker.submit(_step).result() for name, worker in workers.items()}
            for _ in range(repeats + 1)
        )
    seconds = {name: statistics.median(r[name][0] for r in rounds) for name in contenders}
    peak = {name: rounds[-1][name][1] for name in contenders}
    first = next(iter(contenders))
    print(f"fp32, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"{'':28}{'seconds':>9}{'speed':>8}{'MB':>8}{'memory':>9}")
    for name in contenders:
        speed, share = seconds[first] / seconds[name], peak[name] / peak[first]
        print(f"{name:28}{seconds[name]:9.3f}{speed:7.2f}×{peak[name]:8.0f}{share:8.2f}×")


def _set_up(contender: Contender) -> None:
    torch.manual_seed(0)
    model, loss = contender()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    _worker.update(loss=loss, optimiser=optimiser, resident=_megabytes("VmRSS"))


def _step() -> tuple[float, float]:
    start = time.perf_counter()
    _worker["optimiser"].zero_grad()
    _worker["loss"]().backward()
    _worker["optimiser"].step()
    return time.perf_counter() - start, _megabytes("VmHWM") - _worker["resident"]


def _megabytes(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024
