"""`train`: from data to a finished run."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import nn

from ..datasets.folds import folds_of
from ..evaluation.mean import TrainingMean
from ..inference.assessment import Assessor
from ..inference.calibrating import calibrate
from ..inference.committee import Committee, folder_of
from ..support import registry
from ..support.interrupts import Interrupted
from ..surrogate import Surrogate, saving
from ..surrogate.kernel_stage import KernelStage
from ..tasks import Task
from ..training import kernel_stage
from ..training.job import Job
from ..training.loggers import LOGGERS
from ..training.own_loss import Loss
from ..training.progress import Callback
from ..training.validation import Validation
from . import folder as files
from .experiment import Experiment
from .judging import cross_scores, judge, quantity_errors
from .plan import Plan, prepare
from .run import AnyRun, Run


class _Trained(NamedTuple):
    model: Surrogate
    history: pd.DataFrame
    length: dict[str, float]


def train(
    data: Any = None,
    *,
    val: Any = None,
    test: Any = None,
    minutes: float | None = None,
    epochs: int | None = None,
    model: str | nn.Module | None = None,
    model_options: Mapping[str, Any] | None = None,
    task: Task | str | None = None,
    init: AnyRun | None = None,
    quantities: Mapping[str, Any] | None = None,
    folds: int | None = None,
    loss: str | Loss | None = None,
    callbacks: Sequence[Callback] = (),
    seed: int = 0,
    out: files.Out | None = None,
    **options: Any,
) -> Run:
    """Trains a model and scores it, as `lno train` does.

        run = train({"pos": pos, "x": x, "y": y}, minutes=2)
        run.metrics["test"]["rel_l2"], run.model(x, pos)

    Args:
        data: A dict of arrays or tensors by their standard names; a sequence with such a dict, or
            a PyTorch Geometric graph, for each sample; a path or a list of paths; or a `dataset`.
        val, test: Likewise. What is not given is held out of `data`.
        minutes, epochs: The budget; 2 minutes if neither is given.
        model: A registered name, by default "lno". Or a module with the calls of `Operator`, which
            is trained in place, on standardised values and positions in the unit box.
        model_options: For a name, such as {"n_latents": 128}.
        task: `Steady()` by default, `Rollout(...)`, `SpaceTime(...)`, `Sensors(...)`, or a name.
        init: A finished run, or its folder, to go on from: on `data`, or else on its own. Its
            model, task and scaling are kept, and the samples that it held out stay held out.
        quantities: Numbers to read off the fields, by name, such as
            {"drag": {"force": "x"}, "peak": {"max": "stress"}}; see docs/quantities.md.
        folds: Cross-validates with so many models, each with the whole budget. The run answers
            with their mean, and with intervals that hold a share `coverage=0.9` of true values.
        loss: "l2" by default; see `Settings`.
        callbacks: Each is called with a `Step` after every step.
        seed: For the initial weights and the order of the samples.
        out: A new folder, or that of an interrupted run to carry on with. Without it, nothing is
            written until `Run.save`.
        **options: The other fields of `Settings`, such as `lr`; options of the data, such as
            `targets` or `val_size`; `preset="paper"`; `logger="tensorboard"`; `trainer`.
    """
    named = {"val": val, "test": test, "minutes": minutes, "epochs": epochs, "loss": loss}
    named |= {"model": model, "model_options": model_options, "task": task, "init": init}
    named |= {"quantities": quantities, "folds": folds}
    options |= {name: value for name, value in named.items() if value is not None}
    experiment = Experiment.of(data, callbacks=callbacks, seed=seed, **options)
    if experiment.logger and out is None:
        raise ValueError(f"logger={experiment.logger}: expected a folder as out, got none")
    if out is not None and not isinstance(out, files.FirstFree):
        files.check_open(Path(out).expanduser())  # before any data is read
        experiment = experiment.as_begun_in(Path(out).expanduser())
    with torch.random.fork_rng(devices=[]):
        return execute(prepare(experiment), out)


def execute(plan: Plan, out: files.Out | None) -> Run:
    """Trains, or carries on. Only the first rank writes, and only its run has metrics."""
    run = Run(plan.surrogate, plan.config, TrainingMean.fit(plan.examples), plan.splits, plan.uses)
    is_first, callbacks = plan.ranks.rank == 0, list(plan.experiment.callbacks)
    folds = _folds(plan)
    with ExitStack() as stack:
        if out is not None and is_first:
            run.folder = stack.enter_context(files.claim_run(out, plan.config, plan.splits))
            run.write_start(run.folder)
            if logger := plan.experiment.logger:
                callbacks.append(stack.enter_context(LOGGERS[logger](run.folder / files.LOGS)))
        if out is not None:
            run.folder = Path(plan.ranks.from_first(str(run.folder)))
        if folds:
            _cross_validate(run, plan, folds, callbacks)
        else:
            job = _trained(plan, callbacks, run.folder)
            if is_first:
                _finish(run, plan, [_completed(plan, job)])
    return run


def train_once(plan: Plan, folder: Path) -> None:
    """Nothing is trained if `folder` holds the plan's finished run already."""
    if plan.experiment.folds:
        raise ValueError("folds: expected it for a single `lno train` only")
    if files.is_finished(folder):
        files.check_same(folder, plan.config, plan.splits)
    else:
        execute(plan, folder)


def _folds(plan: Plan) -> list[list[int]]:
    if not (count := plan.experiment.folds):
        return []
    if plan.surrogate.task.from_readings:
        raise ValueError(
            "folds: expected a task without sensors; `lno invert` gives their intervals"
        )
    if plan.ranks.count > 1:
        raise ValueError("folds: expected one process, got those of torchrun")
    if "val" not in plan.splits.samples:
        raise ValueError("folds: expected validation samples to calibrate on, got data.val_size=0")
    return folds_of(plan.splits.samples["train"], count, plan.splits.hold_out.split_seed)


def _cross_validate(
    run: Run, plan: Plan, folds: list[list[int]], callbacks: Sequence[Callback]
) -> None:
    """No member sees the validation samples, which can thus calibrate them all together."""
    members, tables = [], []
    for index, fold in enumerate(folds):
        print(f"Fold {index + 1} of {len(folds)}", file=sys.stderr, flush=True)
        own = plan.without(fold, plan.experiment.seed + index)
        job = _trained(own, callbacks, run.folder and folder_of(run.folder, index))
        members.append(_completed(own, job))
        held_out = {f"fold-{index + 1}": own.splits.samples["val"]}
        tables.append(judge(Assessor(members[-1].model, {}), run.mean, held_out)[1])
    _finish(run, plan, members, pd.concat(tables, ignore_index=True))


def _trained(plan: Plan, callbacks: Sequence[Callback], folder: Path | None) -> Job:
    job = plan.job(callbacks)
    if folder:
        job.keep_checkpoints(
            folder / files.CHECKPOINT, partial(saving.save, plan.surrogate, folder)
        )
    _fit(job, plan.experiment.trainer, folder if plan.ranks.rank == 0 else None)
    return job


def _fit(job: Job, trainer: str, folder: Path | None) -> None:
    if job.done:  # it was stopped between its last step and its scores
        with job:
            return
    try:
        registry.find("trainer", trainer)(job)
    except Interrupted:
        if job.keeps_checkpoints:
            raise
        raise KeyboardInterrupt("interrupted; only a run with out= can carry on") from None
    except FloatingPointError as error:
        if not (folder and (folder / files.CHECKPOINT).exists()):
            raise
        if job.progress.best_losses:
            saving.save(job.surrogate, folder)
        raise FloatingPointError(f"{error}. {folder} holds the best model so far") from None


def _completed(plan: Plan, job: Job) -> _Trained:
    _keep_init_unless_better(plan, stage=None)  # a stage could hide that the network got worse
    stage_seconds = _add_kernel_stage(plan)
    if plan.experiment.init and plan.experiment.init.model.stage:
        _keep_init_unless_better(plan, plan.experiment.init.model.stage)
    # A copy, so that a module of the caller's own is not frozen under their hands.
    model = deepcopy(plan.surrogate).requires_grad_(False)
    last = job.progress.history[-1]
    length = {key: last[key] or 0 for key in ("seconds", "epoch", "step")}
    length["seconds"] += stage_seconds
    length["parameters"] = sum(p.numel() for p in model.parameters())
    return _Trained(model, pd.DataFrame(job.progress.history), length)


def _finish(
    run: Run, plan: Plan, members: list[_Trained], crossed: pd.DataFrame | None = None
) -> None:
    """`crossed` has a row for each sample of a cross-validation."""
    models, histories, lengths = zip(*members, strict=True)
    run.model = Committee(models) if members[1:] else models[0]
    samples, coverage = plan.splits.samples, plan.experiment.coverage
    names = [*run.model.description.gauge.get("quantities", {})]
    misses = None if crossed is None else quantity_errors(crossed, names)
    run.trust = calibrate(run.model, samples["train"], samples.get("val"), coverage, misses)

    held_out = {name: data for name, data in samples.items() if name != "train"}
    run.metrics, run.errors = judge(Assessor(run.model, run.trust), run.mean, held_out or samples)
    run.metrics["training"] = {key: sum(own[key] for own in lengths) for key in lengths[0]}
    run.history = histories[0]
    if crossed is not None:
        run.metrics["folds"] = cross_scores(crossed, names)
        run.errors = pd.concat([run.errors, crossed], ignore_index=True)
        numbered = [own.assign(fold=number) for number, own in enumerate(histories, 1)]
        run.history = pd.concat(numbered, ignore_index=True)
    run.model.cpu()
    if run.folder:
        run.write_end(run.folder)


def _add_kernel_stage(plan: Plan) -> float:
    """Returns the seconds that it took."""
    if plan.stage is None:
        return 0
    start, val = perf_counter(), plan.splits.samples.get("val")
    if plan.has_network:
        kernel_stage.add_stage(plan.surrogate, plan.examples, val, plan.stage.samples)
    else:
        kernel_stage.add_stage_alone(plan.surrogate, plan.examples, plan.stage.samples)
    return perf_counter() - start


def _keep_init_unless_better(plan: Plan, stage: KernelStage | None) -> None:
    """By the validation error that is reported or, with a loss of one's own, by that loss."""
    earlier, val = plan.experiment.init, plan.splits.samples.get("val")
    if not (earlier and val):
        return
    start = deepcopy(earlier.model)
    start.stage = deepcopy(stage)
    start.to(plan.settings.device)
    before, after = (Validation(s, val, plan.settings).score() for s in (start, plan.surrogate))
    if callable(plan.settings.loss) or before.rel_l2 is None or after.rel_l2 is None:
        is_worse = after.loss > before.loss
    else:
        is_worse = after.rel_l2 > before.rel_l2
    if is_worse:
        print("Validation got no better, so the weights of init are kept", file=sys.stderr)
        plan.surrogate.model.load_state_dict(start.model.state_dict())
        plan.surrogate.stage = start.stage
