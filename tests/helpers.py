import json
from pathlib import Path

import numpy as np

from lno_plugin.cli.experiments import train_keywords
from lno_plugin.io.formats import open_arrays
from lno_plugin.runs.experiment import Experiment
from lno_plugin.training.job import Job

ROOT = Path(__file__).parents[1]
TINY_SIZES = {"hidden_channels": 32, "n_latents": 8, "n_stages": 1}
TINY = [f"model.{name}={size}" for name, size in TINY_SIZES.items()]
TINY_DARCY = ["data.resolution=9", "data.n_train=32", "data.n_val=4", "data.n_test=4"]


def metrics(run):
    return json.loads((Path(run) / "metrics.json").read_text())


def counting(*shape):
    """Values that reveal a wrong axis."""
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def read_all(path):
    with open_arrays(Path(path)) as arrays:
        return {name: np.asarray(array[()]) for name, array in arrays.items()}


def experiment(*options):
    return Experiment.of(**train_keywords([str(option) for option in options]))


def splits(*options):
    return experiment(*options).data.read()


def whole(dataset):
    return dataset[range(len(dataset))]


def ramps(samples=60, points=24, seed=0):
    """An operator that is quick to learn: y = 1 + mean(x) · (first coordinate)."""
    rng = np.random.default_rng(seed)
    pos = rng.random((points, 2))
    x = rng.normal(size=(samples, 1, 1)) + 0.1 * rng.normal(size=(samples, points, 1))
    arrays = {"pos": pos, "x": x, "y": 1 + x.mean(1, keepdims=True) * pos[:, :1]}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def at_step(monkeypatch, step, action):
    def before_update(job, original=Job.before_update):
        if job.progress.steps == step:
            action(job)
        original(job)

    monkeypatch.setattr(Job, "before_update", before_update)
