"""The validation error of the default with one part taken away at a time.

python -m benchmarks.ablation data=darcy train.epochs=3 [default waves mirrors ...]

Without names, all parts have their turn. It prints the network's error, then that with the kernel
stage.
"""

import sys
from collections.abc import Callable
from typing import Any

from torch import nn

from lno_plugin.cli.experiments import train_keywords
from lno_plugin.reports.table import percent
from lno_plugin.runs.experiment import Experiment
from lno_plugin.runs.plan import prepare
from lno_plugin.runs.training import execute


def silence(*parts: nn.Module | None) -> None:
    for part in filter(None, parts):
        for parameter in part.parameters():
            parameter.requires_grad_(False).zero_()


# Options of `lno train`, or a change to the untrained network.
PARTS: dict[str, list[str] | Callable[[Any], object]] = {
    "default": [],
    "waves": lambda network: network.trunk.frequencies.requires_grad_(False).zero_(),
    "rotary-attention": lambda network: network.trunk.attention_angles.zero_(),
    "learned-places": lambda network: network.trunk.requires_grad_(False),
    "clustered-start": lambda network: network.trunk.reset_parameters(),
    "linear-paths": lambda network: silence(network.head.linear, network.branch.linear),
    "conditioning": lambda network: setattr(network, "conditioning", None),
    "logs": ["train.logs=false"],
    "mirrors": ["data.mirrors=[]"],
    "period": ["data.period=[]"],
    "increments": ["task.increments=false"],
    "doubled-batch": ["train.batch_size=4"],
    "drawn-queries": ["train.queries=all"],
    "muon": ["train.recipe=adamw", "train.lr=5e-3", "train.weight_decay=1e-4"],
}

if __name__ == "__main__":
    options = [argument for argument in sys.argv[1:] if "=" in argument]
    suitable = [name for name in PARTS if name != "increments" or "task=rollout" in options]
    for name in [argument for argument in sys.argv[1:] if "=" not in argument] or suitable:
        change = PARTS[name]
        plan = prepare(
            Experiment.of(**train_keywords(options + ([] if callable(change) else change)))
        )
        if callable(change):
            change(plan.surrogate.model.network)
        scores = execute(plan, out=None).metrics["val"]
        errors = (percent(each["rel_l2"]) for each in (scores.get("network_alone", scores), scores))
        print(f"{name:20}" + "".join(f"{error:>12}" for error in errors), flush=True)
