"""`lno invert`: trains the two stages and the direct models, calibrates them and scores them."""

import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..datasets import Splits
from ..evaluation.classical import GappyPOD, classical_predictors
from ..evaluation.errors import Errors
from ..evaluation.mean import TrainingMean
from ..inference.ensemble import CHAIN, Ensemble, best_weights
from ..inference.intervals import Calibration, sensor_counts
from ..io.shared_mesh import shared_mesh
from ..support.atomic import write_json
from ..tasks import Predictor, Sensors, from_config
from ..training.settings import choose_device
from .folder import MEAN, Config, read_metrics
from .scoring import Metrics, errors_of
from .training import prepare, read_training_data, train_once

REPORT = "inversion.json"
_CALIBRATED_SHARES = 5


def invert(
    configs: dict[str, Config],
    out: Path,
    members: int,
    two_stage: bool | str,
    coverage: float,
    patterns: list[dict[str, Any]] | None,
) -> Metrics:
    """`configs` are those of the direct model, the completer and the propagator."""
    if type(members) is not int or not 1 <= members <= 100:
        raise ValueError(f"members: expected an integer from 1 to 100, got {members!r}")
    if type(coverage) is not float or not 0 < coverage < 1:
        raise ValueError(f"coverage: expected a share between 0 and 1, got {coverage!r}")
    direct = configs["direct"]
    splits = read_training_data(direct["data"])
    task = Sensors.of(from_config(direct["task"])).resolve(splits.samples["train"])
    patterns = _checked_patterns(patterns, task)

    runs = {f"direct-{i + 1}" if i else "direct": i for i in range(members)}
    queue = {name: direct | {"seed": direct["seed"] + i} for name, i in runs.items()}
    names = list(queue)
    if _has_two_stages(two_stage, task, splits.samples["train"]):
        queue = {name: configs[name] for name in ("completer", "propagator")} | queue
        names.append(CHAIN)
    for name, config in queue.items():
        print(name, file=sys.stderr, flush=True)
        train_once(prepare(config, splits), out / name)

    ensemble = Ensemble(out, dict.fromkeys(names, 1.0), choose_device(direct["train"]["device"]))
    _calibrate(ensemble, splits.samples["val"], coverage, direct["train"]["loss"])
    ensemble.save()
    report = _report(ensemble, splits, patterns) | {"norm": f"rel_{direct['train']['loss']}"}
    write_json(out / REPORT, report)
    return report


def _checked_patterns(patterns: Any, task: Sensors) -> list[dict[str, Any]]:
    if patterns is None:
        return [{"share": float(f"{share:.2g}")} for share in _shares(task, 3)[::-1]] or [{}]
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
    if asked not in ("auto", True, False):
        raise ValueError(f"two_stage: expected auto, true or false, got {asked!r}")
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


def _calibrate(ensemble: Ensemble, val: Dataset, coverage: float, loss: str) -> None:
    """Weighs the members, then sizes the intervals."""
    if len(ensemble.members) == 1:
        return
    task = Sensors.of(ensemble.first.task)
    errors = [_scaled_errors(ensemble, cases) for cases in task.cases(val).batches()]
    weights = best_weights(torch.cat(errors, dim=1), order={"l1": 1, "l2": 2}[loss])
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
    mean = {"training_mean": TrainingMean.load(ensemble.folder / "direct" / MEAN).predict}

    def beside(own: Sensors) -> dict[str, Predictor]:
        if isinstance(pod := references.get("gappy_pod"), GappyPOD):
            pod.tuned_on(own.cases(val))
        return references

    report: Metrics = {"answer": []}
    for pattern in patterns:
        own = task.with_pattern(pattern)
        report["answer"].append(
            _row(ensemble, beside(own) | mean, own, test) | {"pattern": pattern}
        )
    if chain:
        report["propagator"] = read_metrics(ensemble.folder / "propagator")["test"]
        report["region"] = []
        for pattern in patterns:
            own = Sensors.of(chain.completer.task).with_pattern(pattern)
            errors = errors_of({"completer": chain.completer.predict} | beside(own), own, test)
            summaries = {name: each.summary() for name, each in errors.items()}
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
            covered.append(cases.updated(y=(estimate.centre - cases.y).abs() <= half).values("y"))
        for name, answer in (answers | {n: f(cases) for n, f in others.items()}).items():
            errors.setdefault(name, Errors()).add(answer, cases)
    row: Metrics = {"errors": {name: each.summary() for name, each in errors.items()}}
    return row | ({"covered": torch.cat(covered).double().mean().item()} if covered else {})
