"""Times pieces of work against each other, with their peak memory.

Each lives in a process of its own, so that its peak is its own, and they take turns, so that a
busy machine slows them alike. Memory on the CPU is read from /proc, so this needs Linux.
"""

import ctypes
import math
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from lno_plugin.nn.products import linear
from lno_plugin.reports.table import align

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_SECONDS_PER_TURN = 0.25

# Sets up, and returns the work. Work that times itself returns its seconds.
Contender = Callable[[], Callable[[], Any]]

_worker: dict[str, Any] = {}


class Result(NamedTuple):
    seconds: float
    megabytes: float
    flops: float


def measure(contenders: dict[str, Contender], turns: int) -> dict[str, Result]:
    """Medians. With one turn there is no warm-up, for work that takes many seconds."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.contenders"])
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in contenders
        }
        for name, worker in workers.items():
            worker.submit(_set_up, contenders[name], turns > 1).result()
        rounds = [{n: w.submit(_turn).result() for n, w in workers.items()} for _ in range(turns)]
    return {
        name: rounds[-1][name]._replace(seconds=statistics.median(r[name].seconds for r in rounds))
        for name in contenders
    }


def report(title: str, results: dict[str, Result], per: dict[str, float] | None = None) -> None:
    """Relative to the first. `per` divides each one's time, as by its number of points."""
    per = per or dict.fromkeys(results, 1)
    first = next(iter(results))
    rows = [(title, "ms", "speed", "MB", "memory", "of matmul peak")]
    for name, (seconds, megabytes, flops) in results.items():
        speed = results[first].seconds / per[first] / (seconds / per[name])
        memory = megabytes / max(results[first].megabytes, 1)
        share = f"{flops / seconds / matmul_peak('bf16' in name):.0%}" if flops else ""
        cells = f"{1e3 * seconds:.2f}", f"{speed:.2f}×", f"{megabytes:.0f}", f"{memory:.2f}×"
        rows.append((f"  {name}", *cells, share))
    print(align(rows, "<>>>>>"), end="\n\n", flush=True)


@cache
def matmul_peak(bf16: bool) -> float:
    """FLOP/s of large products, in the fastest library that PyTorch has for them."""
    size, dtype = 8192 if DEVICE == "cuda" else 1024, torch.bfloat16 if bf16 else torch.float32
    a, b = torch.randn(2, size, size, dtype=dtype, device=DEVICE)
    products = (lambda: a @ b, lambda: linear(a, b))
    return 2 * size**3 / min(_timed(product) for product in products for _ in range(10))


def _set_up(contender: Contender, warm_up: bool) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    _worker.update(work=contender(), flops=0, repeats=1)
    ctypes.CDLL(None).malloc_trim(0)
    _worker["resident"] = _megabytes("VmRSS")
    if warm_up:
        onednn = {torch.ops.mkldnn._linear_pointwise: _linear_flops}
        with FlopCounterMode(display=False, custom_mapping=onednn) as counter:
            seconds = _timed(_worker["work"])
        _worker["flops"] = counter.get_total_flops()
        if seconds < 1:
            _worker["repeats"] = math.ceil(_SECONDS_PER_TURN / _timed(_worker["work"]))
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    if DEVICE == "cuda":
        torch.cuda.reset_peak_memory_stats()


def _linear_flops(x: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
    return 2 * math.prod(x) * weight[0]


def _turn() -> Result:
    seconds = statistics.median(_timed(_worker["work"]) for _ in range(_worker["repeats"]))
    return Result(seconds, _megabytes("VmHWM") - _worker["resident"], _worker["flops"])


def _timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    result = work()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return result if isinstance(result, float) else time.perf_counter() - start


def _megabytes(field: str) -> float:
    if DEVICE == "cuda":
        read = torch.cuda.max_memory_allocated if field == "VmHWM" else torch.cuda.memory_allocated
        return read() / 2**20
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024
