"""`compare`: several models, or settings, on the same splits, seeds and budget."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..baselines.inputs import UnsuitableError
from ..datasets import Splits
from ..reports.comparison import Comparison, Entry
from ..support.interrupts import Interrupted
from ..support.paths import CONFIGS
from ..support.plain import plain
from ..support.presets import read_yaml
from . import costs, trials
from . import folder as files
from .experiment import Experiment
from .isolation import isolated
from .plan import prepare, read_splits_of
from .training import train_once

# Each name has an experiment for each of its seeds.
Contenders = dict[str, list[Experiment]]

_SHARED = ("data.", "task.", "train.minutes", "train.epochs", "init")
_LONGEST_REASON = 500


def compare(
    data: Any,
    models: Sequence[str] | Mapping[str, Mapping[str, Any]],
    *,
    seeds: Sequence[int] | None = None,
    out: files.Out | None = None,
    isolate: bool = False,
    **options: Any,
) -> Comparison:
    """Trains each model, and reports them beside the classical predictors, as `lno compare` does.

        compare(data, ["lno", "fno"], minutes=3)
        compare(data, {"small": {"model_options": {"n_latents": 16}}, "slow": {"lr": 5e-3}})

    Args:
        models: Registered models or presets. Or labels, each with keywords of `train`.
        seeds: Each model is trained once for each.
        out: By default runs/compare-DATA. What is finished there is not trained again.
        isolate: Train each in a process of its own. A script then needs a `__main__` guard.
        **options: Keywords of `train`, for all models.
    """
    if not isinstance(models, Mapping):
        models = {name: {"model": name} for name in models}
    contenders = {
        label: for_seeds(Experiment.of(data, **_tuned(options, own)), seeds)
        for label, own in models.items()
    }
    return contend(contenders, out, f"Comparison of {', '.join(models)}", isolate)


def _tuned(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A model's keywords of `train`: its own, then the shared ones, then those of its preset."""
    model = own.get("model", shared.get("model", "lno"))
    preset = read_yaml(CONFIGS / "compare.yaml")["presets"].get(model, {})
    keywords = {**preset, **shared, **own, "model": preset.get("model", model), "model_options": {}}
    for each in (preset, shared, own):
        keywords["model_options"] |= each.get("model_options", {})
    return keywords


def for_seeds(experiment: Experiment, seeds: Any) -> list[Experiment]:
    seeds = [experiment.seed] if seeds is None else plain(seeds)
    is_list = isinstance(seeds, list | range) and all(type(seed) is int for seed in seeds)
    if not (is_list and 0 < len(seeds) == len(set(seeds))):
        raise ValueError(f"seeds: expected a list of different seeds, as [0,1,2], got {seeds!r}")
    return [replace(experiment, seed=seed, model=deepcopy(experiment.model)) for seed in seeds]


def contend(
    contenders: Contenders,
    out: files.Out | None,
    title: str,
    isolate: bool,
    missing: Mapping[str, str] | None = None,
    ranked_by: str = "test",
) -> Comparison:
    """Trains all first seeds, then all second ones, and so on, and writes the reports.

    The runs that the folder holds from earlier comparisons on the same terms are reported too.
    `missing` has the reasons why further models could not even be set up.
    """
    runs = _by_folder(contenders)
    first = next(iter(runs.values()))[1]
    shared = read_splits_of(first)
    if ranked_by not in shared.samples:
        raise ValueError(f"expected {ranked_by} samples to compare on, got none")

    def splits_of(experiment: Experiment) -> Splits:
        return shared if _share_data(experiment, first) else read_splits_of(experiment)

    def check_run(folder: Path) -> None:
        is_asked = folder.name in runs
        experiment = runs[folder.name][1] if is_asked else first
        plan = prepare(experiment, splits_of(experiment))
        files.check_same(folder, plan.config, plan.splits, ("",) if is_asked else _SHARED)

    entries = {label: Entry(label) for label in contenders}
    default = files.FirstFree(Path(f"runs/compare-{first.data.name}"))
    with files.claim_collection(out or default, files.COMPARISON, check_run) as root:
        for name, (label, experiment) in runs.items():
            entry, folder, splits = entries[label], root / name, splits_of(experiment)
            if not entry.unsuitable and not (folder / costs.COSTS).exists():
                print(f"{label}, seed {experiment.seed}", file=sys.stderr, flush=True)
                if error := _attempt(experiment, folder, splits, isolate):
                    entry.unsuitable, entry.reason = isinstance(error, UnsuitableError), str(error)
            if (folder / costs.COSTS).exists():
                trials.add(entry, folder, splits, experiment.model)
        for folder in files.runs_in(root):
            if folder.name not in runs and (folder / costs.COSTS).exists():
                label = re.sub(r"-seed\d+$", "", folder.name)
                trials.add(entries.setdefault(label, Entry(label)), folder, shared)

        simple = []
        if all(_share_data(e, first) and e.task == first.task for _, e in runs.values()):
            simple = trials.classical_entries(first.task, shared)
        absent = [Entry(label, reason=reason) for label, reason in (missing or {}).items()]
        comparison = Comparison([*entries.values(), *simple, *absent], root, ranked_by)
        comparison.write(title)
    return comparison


def _by_folder(contenders: Contenders) -> dict[str, tuple[str, Experiment]]:
    """Each run's label and experiment, by the name of its folder, in the order of training."""
    runs = {}
    for turn in range(max(map(len, contenders.values()), default=0)):
        for label, experiments in contenders.items():
            if turn < len(experiments):
                name = re.sub(r"[^\w=,+.-]|^\.", "_", label)
                name += f"-seed{experiments[turn].seed}" if turn else ""
                runs[name] = label, experiments[turn]
    if not 0 < len(runs) == sum(map(len, contenders.values())):
        raise ValueError(f"expected models with distinct names, got {list(contenders)}")
    return runs


def _share_data(one: Experiment, other: Experiment) -> bool:
    """Data in memory is the same only if it is the very same object."""

    def key(experiment: Experiment) -> Any:
        options = json.dumps(experiment.data.options, default=id, sort_keys=True)
        earlier = experiment.init
        return experiment.data.name, options, earlier and (earlier.folder or id(earlier))

    return key(one) == key(other)


def _attempt(
    experiment: Experiment, folder: Path, splits: Splits, isolate: bool
) -> Exception | None:
    if not isolate:
        return _train_and_measure(experiment, folder, splits)
    try:
        return isolated(_train_and_measure, experiment, folder)
    except ChildProcessError as error:
        return error


def _train_and_measure(
    experiment: Experiment, folder: Path, splits: Splits | None = None
) -> Exception | None:
    """Returns what went wrong, so that the other models still get their turn."""
    try:
        plan = prepare(experiment, splits)
        train_once(plan, folder)
        costs.measure(plan, folder)
    except Interrupted:
        raise
    except UnsuitableError as error:
        return error
    except Exception as error:
        foreseen = isinstance(error, ValueError | OSError | FloatingPointError)
        return RuntimeError((str(error) if foreseen else repr(error))[:_LONGEST_REASON])
    return None
