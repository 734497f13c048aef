"""Speed and memory: `python -m benchmarks [SUITE ...]`. It runs on the GPU if there is one."""

import argparse
from itertools import product

import torch

from benchmarks import contenders as work
from benchmarks.contenders import Load
from benchmarks.harness import DEVICE, matmul_peak, measure, once, report
from lno_plugin.nn.fast.private import has_fast_bf16

PRECISIONS = {"": False} | ({", bf16": True} if has_fast_bf16(DEVICE) else {})
OURS = ("published", "default")
DEMO = 43**2


def published() -> None:
    """Against the plain transcription of the published model."""
    loads = {
        "Step, 241² shared": (Load(241**2), 1),
        "Step, 85² shared": (Load(85**2), 3),
        "Step, 972 points, a mesh each": (Load(972, geometry="own"), 7),
        "Bound prediction, 241²": (Load(241**2, batch=1), 3),
    }
    for title, (load, turns) in loads.items():
        plain, ours = (work.prediction, work.bound) if load.batch == 1 else (work.step, work.step)
        contenders = {"plain": plain("plain", load)}
        if DEVICE == "cuda":
            contenders["plain, bf16"] = plain("plain", load._replace(bf16=True))
        for name in OURS:
            for label, bf16 in PRECISIONS.items():
                contenders[name + label] = ours(name, load._replace(bf16=bf16))
        report(title, measure(contenders, turns if DEVICE == "cpu" else 9))


def peers() -> None:
    """Against Transolver at its benchmark size, FNO and PhysicsNeMo's models."""
    names = sorted(work.MODELS.keys() - {"plain"}, key=lambda name: (name != "Transolver", name))
    for label, bf16 in PRECISIONS.items():
        contenders = {name + label: work.step(name, Load(85**2, bf16=bf16)) for name in names}
        report("Step, 85² shared", measure(contenders, turns=2))
    contenders = {name: work.prediction(name, Load(85**2, batch=1)) for name in names}
    report("Prediction, 85²", measure(contenders, turns=3))


def scale() -> None:
    """From 100 to 10 million points at batch 1. Speed is per point."""
    largest = {work.step: 7 if DEVICE == "cuda" else 6, work.encode_and_decode: 7}
    for function, power in largest.items():
        for name in OURS:
            points = {f"{10**p:,} points": 10**p for p in range(2, power + 1)}
            results = {}
            for label, count in points.items():  # one at a time, as they are large
                job = function(name, Load(count, batch=1, geometry="own"))
                results |= measure({label: job}, turns=3) if count < 10**6 else {label: once(job)}
            report(f"{function.__name__}, {name}", results, per=points)


def interfaces() -> None:
    """What the adapters and the commands add, with shared, per-sample and ragged geometry."""
    loads = [Load(DEMO), Load(DEMO, geometry="own"), Load(DEMO, geometry="ragged")]
    loads += [Load(100, geometry="own"), Load(50_000, batch=1, geometry="own")]
    for name, load in product(OURS, loads):
        turns = 15 if name == "default" and load.points <= DEMO else 3
        # Flat nodes cannot share positions.
        hosts = ["core", "neuralop"] + ["LNOConv"] * (load.geometry != "shared")
        for function in (work.step, work.prediction):
            contenders = {host: function(name, load, host) for host in hosts}
            if function is work.prediction and load.geometry != "ragged":
                contenders["lno predict"] = work.predict_command(name, load)
            title = f"{function.__name__}, {name}, {load.batch} × {load.points} {load.geometry}"
            report(title, measure(contenders, turns))


def loop() -> None:
    """What the training loop adds to a step."""
    trainers = {"bare": None, "lno train": "plain", "trainer=lightning": "lightning"}
    for name in OURS:
        contenders = {label: work.training(name, Load(DEMO), t) for label, t in trainers.items()}
        turns = 9 if name == "default" else 2
        report(f"Training step, {name}, 43² shared", measure(contenders, turns))


SUITES = {suite.__name__: suite for suite in (published, peers, scale, interfaces, loop)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    chosen = parser.parse_args().suites or list(SUITES)
    if unknown := set(chosen) - SUITES.keys():
        parser.error(f"expected suites among {', '.join(SUITES)}, got {', '.join(unknown)}")
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    peaks = [f"{matmul_peak(bf16) / 1e9:.0f} GFLOP/s{label}" for label, bf16 in PRECISIONS.items()]
    print(f"{DEVICE}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"Matmul peak: {'; '.join(peaks)}\n")
    for suite in chosen:
        SUITES[suite]()
