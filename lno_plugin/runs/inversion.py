"""`invert`: trains the two stages and the direct models, calibrates them and scores them."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..datasets import Splits
from ..evaluation.classical import GappyPOD, classical_predictors
from ..evaluation.errors import Errors
from ..evaluation.mean import TrainingMean
from ..evaluation.scoring import Metrics, errors_of
from ..inference.ensemble import CHAIN, Ensemble, best_weights
from ..inference.intervals import Calibration, check_coverage, sensor_counts
from ..io.shared_mesh import shared_mesh
from ..support.atomic import write_json
from ..tasks import Predictor, Sensors
from ..training.settings import choose_device
from . import folder as files
from .experiment import Experiment
from .plan import prepare, read_splits_of
from .training import train_once

REPORT = "inversion.json"
# What each model changes in the task.
STAGES: dict[str, dict[str, Any]] = {
    "completer": {"answer": "region", "faces": []},
    "propagator": {"share": 1.0, "strides": None, "sensors": None, "noise": 0.0, "dropout": 0.0},
    "direct": {},
}
_CALIBRATED_SHARES = 5


class Inversion(NamedTuple):
    """What `invert` returns: the ensemble, the errors for each pattern, and their folder."""

    model: Ensemble
    metrics: Metrics
    folder: Path


def invert(
    data: Any,
    *,
    task: Sensors | None = None,
    stages: Mapping[str, Mapping[str, Any]] | None = None,
    members: int = 3,
    two_stage: bool | str = "auto",
    coverage: float = 0.9,
    patterns: list[dict[str, Any]] | None = None,
    out: files.Out | None = None,
    **options: Any,
) -> Inversion:
    """Trains models that answer from a few sensors, with error bars, as `lno invert` does.

    Args:
        task: Where the sensors are, and what is to be recovered.
        stages: Keywords of `train` for the "direct" models, the "completer" or the "propagator".
        members: Direct models from the sensors to the answer, each with its own seed.
        two_stage: Also a completer and a propagator; "auto": wherever they apply.
        coverage: The share of true values that the intervals are to hold.
        patterns: The sensors to report on, as [{"share": 0.1}, {"strides": [4, 4]}].
        out: By default runs/invert-DATA. What is finished there is not trained again.
        **options: Keywords of `train`, for all models.
    """
    if type(members) is not int or not 1 <= members <= 100:
        raise ValueError(f"members: expected an integer from 1 to 100, got {members!r}")
    check_coverage(coverage)
    if two_stage not in ("auto", True, False):
        raise ValueError(f"two_stage: expected auto, true or false, got {two_stage!r}")
    runs = _experiments(data, Sensors.of(task or Sensors()), stages or {}, options)
    direct = runs["direct"]
    splits = read_splits_of(direct)
    if not splits.samples.keys() >= {"val", "test"}:
        raise ValueError("expected validation samples to calibrate on, and test samples")
    task = Sensors.of(direct.task).resolve(splits.samples["train"])
    patterns = _checked_patterns(patterns, task)

    for number in range(2, members + 1):
        runs[f"direct-{number}"] = replace(direct, seed=direct.seed + number - 1)
    weights = {name: 1.0 for name in runs if name.startswith("direct")}
    if _has_two_stages(two_stage, task, splits.samples["train"]):
        weights[CHAIN] = 1.0
    else:
        del runs["completer"], runs["propagator"]
    plans = {name: prepare(experiment, splits) for name, experiment in runs.items()}

    def check_run(folder: Path) -> None:
        if folder.name in plans:
            files.check_same(folder, plans[folder.name].config, splits)
        else:
            files.check_same(folder, plans["direct"].config, splits, only=("data.",))

    default = files.FirstFree(Path(f"runs/invert-{direct.data.name}"))
    order = 1 if direct.settings.loss == "l1" else 2
    with files.claim_collection(out or default, files.INVERSION, check_run) as folder:
        for name, plan in plans.items():
            print(name, file=sys.stderr, flush=True)
            train_once(plan, folder / name)
        ensemble = Ensemble(folder, weights).to(choose_device(direct.settings.device))
        _calibrate(ensemble, splits.samples["val"], coverage, order)
        ensemble.save()
        report = _report(ensemble, splits, patterns) | {"norm": f"rel_l{order}"}
        write_json(folder / REPORT, report)
    return Inversion(ensemble.cpu(), report, folder)


def _experiments(
    data: Any, task: Sensors, stages: Mapping[str, Mapping[str, Any]], options: dict[str, Any]
) -> dict[str, Experiment]:
    if unknown := sorted(stages.keys() - STAGES.keys()):
        raise ValueError(f"stages: expected some of {', '.join(STAGES)}, got {unknown}")
    experiments = {}
    for name, changes in STAGES.items():
        keywords = {"task": replace(task, **changes), **options, **stages.get(name, {})}
        experiments[name] = Experiment.of(data, **keywords)
    if any(each.init or not isinstance(each.model, str) for each in experiments.values()):
        raise ValueError("expected registered models, and no init, for an inversion")
    return experiments


def _checked_patterns(patterns: Any, task: Sensors) -> list[dict[str, Any]]:
    if patterns is None:
        rounded = [float(f"{share:.2g}") for share in reversed(_shares(task, 3))]
        return [{"share": share} for share in rounded] or [{}]
    if not isinstance(patterns, list) or not all(isinstance(p, dict) for p in patterns):
        raise ValueError(f"patterns: expected a list such as [{{share:0.1}}], got {patterns!r}")
    for pattern in patterns:
        task.with_pattern(pattern)
    return patterns


def _shares(task: Sensors, count: int) -> list[float]:
    """From the fewest sensors in training to the most; none if their number is fixed."""
    if task.strides or task.sensors or not isinstance(task.share, list):
        return []
    return np.geomspace(task.share[0], task.share[1], count).tolist()


def _has_two_stages(asked: bool | str, task: Sensors, train: Dataset) -> bool:
    possible = bool(
        task.region
        and task.answer != "region"
        and task.observes_what_it_recovers(train.item(0))
        and shared_mesh(train)
    )
    if asked is True and not possible:
        raise ValueError(
            "two_stage: expected a task.region, sensors for all targets, and one shared mesh"
        )
    return possible and bool(asked)


def _calibrate(ensemble: Ensemble, val: Dataset, coverage: float, order: int) -> None:
    """Weighs the members, then sizes the intervals."""
    if len(ensemble.members) == 1:
        return
    task = Sensors.of(ensemble.first.task)
    errors = [_scaled_errors(ensemble, cases) for cases in task.cases(val).batches()]
    weights = best_weights(torch.cat(errors, dim=1), order)
    ensemble.weights = dict(zip(ensemble.members, weights, strict=True))
    ensemble.coverage = coverage
    for pattern in [{"share": share} for share in _shares(task, _CALIBRATED_SHARES)] or [{}]:
        counts, misses, spreads = [], [], []
        for cases in task.with_pattern(pattern).cases(val).batches():
            estimate = ensemble.estimate(cases)
            counts += sensor_counts(cases)
            misses.append(cases.updated(y=estimate.centre - cases.y).values("y"))
            spreads.append(cases.updated(y=estimate.spread).values("y"))
        ensemble.calibrations.append(
            Calibration.fit(geometric_mean(counts), torch.cat(misses), torch.cat(spreads), coverage)
        )


def _scaled_errors(ensemble: Ensemble, cases: Samples) -> Tensor:
    """(members, entries), in deviations of the training data."""
    answers = ensemble.estimate(cases).members.values()
    errors = torch.stack([cases.updated(y=answer - cases.y).values("y") for answer in answers])
    return (errors / ensemble.first.scalers["y"].scale.cpu()).flatten(1)


def _report(ensemble: Ensemble, splits: Splits, patterns: list[dict[str, Any]]) -> Metrics:
    train, val, test = (splits.samples[name] for name in ("train", "val", "test"))
    task, chain = Sensors.of(ensemble.first.task), ensemble.chain
    references = classical_predictors(task, train, val)
    mean = {"training_mean": TrainingMean.load(ensemble.folder / "direct" / files.MEAN).predict}

    def tuned_references(own: Sensors) -> dict[str, Predictor]:
        if isinstance(pod := references.get("gappy_pod"), GappyPOD):
            pod.tuned_on(own.cases(val))
        return references

    report: Metrics = {"answer": []}
    for pattern in patterns:
        own = task.with_pattern(pattern)
        row = _row(ensemble, tuned_references(own) | mean, own, test)
        report["answer"].append(row | {"pattern": pattern})
    if chain:
        from_the_true_region = errors_of(chain.propagator.predict, chain.propagator.task, test)
        report["propagator"] = from_the_true_region.summary()
        report["region"] = []
        for pattern in patterns:
            own = Sensors.of(chain.completer.task).with_pattern(pattern)
            predictors = {"completer": chain.completer.predict} | tuned_references(own)
            summaries = {name: errors_of(f, own, test).summary() for name, f in predictors.items()}
            report["region"].append({"errors": summaries, "pattern": pattern})
    return report


def _row(ensemble: Ensemble, others: dict[str, Predictor], task: Sensors, test: Dataset) -> Metrics:
    errors: dict[str, Errors] = {}
    covered = []
    for cases in task.cases(test).batches():
        estimate = ensemble.estimate(cases)
        answers = {name: a for name, a in estimate.members.items() if name in (CHAIN, "direct")}
        if (half := ensemble.half_widths(estimate, cases)) is not None:
            answers = {"ensemble": estimate.centre} | answers
            is_inside = (estimate.centre - cases.y).abs() <= half
            covered.append(cases.updated(y=is_inside).values("y"))
        answers |= {name: predict(cases) for name, predict in others.items()}
        for name, answer in answers.items():
            errors.setdefault(name, Errors()).add(answer, cases)
    row: Metrics = {"errors": {name: each.summary() for name, each in errors.items()}}
    if covered:
        row["covered"] = torch.cat(covered).double().mean().item()
    return row
