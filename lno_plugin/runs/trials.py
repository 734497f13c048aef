"""The rows of a comparison. All are scored anew, so that they are of one and the same data."""

import json
import math
from contextlib import suppress
from pathlib import Path

from torch import nn

from ..baselines.inputs import UnsuitableError
from ..datasets import Splits
from ..evaluation.classical import classical_predictors
from ..evaluation.mean import TrainingMean
from ..evaluation.scoring import errors_of
from ..reports.comparison import Entry, Trial
from ..reports.figure import picture, ranked_case
from ..tasks import Predictor, Task
from ..training.settings import choose_device
from .costs import COSTS
from .plan import with_images_on_the_mesh
from .run import Run


def add(entry: Entry, folder: Path, splits: Splits, model: str | nn.Module | None = None) -> None:
    """Adds the finished run in `folder` to the entry's trials."""
    try:
        run = Run.open(folder, model if isinstance(model, nn.Module) else None)
    except (ValueError, ImportError) as error:
        entry.reason = str(error)
        return
    surrogate, training = run.model.to(choose_device("auto")), run.metrics["training"]
    held_out = {name: data for name, data in splits.samples.items() if name != "train"}
    errors = {n: errors_of(surrogate.predict, surrogate.task, d) for n, d in held_out.items()}
    measured = json.loads((folder / COSTS).read_bytes())
    validated = run.history.dropna(subset="val_rel_l2")
    trial = Trial(
        errors={split: each.summary() for split, each in errors.items()},
        costs={
            "parameters": training["parameters"],
            "training_s": training["seconds"],
            "step_ms": 1e3 * training["seconds"] / training["step"],
            "prediction_ms": 1e3 * measured["prediction_seconds"],
            "peak_mb": (measured["step_bytes"] or math.nan) / 2**20,
        },
        curve=list(zip(validated["seconds"], validated["val_rel_l2"], strict=True)),
    )
    if not entry.trials and "test" in errors:
        each = errors["test"].per_sample.numpy()
        shown = (ranked_case(surrogate, held_out["test"], each, r) for r in ("median", "worst"))
        entry.pictures = [picture(*case) for case in shown]
    entry.trials.append(trial)


def classical_entries(task: Task, splits: Splits) -> list[Entry]:
    """The predictors without a network that suit the data."""
    train = splits.samples["train"]
    task = task.resolve(train)
    mean = TrainingMean.fit(task.examples(train))
    predictors: dict[str, Predictor] = {"training_mean": mean.predict} | task.baselines()
    images = with_images_on_the_mesh(train, splits.layout)
    predictors |= classical_predictors(task, images, splits.samples.get("val", train))
    entries = []
    for name, predictor in predictors.items():
        errors = {}
        for split, data in splits.samples.items():
            if split != "train":
                with suppress(UnsuitableError):
                    errors[split] = errors_of(predictor, task, data).summary()
        if errors:
            entries.append(Entry(name, [Trial(errors)]))
    return entries
