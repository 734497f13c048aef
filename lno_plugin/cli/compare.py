"""`lno compare`."""

import re
from typing import Any

from ..reports.comparison import Comparison
from ..runs.comparison import contend, for_seeds
from ..runs.experiment import Experiment
from . import config_file
from .config import compose, given, override, route, set_apart
from .experiments import train_keywords

_OWN = ("models", "seeds", "out")
# What has to be the same for all models.
_SHARED = re.compile(r"(data|task|experiment|seed|train\.(minutes|epochs))\b")


def main(arguments: list[str]) -> None:
    for_command, for_runs = set_apart(config_file.expand(arguments), _OWN)
    own = compose("compare", for_command)
    labels = own["models"]
    if not (isinstance(labels, list) and labels and all(isinstance(n, str) for n in labels)):
        raise ValueError(f"models: expected a list such as [lno,fno], got {labels!r}")
    shared, single = route(for_runs, labels)
    if "model" in given(shared):
        raise ValueError("expected models=[...], got model=")

    contenders, missing = {}, {}
    for label in labels:
        try:
            contenders[label] = _experiments(label, own, shared, single[label])
        except ImportError as error:
            missing[label] = str(error)
    if not contenders:
        raise ImportError("; ".join(missing.values()))
    title = f"lno compare {' '.join(arguments)}"
    report(contend(contenders, own["out"], title, isolate=True, missing=missing))


def report(comparison: Comparison) -> None:
    print(comparison)
    print(f"\nPage: {comparison.folder / 'comparison.html'}")
    if not any(trial.costs for entry in comparison.entries for trial in entry.trials):
        raise ValueError("no model could be trained")


def _experiments(
    label: str, own: dict[str, Any], shared: list[str], single: list[str]
) -> list[Experiment]:
    """One for each seed."""
    if unfair := [key for key in given(single) if _SHARED.match(key.lstrip("+"))]:
        raise ValueError(f"{label}.{unfair[0]}: expected {unfair[0]}=, the same for all models")
    name = given(single).get("model", label)
    own_seeds, single = set_apart(single, ("seeds",))
    seeds = compose("compare", own_seeds)["seeds"] if own_seeds else own["seeds"]
    tuned = _as_overrides({"model": name} | own["presets"].get(name, {}))
    latest = given([*tuned, *shared, *set_apart(single, ("model",))[1]])
    keywords = train_keywords([f"{key}={value}" for key, value in latest.items()])
    return for_seeds(Experiment.of(**keywords), seeds)


def _as_overrides(keywords: dict[str, Any]) -> list[str]:
    """A preset, which is written in the keywords of `lno_plugin.train`."""
    options = {f"model.{key}": value for key, value in keywords.pop("model_options", {}).items()}
    groups = {"model": "model", "preset": "train"}
    options |= {groups.get(key, f"train.{key}"): value for key, value in keywords.items()}
    return [override(key, value) for key, value in options.items()]
