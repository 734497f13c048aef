"""A model's errors on the splits of a data set, beside the simplest predictors'."""

from pathlib import Path
from typing import Any

from ..data import Dataset
from ..datasets import Splits
from ..evaluation.errors import Errors
from ..evaluation.mean import TrainingMean
from ..support import registry
from ..surrogate import Surrogate, saving
from ..tasks import Predictor, Task
from .folder import MEAN

Metrics = dict[str, Any]


def read_data(data: dict[str, Any], training: bool) -> Splits:
    options = dict(data)
    return registry.create("dataset", options.pop("name"), training=training, **options)


def evaluate(folder: Path, data: dict[str, Any], pattern: dict[str, Any], device: str) -> Metrics:
    """The run's errors on the test sets of a `data` config, with these changes to its sensors."""
    surrogate = saving.load(folder).to(device)
    if pattern:
        surrogate.task = surrogate.task.with_pattern(pattern)
    trained_with = surrogate.description.layout.inherited()
    data = {key: trained_with.get(key) if value is None else value for key, value in data.items()}
    splits = read_data(data, training=False)
    check_fit(surrogate, splits)
    return score(surrogate, TrainingMean.load(folder / MEAN), splits)[0]


def check_fit(surrogate: Surrogate, splits: Splits) -> None:
    expected, task = surrogate.description.channels, surrogate.task
    for name, data in splits.samples.items():
        for _ in task.cases(data):  # refuses what the task cannot use before training, not after
            pass
        if (found := task.examples(data.subset([0]))[[0]].channels) != expected:
            raise ValueError(f"{name}: expected data with {expected}, as in training, got {found}")


def errors_of(predictors: dict[str, Predictor], task: Task, data: Dataset) -> dict[str, Errors]:
    errors = {name: Errors() for name in predictors}
    for cases in task.cases(data).batches():
        for name, predictor in predictors.items():
            errors[name].add(task.predict(predictor, cases), cases)
    return errors


def score(surrogate: Surrogate, mean: TrainingMean, splits: Splits) -> tuple[Metrics, Errors]:
    """The errors on all but the training set; and the model's on the test set, in full."""
    task, metrics = surrogate.task, {}
    predictors = {"model": surrogate.predict, "training_mean": mean.predict} | task.baselines()
    errors = {n: errors_of(predictors, task, d) for n, d in splits.samples.items() if n != "train"}
    for name, each in errors.items():
        summaries = {key: collected.summary() for key, collected in each.items()}
        metrics[name] = summaries.pop("model") | {"samples": len(splits.samples[name])} | summaries
    return metrics, errors["test"]["model"]
