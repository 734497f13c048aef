"""Times pieces of work against each other, with their peak memory.

They take turns, so that a busy machine slows them alike. Memory on the CPU is read from /proc, so
this needs Linux.
"""

import ctypes
import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from lno_plugin.nn.fast.private import onednn_flop_formulas
from lno_plugin.nn.fast.products import linear
from lno_plugin.reports.table import align

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_SHORT_SECONDS = 1.0

# Work that times itself returns its seconds.
Work = Callable[[], Any]


class Result(NamedTuple):
    seconds: float
    megabytes: float
    flops: float


def measure(contenders: dict[str, Work], turns: int) -> dict[str, Result]:
    """Medians over the turns, after a warm-up."""
    flops = {name: _flops(work) for name, work in contenders.items()}
    first = {name: once(work) for name, work in contenders.items()}
    rounds = [
        {name: _turn(work, first[name].seconds) for name, work in contenders.items()}
        for _ in range(turns)
    ]
    return {
        name: Result(statistics.median(r[name] for r in rounds), first[name].megabytes, flops[name])
        for name in contenders
    }


def once(work: Work) -> Result:
    """A single call, and how far memory rose in it."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    if DEVICE == "cuda":
        torch.cuda.reset_peak_memory_stats()
    resident = _megabytes("VmRSS")
    return Result(_timed(work), _megabytes("VmHWM") - resident, 0)


def report(title: str, results: dict[str, Result], per: dict[str, float] | None = None) -> None:
    """Relative to the first. `per` divides each one's time, as by its number of points."""
    per = per or dict.fromkeys(results, 1)
    first = next(iter(results))
    rows = [(title, "ms", "speed", "MB", "of matmul peak")]
    for name, (seconds, megabytes, flops) in results.items():
        speed = results[first].seconds / per[first] / (seconds / per[name])
        share = f"{flops / seconds / matmul_peak('bf16' in name):.0%}" if flops else ""
        cells = f"{1e3 * seconds:.2f}", f"{speed:.2f}×", f"{megabytes:.0f}"
        rows.append((f"  {name}", *cells, share))
    print(align(rows, "<>>>>"), end="\n\n", flush=True)


@cache
def matmul_peak(bf16: bool) -> float:
    """FLOP/s of large products, in the fastest library that PyTorch has for them."""
    size, dtype = 8192 if DEVICE == "cuda" else 1024, torch.bfloat16 if bf16 else torch.float32
    a, b = torch.randn(2, size, size, dtype=dtype, device=DEVICE)
    products = (lambda: a @ b, lambda: linear(a, b))
    return 2 * size**3 / min(_timed(product) for product in products for _ in range(10))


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
