"""Speed and memory: `python -m benchmarks [SUITE ...]`. It runs on the GPU if there is one."""

import argparse
from functools import partial

import torch

from benchmarks import contenders as work
from benchmarks.contenders import Load
from benchmarks.harness import DEVICE, matmul_peak, measure, report
from lno_plugin.training.settings import has_fast_bf16

PRECISIONS = {"": False} | ({", bf16": True} if has_fast_bf16(DEVICE) else {})
OURS = ("published", "default")
DEMO = 43**2


def published() -> None:
    """Against the plain transcription of the published model."""
    loads = {
        "Step, 241² shared": Load(241**2),
        "Step, 85² shared": Load(85**2),
        "Step, 972 points, a mesh each": Load(972, geometry="own"),
        "Bound prediction, 241²": Load(241**2, batch=1),
    }
    for title, load in loads.items():
        plain, ours = (work.prediction, work.bound) if load.batch == 1 else (work.step, work.step)
        contenders = {"plain": partial(plain, "plain", load)}
        if DEVICE == "cuda":
            contenders["plain, bf16"] = partial(plain, "plain", load._replace(bf16=True))
        for name in OURS:
            for label, bf16 in PRECISIONS.items():
                contenders[name + label] = partial(ours, name, load._replace(bf16=bf16))
        report(title, measure(contenders, turns=3))


def peers() -> None:
    """Against Transolver at its benchmark size, FNO and PhysicsNeMo's models."""
    names = sorted(work.MODELS.keys() - {"plain"}, key=lambda name: (name != "Transolver", name))
    for label, bf16 in PRECISIONS.items():
        load = Load(85**2, bf16=bf16)
        contenders = {name + label: partial(work.step, name, load) for name in names}
        report("Step, 85² shared", measure(contenders, turns=2))
    contenders = {name: partial(work.prediction, name, Load(85**2, batch=1)) for name in names}
    report("Prediction, 85²", measure(contenders, turns=2))


def scale() -> None:
    """From 100 to 10 million points at batch 1. Speed is per point."""
    largest = {work.step: 7 if DEVICE == "cuda" else 6, work.encode_and_decode: 7}
    for function, power in largest.items():
        for name in OURS:
            points = {f"{10**p:,} points": 10**p for p in range(2, power + 1)}
            results = {}
            for label, count in points.items():  # one at a time, as they are large
                contender = partial(function, name, Load(count, batch=1, geometry="own"))
                results |= measure({label: contender}, turns=2 if count < 10**6 else 1)
            report(f"{function.__name__}, {name}", results, per=points)


def interfaces() -> None:
    """What the adapters and the commands add, with shared, per-sample and ragged geometry."""
    loads = [Load(DEMO), Load(DEMO, geometry="own"), Load(DEMO, geometry="ragged")]
    loads += [Load(100, geometry="own"), Load(50_000, batch=1, geometry="own")]
    for name in OURS:
        for load in loads:
            # Flat nodes cannot share positions.
            hosts = ["core", "neuralop"] + ["LNOConv"] * (load.geometry != "shared")
            for function in (work.step, work.prediction):
                contenders = {host: partial(function, name, load, host) for host in hosts}
                if function is work.prediction and load.geometry != "ragged":
                    contenders["lno predict"] = partial(work.predict_command, name, load)
                title = f"{function.__name__}, {name}, {load.batch} × {load.points} {load.geometry}"
                report(title, measure(contenders, turns=3))
        trainers = {"bare": None, "lno train": "plain", "trainer=lightning": "lightning"}
        contenders = {k: partial(work.training, name, Load(DEMO), t) for k, t in trainers.items()}
        report(f"Training step, {name}, 43² shared", measure(contenders, turns=3))


SUITES = {suite.__name__: suite for suite in (published, peers, scale, interfaces)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    chosen = parser.parse_args().suites or list(SUITES)
    if unknown := set(chosen) - SUITES.keys():
        parser.error(f"expected suites among {', '.join(SUITES)}, got {', '.join(unknown)}")
    peaks = [f"{matmul_peak(bf16) / 1e9:.0f} GFLOP/s{label}" for label, bf16 in PRECISIONS.items()]
    print(f"{DEVICE}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"Matmul peak: {'; '.join(peaks)}\n")
    for suite in chosen:
        SUITES[suite]()
