"""Run folders: training into one, and scoring the model in one."""

import csv
import json
import warnings
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any

import torch
import yaml

from . import registry, saving, tasks
from .data import Splits
from .data.audit import find_leaks
from .data.mean import TrainingMean
from .data.shared_mesh import save_shared_mesh
from .reports.figure import draw_case
from .surrogate import Surrogate
from .training.job import Job
from .training.metrics import Errors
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
    task, fit = tasks.from_config(config["task"]), registry.find("trainer", config["trainer"])
    out = None if config["out"] is None else _unused(Path(str(config["out"])).expanduser())

    splits = read_data(config["data"], training=True)
    for leak in find_leaks(splits):
        warnings.warn(leak, stacklevel=2)
    task = task.resolve(splits.samples["train"])
    examples = task.examples(splits.samples["train"])
    options = dict(config["model"])
    name = options.pop("name")
    torch.manual_seed(seed)
    surrogate = Surrogate.for_examples(
        examples, name, options=options, layout=splits.layout, task=tasks.to_config(task)
    )
    _check_fit(surrogate, splits)
    n_parameters = sum(p.numel() for p in surrogate.parameters())
    settings = settings.resolve(examples, n_parameters)

    folder = out or _first_free(
        Path("runs") / config["data"].get("problem", config["data"]["name"])
    )
    job = Job(surrogate, examples, splits.samples["val"], settings, seed)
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
    save_shared_mesh(splits.samples["train"], folder)
    mean = TrainingMean.fit(examples)
    mean.save(folder / MEAN)
    _write_history(job.history, folder / "history.csv")

    metrics, errors = _score(surrogate, mean, splits)
    metrics["training"] = {key: job.history[-1][key] for key in ("seconds", "epoch", "step")}
    metrics["training"]["parameters"] = n_parameters
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")

    index = int(errors.argsort()[len(errors) // 2])
    case = task.case(splits.samples["test"].item(index))
    title = f"Test sample {case.name or index}, of median error: {errors[index]:.2%}"
    draw_case(case, task.predict(surrogate.predict, case)[0], title, folder / FIGURE)
    return folder, metrics


def evaluate(folder: Path, data: dict[str, Any], device: str) -> Metrics:
    """The run's errors on the test sets of a `data` config."""
    surrogate = saving.load(folder).to(device)
    trained_with = surrogate.description.layout.inherited()
    data = {key: trained_with.get(key) if value is None else value for key, value in data.items()}
    splits = read_data(data, training=False)
    _check_fit(surrogate, splits)
    return _score(surrogate, TrainingMean.load(folder / MEAN), splits)[0]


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


def _check_fit(surrogate: Surrogate, splits: Splits) -> None:
    expected = surrogate.description.channels
    for name, data in splits.samples.items():
        for item in data:  # refuses trajectories that are too short before training, not after
            surrogate.task.case(item)
        if (found := surrogate.task.examples(data.subset([0]))[[0]].channels) != expected:
            raise ValueError(f"{name}: expected data with {expected}, as in training, got {found}")


def _score(
    surrogate: Surrogate, mean: TrainingMean, splits: Splits
) -> tuple[Metrics, torch.Tensor]:
    """The errors on all but the training set beside the baselines', and each test sample's."""
    task, metrics = surrogate.task, {}
    predictors = {"model": surrogate.predict, "training_mean": mean.predict} | task.baselines()
    for name, data in splits.samples.items():
        if name == "train":
            continue
        errors = {key: Errors() for key in predictors}
        for cases in data.map(task.case).batches():
            for key, predictor in predictors.items():
                errors[key].add(task.predict(predictor, cases), cases)
        if name == "test":
            per_sample = errors["model"].per_sample
        summaries = {key: collected.summary() for key, collected in errors.items()}
        metrics[name] = summaries.pop("model") | {"samples": len(data)} | summaries
    return metrics, per_sample


def _write_history(history: list[dict[str, Any]], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, history[0])
        writer.writeheader()
        writer.writerows(history)
