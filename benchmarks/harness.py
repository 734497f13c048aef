"""Times pieces of work against each other, with their peak memory.

For times they take turns in one process, so that a busy machine slows them alike. For memory each
runs once in a new process: a second call would reuse what the first left with the allocator. On
the CPU it is read from /proc, so this needs Linux.
"""

import ctypes
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from lno_plugin.nn.fast.private import onednn_flop_formulas
from lno_plugin.nn.fast.products import linear
from lno_plugin.reports.table import align
from lno_plugin.support.subnormals import flushing_subnormals

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_SHORT_SECONDS = 1.0

# Work that times itself returns its seconds.
Work = Callable[[], Any]
# Builds a model and its inputs. It can be sent to another process, as a `partial` can.
SetUp = Callable[[], Work]


class Timing(NamedTuple):
    seconds: float
    flops: float = 0


def time_in_turns(contenders: dict[str, SetUp], turns: int) -> dict[str, Timing]:
    """Medians over the turns, after a warm-up."""
    works = {name: set_up() for name, set_up in contenders.items()}
    flops = {name: _flops(work) for name, work in works.items()}
    first = {name: _timed(work) for name, work in works.items()}
    rounds = [
        {name: _turn(work, first[name]) for name, work in works.items()} for _ in range(turns)
    ]
    return {name: Timing(statistics.median(r[name] for r in rounds), flops[name]) for name in works}


def time_once(set_up: SetUp) -> Timing:
    """For work so long that a warm-up changes nothing."""
    return Timing(_timed(set_up()))


def fresh_megabytes(set_up: SetUp) -> float:
    """How far the first call of the work raises a new process, beyond its model and inputs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_rise_in_first_call, set_up).result()


def report_times(
    title: str, timings: dict[str, Timing], per: dict[str, float] | None = None
) -> None:
    """Relative to the first. `per` divides each one's time, as by its number of points."""
    per = per or dict.fromkeys(timings, 1)
    first = next(iter(timings))
    rows = [(title, "ms", "speed", "of matmul peak")]
    for name, (seconds, flops) in timings.items():
        speed = timings[first].seconds / per[first] / (seconds / per[name])
        share = f"{flops / seconds / matmul_peak('bf16' in name):.0%}" if flops else ""
        rows.append((f"  {name}", f"{1e3 * seconds:.2f}", f"{speed:.2f}×", share))
    print(align(rows, "<>>>"), end="\n\n", flush=True)


def report_memory(title: str, contenders: dict[str, SetUp]) -> None:
    """Measure and print each contender's `fresh_megabytes`."""
    rows = [(f"  {name}", f"{fresh_megabytes(set_up):.0f}") for name, set_up in contenders.items()]
    print(align([(title, "MB"), *rows], "<>"), end="\n\n", flush=True)


@cache
def matmul_peak(bf16: bool) -> float:
    """FLOP/s of large products, in the fastest library that PyTorch has for them."""
    size, dtype = 8192 if DEVICE == "cuda" else 1024, torch.bfloat16 if bf16 else torch.float32
    a, b = torch.randn(2, size, size, dtype=dtype, device=DEVICE)
    products = (lambda: a @ b, lambda: linear(a, b))
    return 2 * size**3 / min(_timed(product) for product in products for _ in range(10))


def _rise_in_first_call(set_up: SetUp) -> float:
    work = set_up()
    ctypes.CDLL(None).malloc_trim(0)  # or the work could reuse, unseen, what setting up has freed
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    if DEVICE == "cuda":
        torch.cuda.reset_peak_memory_stats()
    resident = _megabytes("VmRSS")
    _timed(work)
    return _megabytes("VmHWM") - resident


def _flops(work: Work) -> int:
    with FlopCounterMode(display=False, custom_mapping=onednn_flop_formulas()) as counter:
        times_itself = isinstance(work(), float)
    return 0 if times_itself else counter.get_total_flops()


def _turn(work: Work, seconds: float) -> float:
    if seconds < _SHORT_SECONDS:
        work()  # the one before has left its own things in the cache and on the heap
    return _timed(work)


def _timed(work: Work) -> float:
    _wait_for_device()
    start = time.perf_counter()
    with flushing_subnormals():  # as in training
        result = work()
    _wait_for_device()
    return result if isinstance(result, float) else time.perf_counter() - start


def _wait_for_device() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def _megabytes(field: str) -> float:
    if DEVICE == "cuda":
        read = torch.cuda.max_memory_allocated if field == "VmHWM" else torch.cuda.memory_allocated
        return read() / 2**20
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024
