"""Time and memory of one training step: the package against the plain transcription.

    python -m benchmarks.step                 # the published Darcy model on 241², batch 4, fp32
    python -m benchmarks.step --side 85
    python -m benchmarks.step --points 972    # a mesh per sample

Each contender lives in a process of its own, so that its peak memory is its own, and they take
turns, so that a busy machine slows them alike. Memory is read from /proc, so this needs Linux.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import torch

from benchmarks.plain import PlainLNO
from lno_plugin import LNO

CHANNELS = {"in_channels": 1, "out_channels": 1, "pos_dim": 2}
CONTENDERS = {
    "plain transcription": PlainLNO,
    "LNO.paper": lambda: LNO.paper(**CHANNELS),
    "LNO": lambda: LNO(**CHANNELS),
}


def megabytes(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


@cache
def prepare(name: str, batch: int, n: int, shared: bool) -> tuple[Callable[[], None], float]:
    """A step (forward, backward and AdamW), and the resident memory before the first one."""
    torch.manual_seed(0)
    model = CONTENDERS[name]()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    x, y = torch.randn(2, batch, n, 1)
    pos = torch.rand(n, 2) if shared else torch.rand(batch, n, 2)
    if isinstance(model, PlainLNO):
        pos = pos.expand(batch, n, 2)

    def step() -> None:
        optimiser.zero_grad()
        ((model(x, pos) - y).norm(dim=(1, 2)) / y.norm(dim=(1, 2))).mean().backward()
        optimiser.step()

    return step, megabytes("VmRSS")


def measure(name: str, batch: int, n: int, shared: bool) -> tuple[float, float]:
    step, resident = prepare(name, batch, n, shared)
    start = time.perf_counter()
    step()
    return time.perf_counter() - start, megabytes("VmHWM") - resident


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=241, help="side² points, shared by the batch")
    parser.add_argument("--points", type=int, help="this many points, different in each sample")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    work = (args.batch, args.points or args.side**2, args.points is None)

    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for name in CONTENDERS
        }
        rounds = [
            {name: worker.submit(measure, name, *work).result() for name, worker in workers.items()}
            for _ in range(args.repeats + 1)
        ][1:]

    seconds = {name: statistics.median(r[name][0] for r in rounds) for name in CONTENDERS}
    peak = {name: rounds[-1][name][1] for name in CONTENDERS}
    plain = next(iter(CONTENDERS))
    print(f"batch {work[0]}, {work[1]} points, fp32, {torch.get_num_threads()} threads")
    print(f"{'':20}{'seconds':>9}{'speed':>8}{'MB':>8}{'memory':>9}")
    for name in CONTENDERS:
        speed, share = seconds[plain] / seconds[name], f"1/{peak[plain] / peak[name]:.1f}"
        print(f"{name:20}{seconds[name]:9.3f}{speed:7.1f}×{peak[name]:8.0f}{share:>9}")


if __name__ == "__main__":
    main()
