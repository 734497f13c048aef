"""Run folders: training into one, and scoring the model in one."""

import csv
import json
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any

import torch
import yaml
from safetensors.torch import load_file, save_file

from . import registry, saving
from .data import Samples, Splits
from .data.mean import TrainingMean
from .reports.figure import draw_sample
from .surrogate import Description, Surrogate
from .training.job import Job
from .training.metrics import relative_errors, score
from .training.settings import Settings

CONFIG = "config.yaml"
SPLIT = "split.json"
MEAN = "training_mean.safetensors"
FIGURE = "prediction.png"

Metrics = dict[str, Any]


def train(config: dict[str, Any]) -> tuple[Path, Metrics]:
    """Train as a composed configs/train.yaml says; return the run folder and its metrics."""
    settings, seed = Settings(**config["train"]), config["seed"]
    if type(seed) is not int or seed < 0:
        raise ValueError(f"seed: expected an integer of 0 or more, got {seed!r}")
    fit = registry.find("trainer", config["trainer"])
    out = None if config["out"] is None else _unused(Path(str(config["out"])).expanduser())

    splits = read_data(config["data"], training=True)
    samples = splits.samples["train"]
    options = dict(config["model"])
    name = options.pop("name")
    torch.manual_seed(seed)
    surrogate = Surrogate(
        Description(name, samples.channels, options, samples.fields, splits.layout)
    )
    surrogate.fit_scalers(samples)
    n_parameters = sum(p.numel() for p in surrogate.parameters())
    settings = settings.resolve(samples, n_parameters)
    for other in splits.samples.values():
        _check_fit(surrogate, other)

    folder = out or _first_free(Path("runs") / config["data"]["name"])
    job = Job(surrogate, samples, splits.samples["val"], settings, seed)
    folder.mkdir(parents=True, exist_ok=True)  # now, so that no training is lost to a bad path
    try:
        fit(job)
    except BaseException:
        folder.rmdir()
        raise

    saving.save(surrogate, folder)
    resolved = config | {
        "out": str(folder),
        "data": config["data"] | splits.resolved,
        "model": {"name": name} | surrogate.description.options,
        "train": asdict(settings),
    }
    (folder / CONFIG).write_text(yaml.safe_dump(resolved, sort_keys=False))
    if splits.members:
        (folder / SPLIT).write_text(json.dumps(splits.members))
    mean = TrainingMean.fit(samples)
    save_file(mean._asdict(), folder / MEAN)
    _write_history(job.history, folder / "history.csv")

    metrics = _score_all(surrogate, mean, splits)
    metrics["training"] = {key: job.history[-1][key] for key in ("seconds", "epoch", "step")}
    metrics["training"]["parameters"] = n_parameters
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    _draw_median(surrogate, splits.samples["test"], folder / FIGURE)
    return folder, metrics


def evaluate(folder: Path, data: dict[str, Any], device: str) -> Metrics:
    """The run's errors on the test sets of a `data` config."""
    surrogate = saving.load(folder).to(device)
    trained_with = surrogate.description.layout.inherited()
    data = {key: trained_with.get(key) if value is None else value for key, value in data.items()}
    splits = read_data(data, training=False)
    for samples in splits.samples.values():
        _check_fit(surrogate, samples)
    return _score_all(surrogate, TrainingMean(**load_file(folder / MEAN)), splits)


def read_data(data: dict[str, Any], training: bool) -> Splits:
    options = dict(data)
    return registry.create("dataset", options.pop("name"), training=training, **options)


def _unused(folder: Path) -> Path:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FileExistsError(f"out: expected a new or empty folder, but {folder} is in use")
    return folder


def _first_free(folder: Path) -> Path:
    numbered = (folder.with_name(f"{folder.name}-{n}") for n in count(2))
    return next(f for f in chain([folder], numbered) if not f.exists())


def _check_fit(surrogate: Surrogate, samples: Samples) -> None:
    if samples.channels != surrogate.description.channels:
        raise ValueError(
            f"expected data with {surrogate.description.channels}, as in training, "
            f"got {samples.channels}"
        )


def _score_all(surrogate: Surrogate, mean: TrainingMean, splits: Splits) -> Metrics:
    return {
        name: score(surrogate.predict(samples), samples)
        | {"samples": len(samples), "training_mean": score(mean.predict(samples), samples)}
        for name, samples in splits.samples.items()
        if name != "train"
    }


def _write_history(history: list[dict[str, Any]], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, history[0])
        writer.writeheader()
        writer.writerows(history)


def _draw_median(surrogate: Surrogate, test: Samples, path: Path) -> None:
    prediction = surrogate.predict(test)
    errors = relative_errors(prediction, test).nanmean(1)
    index = int(errors.argsort()[len(errors) // 2])
    title = f"Test sample {index}, of median error: {errors[index]:.2%}"
    draw_sample(test[[index]], prediction[index], title).savefig(path)
