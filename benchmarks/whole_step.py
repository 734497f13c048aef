"""A whole step of `lno train`, against that of another installation, at equal model size.

python -m benchmarks.whole_step OTHER_PYTHON [OPTION=VALUE ...]

The two take turns, each in a new process with one thread. The options go to this one alone.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

TURNS, SAMPLES = 3, 200
SIZES = "model.hidden_channels=64 model.point_channels=32 train.batch_size=4 train.epochs=5"
MESHES = {
    "57² shared points": "model.n_stages=1 model.n_layers=3 model.n_latents=64",
    "57² shared points, 144 tokens": "model.n_stages=1 model.n_layers=4 model.n_latents=144",
    "900 points of each sample's own": "model.n_stages=3 model.n_layers=1 model.n_latents=64",
}


def write_samples(path: Path, is_shared: bool) -> None:
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 57)
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
    pos = grid if is_shared else rng.random((SAMPLES, 900, 2))
    x, y = rng.normal(size=(2, SAMPLES, pos.shape[-2], 1)).astype(np.float32)
    np.savez(path, pos=pos.astype(np.float32), x=x, y=y)


def step_seconds(python: str, data: Path, options: list[str]) -> float:
    """Over the last nine tenths of a run, whose only validation sample costs next to nothing."""
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "lno_plugin", "train", "data=files", f"data.train={data}"]
        command += ["data.val_size=1", "data.test_size=3", *options, f"out={folder}/run"]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(command, cwd=folder, env=one_thread, capture_output=True, check=True)
        first, *_, last = csv.DictReader(Path(folder, "run/history.csv").read_text().splitlines())
    seconds, steps = (float(last[key]) - float(first[key]) for key in ("seconds", "step"))
    return seconds / steps


def main(other_python: str, *own_options: str) -> None:
    for name, sizes in MESHES.items():
        options = f"{SIZES} {sizes}".split()
        with tempfile.TemporaryDirectory() as folder:
            write_samples(data := Path(folder, "data.npz"), is_shared="shared" in name)
            contenders = (other_python, options), (sys.executable, [*options, *own_options])
            turns = [[step_seconds(py, data, own) for py, own in contenders] for _ in range(TURNS)]
        theirs, ours = map(statistics.median, zip(*turns, strict=True))
        print(
            f"{name:34}{1e3 * theirs:6.1f} ms{1e3 * ours:6.1f} ms{theirs / ours:6.2f}×", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
