"""From a config to a finished run folder."""

import csv
import io
import json
import warnings
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from .. import tasks
from ..data import Dataset
from ..datasets import Splits
from ..datasets.audit import rescaled_targets
from ..evaluation.errors import Errors
from ..evaluation.mean import TrainingMean
from ..io.shared_mesh import save_shared_mesh
from ..reports.figure import draw_case
from ..support import registry
from ..support.atomic import write_json, write_text
from ..surrogate import Surrogate, saving
from ..training import sizing
from ..training.job import Job
from ..training.ranks import Ranks, join
from ..training.settings import Settings, choose_device
from . import folder as files
from .folder import Config
from .scoring import Metrics, check_fit, read_data, score


class Plan(NamedTuple):
    """A run that is ready to start. Its config has nothing left automatic."""

    config: Config
    splits: Splits
    examples: Dataset
    surrogate: Surrogate
    settings: Settings
    ranks: Ranks


def train(config: Config) -> tuple[Path, Metrics | None]:
    """Train as a composed configs/train.yaml says, or carry on with that. Returns the run folder,
    and its metrics on the first rank."""
    out = None if config["out"] is None else Path(str(config["out"])).expanduser()
    if out:
        files.check_open(out)
    return carry_out(prepare(config), out)


def prepare(config: Config, splits: Splits | None = None) -> Plan:
    settings, seed = Settings(**config["train"]), config["seed"]
    if type(seed) is not int or seed < 0:
        raise ValueError(f"seed: expected an integer of 0 or more, got {seed!r}")
    task = tasks.from_config(config["task"])
    registry.find("trainer", config["trainer"])
    ranks = join(choose_device(settings.device), by_points=settings.parallel == "points")

    splits = splits or read_training_data(config["data"])
    task = task.resolve(splits.samples["train"])
    examples = task.examples(splits.samples["train"])
    options = dict(config["model"])
    if (name := options.pop("name")) in sizing.RULES:
        options = sizing.RULES[name](examples, task, settings, options)
    torch.manual_seed(seed)
    surrogate = Surrogate.for_examples(
        examples, name, options=options, layout=splits.layout, task=tasks.to_config(task)
    )
    check_fit(surrogate, splits)
    settings = settings.resolve(examples, surrogate)
    resolved = config | {
        "data": config["data"] | splits.resolved,
        "model": {"name": name} | surrogate.description.options,
        "train": asdict(settings),
        "fingerprint": splits.fingerprints(),
    }
    return Plan(json.loads(json.dumps(resolved)), splits, examples, surrogate, settings, ranks)


def read_training_data(data: Config) -> Splits:
    splits = read_data(data, training=True)
    for leak in rescaled_targets(splits):
        warnings.warn(leak, stacklevel=2)
    return splits


def carry_out(plan: Plan, out: Path | None) -> tuple[Path, Metrics | None]:
    config, splits, examples, surrogate, settings, ranks = plan
    with ExitStack() as stack:
        if is_first := ranks.rank == 0:
            out = stack.enter_context(files.claim(out, config))
            mean = _write_what_the_data_gives(plan, out)
        folder = Path(ranks.from_first(str(out)))
        job = Job(surrogate, examples, splits.samples["val"], settings, config["seed"], ranks)
        job.keep_checkpoints(folder / files.CHECKPOINT, partial(saving.save, surrogate, folder))
        try:
            _fit(job, config["trainer"])
        except FloatingPointError as error:
            if not (is_first and job.progress.history):
                raise
            saving.save(surrogate, folder)
            raise FloatingPointError(f"{error}. {folder} holds the best model so far") from None
        return folder, _finish(job, mean, splits, folder) if is_first else None


def train_once(plan: Plan, folder: Path) -> Surrogate:
    """The plan's trained model. If it is in `folder` already, nothing is trained."""
    if files.is_finished(folder):
        files.check_same(folder, plan.config)
    else:
        carry_out(plan, folder)
    return saving.load(folder)


def _fit(job: Job, trainer: str) -> None:
    if job.done:  # it was stopped between its last step and its scores
        with job:
            return
    registry.find("trainer", trainer)(job)


def _write_what_the_data_gives(plan: Plan, folder: Path) -> TrainingMean:
    """Before training, so that an unfinished run can be evaluated and can predict."""
    if plan.splits.members:
        write_text(folder / files.SPLIT, json.dumps(plan.splits.members))
    save_shared_mesh(plan.splits.samples["train"], folder)
    mean = TrainingMean.fit(plan.examples)
    mean.save(folder / files.MEAN)
    return mean


def _finish(job: Job, mean: TrainingMean, splits: Splits, folder: Path) -> Metrics:
    surrogate, history = job.surrogate, job.progress.history
    saving.save(surrogate, folder)
    writer = csv.DictWriter(table := io.StringIO(), history[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(history)
    write_text(folder / files.HISTORY, table.getvalue())

    metrics, errors = score(surrogate, mean, splits)
    draw_test_sample(surrogate, splits.samples["test"], errors, "median", folder / files.FIGURE)
    metrics["training"] = {key: history[-1][key] for key in ("seconds", "epoch", "step")}
    metrics["training"]["parameters"] = sum(p.numel() for p in surrogate.parameters())
    write_json(folder / files.METRICS, metrics)
    return metrics


def draw_test_sample(
    surrogate: Surrogate, test: Dataset, errors: Errors, which: str, path: Path
) -> None:
    """`which` is "median" or "worst"."""
    each = errors.per_sample
    index = int(each.nan_to_num(0, torch.inf).argsort()[-1 if which == "worst" else len(each) // 2])
    case = surrogate.task.cases(test).item(index)
    title = f"Test sample {case.name or index}, of {which} error: {each[index]:.2%}"
    draw_case(case, surrogate.task.predict(surrogate.predict, case)[0], title, path)
