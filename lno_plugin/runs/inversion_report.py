"""An inversion's test errors beside those of its parts and of simpler ways."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..datasets import Splits
from ..evaluation.classical import interpolate
from ..evaluation.errors import Errors, channels_of
from ..evaluation.linear import GappyPOD
from ..evaluation.mean import TrainingMean
from ..evaluation.scoring import Metrics, errors_of
from ..inference.chain import Chain
from ..inference.ensemble import CHAIN, Ensemble
from ..inference.tuning import relative_loss, tuning_cases
from ..surrogate import Surrogate
from ..tasks import Predictor, Sensors, Task
from . import folder as files
from .run import AnyRun, Run, as_run


class WholeEnsemble(Surrogate):
    """An ensemble in its first member's place, so that it is scored and drawn as any run is."""

    def __init__(self, ensemble: Ensemble) -> None:
        super().__init__(ensemble.first.description, ensemble.first.model)
        self.ensemble, self.scalers = ensemble, ensemble.first.scalers

    def predict(self, batch: Samples) -> Tensor:
        return self.ensemble.predict(batch)

    def without_stage(self) -> Surrogate:
        return self.ensemble.first


def with_ensemble(run: AnyRun) -> Run:
    """The run. For a folder of `invert`, its model is the whole ensemble."""
    if isinstance(run, Run) or not ((folder := Path(run).expanduser()) / files.INVERSION).exists():
        return as_run(run)
    return replace(Run.open(files.leading_run(folder)), model=WholeEnsemble(Ensemble.load(folder)))


def add_coverage(metrics: Metrics, model: WholeEnsemble, samples: Mapping[str, Dataset]) -> None:
    for split, data in samples.items():
        for name, share in scores_of(model.ensemble, {}, model.task, data)[1].items():
            metrics[split]["fields"][name]["covered"] = share


def report_on(
    ensemble: Ensemble,
    linear: GappyPOD | None,
    splits: Splits,
    patterns: list[dict[str, Any]],
    order: int,
) -> Metrics:
    val, test = splits.samples["val"], splits.samples["test"]
    mean = TrainingMean.load(ensemble.folder / "direct" / files.MEAN)

    def classical(model: Surrogate, pod: GappyPOD | None, task: Sensors) -> dict[str, Predictor]:
        """Gappy POD is tuned for each pattern."""
        found: dict[str, Predictor] = {}
        if pod:
            found["gappy_pod"] = pod.tuned_on(tuning_cases(task, val), relative_loss(model, order))
        if task.observes_what_it_recovers(test.item(0).fields):
            found["interpolation"] = interpolate
        return found

    def of_the_region(chain: Chain, pattern: dict[str, Any]) -> Metrics:
        task = Sensors.of(chain.completer.task).with_pattern(pattern)
        predictors = {"completer": chain.complete, "network_alone": chain.completer.predict}
        predictors |= classical(chain.completer, linear and linear.in_the_region(), task)
        errors = {name: errors_of(f, task, test).summary() for name, f in predictors.items()}
        return {"errors": errors, "pattern": pattern}

    def of_the_answer(pattern: dict[str, Any]) -> Metrics:
        task = Sensors.of(ensemble.first.task).with_pattern(pattern)
        others = classical(ensemble.first, linear, task) | {"training_mean": mean.predict}
        errors, covered = scores_of(ensemble, others, task, test)
        row = {"errors": errors, "pattern": pattern}
        return row | {"covered": fmean(covered.values())} if covered else row

    report: Metrics = {"norm": f"rel_l{order}"}
    if chain := ensemble.chain:
        report["propagator"] = errors_of(chain.extend, chain.propagator.task, test).summary()
        report["region"] = [of_the_region(chain, pattern) for pattern in patterns]
    return report | {"answer": [*map(of_the_answer, patterns)]}


def scores_of(
    ensemble: Ensemble, others: dict[str, Predictor], task: Task, data: Dataset
) -> tuple[Metrics, dict[str, float]]:
    """The errors by predictor and, by field, the share of true values within their intervals."""
    errors: dict[str, Errors] = {}
    inside = []
    for cases in task.cases(data).batches():
        estimate = ensemble.estimate(cases)
        answers = {"ensemble": estimate.centre}
        answers |= {name: a for name, a in estimate.members.items() if name in (CHAIN, "direct")}
        if (half := ensemble.half_widths(estimate, cases)) is not None:
            inside.append(cases.updated(y=(estimate.centre - cases.y).abs() <= half).values("y"))
        answers |= {name: predict(cases) for name, predict in others.items()}
        for name, answer in answers.items():
            errors.setdefault(name, Errors()).add(answer, cases)
    fields = channels_of(ensemble.first.description.fields) if inside else {}
    covered = {
        name: torch.cat(inside)[:, own].double().mean().item() for name, own in fields.items()
    }
    return {name: each.summary() for name, each in errors.items()}, covered
