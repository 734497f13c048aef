"""The manual's accuracy table: python -m benchmarks suite [--data FOLDER] [--sets NAME ...]

Each run has one core to itself, and all cores are used. Finished runs are kept and interrupted ones
carry on, so the same command resumes. The table shows all that the folder holds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from lno_plugin.support.paths import CONFIGS
from lno_plugin.support.presets import read_yaml

MODELS = ("lno", "process", "fno", "transolver")


class Set(NamedTuple):
    """`{data}` in the options is the `folder` below --data. `tuned` has each model's own."""

    minutes: float
    options: str
    folder: str | None = None
    tuned: dict[str, str] = {}  # noqa: RUF012


_SPLIT = "data=files data.folder={data} data.train=train.npz data.test=test.npz"
_GRID_FORM = "model.convolve=true train.lr=4e-3 train.batch_size=2"
_DARCY = {"fno": "model.n_modes=28 model.domain_padding=0.025", "transolver": _GRID_FORM}
SETS = {
    "backward-step": Set(1, _SPLIT, "suite/backward-step"),
    "elastic-block": Set(1, _SPLIT, "suite/elastic-block"),
    "aorta": Set(1, _SPLIT, "suite/aorta"),
    "fibre-sheet": Set(1, _SPLIT, "suite/fibre-sheet", {"fno": "model.domain_padding=0.17"}),
    "unsteady-heat": Set(
        1, f"{_SPLIT} data.time_axis=1 task=spacetime task.window=0", "suite/unsteady-heat"
    ),
    "darcy-16": Set(
        3,
        "data=neuralop_darcy data.folder={data}",
        "neuralop-darcy",
        {"fno": "model.n_modes=8 model.hidden_channels=32 model.n_layers=4"},
    ),
    "holed-poisson": Set(
        3,
        "data=pina_holed_poisson data.folder={data}",
        "pina-holed-poisson",
        {"transolver": "train.batch_size=2 train.lr=4e-3"},
    ),
    "cylinder-wake": Set(
        1, "data=ezyrb_flow data.folder={data} task=rollout task.window=10", "ezyrb-flow"
    ),
    "bluff-bodies": Set(
        1,
        "data=files data.train={data} data.targets=[p,U] data.split=last data.val_size=24 "
        "data.test_size=24",
        "bluff-bodies",
    ),
    "darcy-43": Set(3, "data=darcy", tuned=_DARCY),
    "navier-stokes": Set(
        3,
        "data=navier_stokes task=rollout task.steps=10",
        tuned={"fno": "model.n_modes=12 model.hidden_channels=32", "transolver": _GRID_FORM},
    ),
    "elasticity": Set(3, "data=elasticity"),
    "potential-flow": Set(3, "data=potential_flow"),
}


def options_of(name: str, model: str, seed: int, data: Path | None) -> list[str]:
    """Those of `lno train`, with the model's presets of `lno compare`."""
    chosen = SETS[name]
    presets = read_yaml(CONFIGS / "compare.yaml")["presets"].get(model, {})
    options = {f"train.{key}": value for key, value in presets.items()}
    for option in f"{chosen.options} {chosen.tuned.get(model, '')}".split():
        key, _, value = option.partition("=")
        options[key] = value.format(data=data / chosen.folder if data and chosen.folder else "")
    options |= {"model": model, "seed": seed, "train.minutes": chosen.minutes}
    return [f"{key}={value}" for key, value in options.items()]


def train_all(runs: dict[Path, list[str]]) -> None:
    """Each in a process of its own, pinned to a core that is free."""
    cores: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def train(folder: Path) -> None:
        core = cores.get()
        command = ["taskset", "-c", str(core), sys.executable, "-m", "lno_plugin", "train"]
        done = subprocess.run(
            [*command, *runs[folder], f"out={folder}"],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        cores.put(core)
        outcome = done.stderr.strip().rpartition("\n")[2] if done.returncode else "done"
        print(f"{folder}: {outcome}", file=sys.stderr, flush=True)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        list(pool.map(train, [run for run in runs if not (run / "metrics.json").exists()]))


def table(out: Path) -> str:
    """Test errors in %, as Markdown."""
    header = ["Set", "Minutes", "LNO's network", "LNO", "Process", "FNO", "Transolver"]
    rows = [header, ["---"] * len(header)]
    for name, chosen in SETS.items():
        tests = {
            model: [
                json.loads(file.read_bytes())["test"]
                for file in sorted(out.glob(f"{name}/{model}-seed*/metrics.json"))
            ]
            for model in MODELS
        }
        networks = [test.get("network_alone", test) for test in tests["lno"]]
        if any(tests.values()):
            rows.append([name, f"{chosen.minutes:g}", *map(_cell, [networks, *tests.values()])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(tests: list[dict[str, Any]]) -> str:
    """The median over the seeds, and their range if there are several."""
    if not tests:
        return ""
    errors = [100 * test["rel_l2"] for test in tests]
    spread = f" ({min(errors):.3g}–{max(errors):.3g})" if errors[1:] else ""
    return f"{statistics.median(errors):.3g}{spread}"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks suite", description=__doc__)
    parser.add_argument("--data", type=Path, help="sets that it lacks are left out")
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/suite"))
    given = parser.parse_args(arguments)

    def is_there(name: str) -> bool:
        folder = SETS[name].folder
        return folder is None or bool(given.data and (given.data / folder).is_dir())

    train_all(
        {
            given.out / name / f"{model}-seed{seed}": options_of(name, model, seed, given.data)
            for seed in given.seeds
            for model in given.models
            for name in filter(is_there, given.sets)
        }
    )
    print(table(given.out))
