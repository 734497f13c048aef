"""A model's errors on the splits of a data set, beside the simplest predictors'."""

from collections.abc import Mapping
from typing import Any

import torch

from ..data import Dataset
from ..support.lazy import pd
from ..surrogate import Surrogate
from ..tasks import Predictor, Task
from .errors import Errors
from .mean import TrainingMean

Metrics = dict[str, Any]


def check_fit(surrogate: Surrogate, samples: Mapping[str, Dataset]) -> None:
    """Refuses data that the model or its task cannot use: before training, not after."""
    expected, task = surrogate.description.channels, surrogate.task
    for name, data in samples.items():
        for _ in task.cases(data):
            pass
        if (found := task.examples(data.subset([0]))[[0]].channels) != expected:
            raise ValueError(f"{name}: expected data with {expected}, as in training, got {found}")


def errors_of(predictor: Predictor, task: Task, data: Dataset) -> Errors:
    return errors_on(task.cases(data), predictor, task)


@torch.no_grad()
def errors_on(cases: Dataset, predictor: Predictor, task: Task) -> Errors:
    errors = Errors()
    for batch in cases.batches():
        errors.add(task.predict(predictor, batch), batch)
    return errors


def score(
    surrogate: Surrogate, mean: TrainingMean, samples: Mapping[str, Dataset]
) -> tuple[Metrics, dict[str, Errors]]:
    """For each split: the model's summary with the baselines' inside it, and its errors in full."""
    task, metrics, errors = surrogate.task, {}, {}
    baselines = {"training_mean": mean.predict} | task.baselines()
    if network := surrogate.without_stage():
        baselines = {"network_alone": network.predict} | baselines
    for split, data in samples.items():
        cases = task.cases(data)
        errors[split] = errors_on(cases, surrogate.predict, task)
        metrics[split] = errors[split].summary() | {"samples": len(cases)}
        for name, baseline in baselines.items():
            metrics[split][name] = errors_on(cases, baseline, task).summary()
    return metrics, errors


def by_sample(errors: Mapping[str, Errors], samples: Mapping[str, Dataset]) -> pd.DataFrame:
    """A row for each sample: its split, name and source, and its relative L2 errors."""
    tables = []
    for split, each in errors.items():
        labels = [(split, sample.name, sample.origin) for sample in samples[split]]
        table = pd.DataFrame(labels, columns=["split", "name", "source"])
        table["rel_l2"] = each.per_sample.numpy()
        table[[f"rel_l2 of {name}" for name in each.fields]] = each.per_field.numpy()
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def main_split(splits: Mapping[str, Any]) -> str:
    """The one whose error says most: the test set, if there is one."""
    return next(split for split in ("test", "val", "train", *splits) if split in splits)
