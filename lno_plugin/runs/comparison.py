"""Several models on the same splits, seeds and budget, each trained in a process of its own."""

import csv
import json
import sys
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .. import tasks
from ..baselines.inputs import UnsuitableError
from ..datasets import Splits
from ..evaluation.classical import classical_predictors
from ..evaluation.mean import TrainingMean
from ..reports.comparison import Entry, Trial
from ..support.atomic import write_json
from ..support.interrupts import Interrupted, deferred
from ..training.job import Job
from . import costs
from . import folder as files
from .folder import Config
from .scoring import errors_of, read_data
from .training import draw_test_sample, prepare, read_training_data, train_once

COSTS = "costs.json"
WORST = "worst.png"
_LONGEST_REASON = 500


def compare(contenders: dict[str, list[Config]], out: Path) -> list[Entry]:
    """Each contender has a config for each of its seeds. All first seeds are trained first."""
    shared = next(iter(contenders.values()))[0]
    splits = read_training_data(shared["data"])
    simple = _simple_entries(shared["task"], splits)
    data = str(splits.fingerprints())
    del splits  # each process reads its own

    entries = {name: Entry(name) for name in contenders}
    for turn in range(max(map(len, contenders.values()))):
        for name, configs in contenders.items():
            if turn >= len(configs) or entries[name].unsuitable:
                continue
            config = configs[turn]
            folder = out / (f"{name}-seed{config['seed']}" if turn else name)
            if not _is_done(folder, config, data):
                print(f"{name}, seed {config['seed']}", file=sys.stderr, flush=True)
                if error := _in_own_process(config, folder, data):
                    entries[name].unsuitable = isinstance(error, UnsuitableError)
                    entries[name].reason = str(error)
                    continue
            entries[name].trials.append(_read_trial(folder))
    return [*entries.values(), *simple]


def _simple_entries(task_config: Config, splits: Splits) -> list[Entry]:
    train, val = splits.samples["train"], splits.samples["val"]
    task = tasks.from_config(task_config).resolve(train)
    mean = TrainingMean.fit(task.examples(train))
    predictors: dict[str, tasks.Predictor] = {"training_mean": mean.predict}
    predictors |= task.baselines() | classical_predictors(task, train, val)
    entries = []
    for name, predictor in predictors.items():
        errors = {}
        for split, data in splits.samples.items():
            with suppress(UnsuitableError):
                if split not in ("train", "val"):
                    errors[split] = errors_of({name: predictor}, task, data)[name].summary()
        entries += [Entry(name, [Trial(errors)])] if errors else []
    return entries


def _is_done(folder: Path, config: Config, data: str) -> bool:
    if not (files.is_finished(folder) and (folder / COSTS).exists()):
        return False
    return json.loads((folder / COSTS).read_bytes())["asked"] == [config, data]


def _in_own_process(config: Config, folder: Path, data: str) -> Exception | None:
    context = get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_contend, args=(config, folder, data, sender), daemon=True)
    process.start()
    sender.close()
    with deferred() as signals:
        while not receiver.poll(0.2):
            if signals:
                process.terminate()  # it keeps a checkpoint
        process.join()
    if signals:
        raise Interrupted(signals[0])
    try:
        return receiver.recv()
    except EOFError:
        return RuntimeError(f"its process died with status {process.exitcode}")


def _contend(config: Config, folder: Path, data: str, sender: Connection) -> None:
    try:
        plan = prepare(config, read_data(config["data"], training=True))
        surrogate, samples = train_once(plan, folder).to(plan.settings.device), plan.splits.samples
        errors = errors_of({"": surrogate.predict}, surrogate.task, samples["test"])[""]
        draw_test_sample(surrogate, samples["test"], errors, "worst", folder / WORST)
        case = surrogate.task.cases(samples["test"]).item(0)
        job = Job(plan.surrogate, plan.examples, samples["val"], plan.settings, seed=0)
        measured = {
            "prediction_seconds": costs.prediction_seconds(surrogate, case),
            "step_bytes": costs.step_bytes(job),
        }
        write_json(folder / COSTS, measured | {"asked": [config, data]})
        sender.send(None)
    except UnsuitableError as error:
        sender.send(error)
    except (Exception, KeyboardInterrupt) as error:
        foreseen = isinstance(error, ValueError | OSError | FloatingPointError | Interrupted)
        sender.send(RuntimeError((str(error) if foreseen else repr(error))[:_LONGEST_REASON]))


def _read_trial(folder: Path) -> Trial:
    metrics, measured = files.read_metrics(folder), json.loads((folder / COSTS).read_bytes())
    training = metrics.pop("training")
    with (folder / files.HISTORY).open(newline="") as file:
        rows: list[dict[str, Any]] = list(csv.DictReader(file))
    return Trial(
        errors={split: scores for split, scores in metrics.items() if split != "val"},
        costs={
            "parameters": training["parameters"],
            "training_s": training["seconds"],
            "step_ms": 1e3 * training["seconds"] / training["step"],
            "prediction_ms": 1e3 * measured["prediction_seconds"],
            "peak_mb": measured["step_bytes"] / 2**20,
        },
        curve=[(float(row["seconds"]), float(row["val_rel_l2"] or "nan")) for row in rows],
        pictures=[folder / files.FIGURE, folder / WORST],
    )
