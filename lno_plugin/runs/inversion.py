"""`invert`: trains the two stages and the direct models, calibrates them and scores them."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..baselines.inputs import UnsuitableError
from ..data import Dataset
from ..evaluation.linear import GappyPOD
from ..evaluation.scoring import Metrics
from ..inference.chain import common_places
from ..inference.ensemble import CHAIN, Ensemble
from ..inference.intervals import check_coverage
from ..inference.tuning import tune
from ..io.shared_mesh import shared_mesh
from ..support.atomic import write_json
from ..tasks import Sensors
from ..tasks.patterns import UNPLACED
from ..training.settings import choose_device
from . import folder as files
from .experiment import Experiment
from .inversion_report import report_on
from .plan import prepare, read_splits_of, with_images_on_the_mesh
from .training import train_once

REPORT = "inversion.json"
# What each model changes in the task.
STAGES: dict[str, dict[str, Any]] = {
    "completer": {"answer": "region", "faces": []},
    "propagator": UNPLACED | {"share": 1.0, "noise": 0.0, "dropout": 0.0},
    "direct": {},
}
_REPORTED_LEVELS = _PROPAGATED_FRAMES = 3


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

        result = invert("simulations/", task=Sensors(probes="probes.csv", noise=0.01))
        predict(result.folder, "logger.csv", "field.vtu")

    The networks' mean is corrected at the sensors and blended with the linear estimate, as far as
    the validation samples favour each.

    Args:
        task: Where the sensors are, and what is to be recovered.
        stages: Keywords of `train` for the "direct" models, the "completer" or the "propagator".
        members: Direct models from the sensors to the answer, each with its own seed.
        two_stage: Also a completer and a propagator; "auto": wherever they apply.
        coverage: The share of true values that the intervals are to hold.
        patterns: The sensors to report on, as [{"share": 0.1}, {"probes": 8, "dead": 1}].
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
    train = splits.samples["train"]
    task = Sensors.of(direct.task).resolve(train)
    patterns = _checked_patterns(patterns, task)

    for number in range(2, members + 1):
        runs[f"direct-{number}"] = replace(direct, seed=direct.seed + number - 1)
    weights = {name: 1.0 for name in runs if name.startswith("direct")}
    if propagated := _propagated(two_stage, Sensors.of(runs["propagator"].task), task, train):
        runs["propagator"], weights[CHAIN] = replace(runs["propagator"], task=propagated), 1.0
    else:
        del runs["completer"], runs["propagator"]
    plans = {name: prepare(_with_places(run, task), splits) for name, run in runs.items()}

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
        linear = _linear_estimate(ensemble, with_images_on_the_mesh(train, splits.layout))
        tune(ensemble, linear, splits.samples["val"], coverage, order)
        ensemble.save()
        report = report_on(ensemble, linear, splits, patterns, order)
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


def _with_places(experiment: Experiment, resolved: Sensors) -> Experiment:
    """The config then records the probes, so that a changed table is not taken for the same."""
    task = Sensors.of(experiment.task)
    if not isinstance(task.probes, str):
        return experiment
    return replace(experiment, task=replace(task, probes=resolved.read_probes(task.probes)))


def _checked_patterns(patterns: Any, task: Sensors) -> list[dict[str, Any]]:
    if patterns is None:
        levels = reversed(task.levels(_REPORTED_LEVELS))
        return [{"share": float(f"{p['share']:.2g}")} if "share" in p else p for p in levels]
    if not isinstance(patterns, list) or not all(isinstance(p, dict) for p in patterns):
        raise ValueError(f"patterns: expected a list such as [{{share:0.1}}], got {patterns!r}")
    for pattern in patterns:
        task.with_pattern(pattern)
    return patterns


def _propagated(asked: bool | str, own: Sensors, task: Sensors, train: Dataset) -> Sensors | None:
    """The propagator's `own` task with what it reads of the region; None for a single stage."""
    is_partial = bool(task.region) and task.answer != "region"
    if not (asked and is_partial and task.observes_what_it_recovers(train.item(0).fields)):
        if asked is True:
            raise ValueError("two_stage: expected a task.region, and sensors for all targets")
        return None
    # A state decides what follows, so a span of time is known from a few of its frames.
    bounds_time_alone = task.times and not any(task.boxes[0][1:])
    if bounds_time_alone and not (own.frames or own.strides or own.sensors):
        own = replace(own, frames=_PROPAGATED_FRAMES)
    if shared_mesh(train) or own.has_fixed_probes:
        return own
    if places := common_places(task, train):
        return replace(own, strides=None, sensors=None, probes=places, spares=0)
    if asked is True:
        raise ValueError("two_stage: expected a part of the region that all meshes have, got none")
    return None


def _linear_estimate(ensemble: Ensemble, train: Dataset) -> GappyPOD | None:
    first = ensemble.first
    try:
        return GappyPOD.of(Sensors.of(first.task), train, first.description.periods)
    except UnsuitableError:
        return None
