"""Speed and memory: `python -m benchmarks [SUITE ...]`. It runs on the GPU if there is one.

`python -m benchmarks suite` makes the table of accuracy instead.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import torch

from benchmarks import contenders as work
from benchmarks import suite as accuracy
from benchmarks.contenders import Load
from benchmarks.harness import (
    DEVICE,
    SetUp,
    Timing,
    matmul_peak,
    report_memory,
    report_times,
    time_in_turns,
    time_once,
)
from lno_plugin.nn.fast.private import has_fast_bf16

PRECISIONS = {"": False} | ({", bf16": True} if has_fast_bf16(DEVICE) else {})
OURS = ("published", "default")
DEMO = 43**2


class Table(NamedTuple):
    """Contenders to compare. With `points`, they are of those sizes and run one at a time."""

    title: str
    contenders: dict[str, SetUp]
    turns: int
    with_memory: bool = True
    points: dict[str, int] | None = None


def published() -> Iterator[Table]:
    """Against the plain transcription of the published model."""
    loads = {
        "Step, 241² shared": (Load(241**2), 1),
        "Step, 85² shared": (Load(85**2), 3),
        "Step, 972 points, a mesh each": (Load(972, geometry="own"), 7),
        "Bound prediction, 241²": (Load(241**2, batch=1), 3),
    }
    for title, (load, turns) in loads.items():
        is_step = load.batch > 1
        plain, ours = (work.step, work.step) if is_step else (work.prediction, work.bound)
        contenders = {"plain": partial(plain, "plain", load)}
        if DEVICE == "cuda":
            contenders["plain, bf16"] = partial(plain, "plain", load._replace(bf16=True))
        for name in OURS:
            for label, bf16 in PRECISIONS.items():
                contenders[name + label] = partial(ours, name, load._replace(bf16=bf16))
        yield Table(title, contenders, turns if DEVICE == "cpu" else 9, with_memory=is_step)


def peers() -> Iterator[Table]:
    """Against Transolver at its benchmark size, FNO and PhysicsNeMo's models."""
    names = sorted(work.MODELS.keys() - {"plain"}, key=lambda name: (name != "Transolver", name))
    for label, bf16 in PRECISIONS.items():
        load = Load(85**2, bf16=bf16)
        contenders = {name + label: partial(work.step, name, load) for name in names}
        yield Table("Step, 85² shared", contenders, turns=2)
    contenders = {name: partial(work.prediction, name, Load(85**2, batch=1)) for name in names}
    yield Table("Prediction, 85²", contenders, turns=3, with_memory=False)


def scale() -> Iterator[Table]:
    """From 100 to 10 million points at batch 1. Speed is per point."""
    largest = {work.step: 7 if DEVICE == "cuda" else 6, work.encode_and_decode: 7}
    for (function, power), name in product(largest.items(), OURS):
        points = {f"{10**p:,} points": 10**p for p in range(2, power + 1)}
        contenders = {
            label: partial(function, name, Load(count, batch=1, geometry="own"))
            for label, count in points.items()
        }
        yield Table(f"{function.__name__}, {name}", contenders, turns=3, points=points)


def interfaces() -> Iterator[Table]:
    """What the adapters and the commands add, with shared, per-sample and ragged geometry."""
    loads = [Load(DEMO), Load(DEMO, geometry="own"), Load(DEMO, geometry="ragged")]
    loads += [Load(100, geometry="own"), Load(50_000, batch=1, geometry="own")]
    for name, load in product(OURS, loads):
        turns = 15 if name == "default" and load.points <= DEMO else 3
        hosts = ["core", "neuralop"]
        if load.geometry != "shared":  # flat nodes cannot share positions
            hosts.append("LNOConv")
        for function in (work.step, work.prediction):
            contenders = {host: partial(function, name, load, host) for host in hosts}
            if function is work.prediction and load.geometry != "ragged":
                contenders["lno predict"] = partial(work.predict_command, name, load)
            title = f"{function.__name__}, {name}, {load.batch} × {load.points} {load.geometry}"
            yield Table(title, contenders, turns, with_memory=False)


def loop() -> Iterator[Table]:
    """What the training loop adds to a step."""
    trainers = {"bare": None, "lno train": "plain", "trainer=lightning": "lightning"}
    for name in OURS:
        contenders = {
            label: partial(work.training, name, Load(DEMO), trainer)
            for label, trainer in trainers.items()
        }
        turns = 9 if name == "default" else 2
        yield Table(f"Training step, {name}, 43² shared", contenders, turns, with_memory=False)


def time_table(table: Table) -> dict[str, Timing]:
    if table.points is None:
        return time_in_turns(table.contenders, table.turns)
    timings = {}
    for label, set_up in table.contenders.items():
        if table.points[label] < 10**6:
            timings |= time_in_turns({label: set_up}, table.turns)
        else:
            timings[label] = time_once(set_up)
    return timings


SUITES = {suite.__name__: suite for suite in (published, peers, scale, interfaces, loop)}

if __name__ == "__main__" and sys.argv[1:2] == ["suite"]:
    accuracy.main(sys.argv[2:])
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--only", choices=["time", "memory"], help="by default both")
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"expected suites among {', '.join(SUITES)}, got {', '.join(unknown)}")
    torch.manual_seed(0)
    print(f"{DEVICE}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    if options.only != "memory":
        peaks = [f"{matmul_peak(bf16) / 1e9:.0f} GFLOP/s{tag}" for tag, bf16 in PRECISIONS.items()]
        print(f"Matmul peak: {'; '.join(peaks)}\n")
    for suite in options.suites or SUITES:
        for table in SUITES[suite]():
            if options.only != "memory":
                report_times(table.title, time_table(table), per=table.points)
            if options.only != "time" and table.with_memory:
                report_memory(table.title, table.contenders)
