"""The validation error of the default with one part taken away at a time.

python -m benchmarks.ablation data=darcy train.minutes=0.33
"""

import sys
from collections.abc import Callable

from lno_plugin.cli.experiments import train_keywords
from lno_plugin.nn.variants.rotary import Anchors
from lno_plugin.reports.table import percent
from lno_plugin.runs.experiment import Experiment
from lno_plugin.runs.plan import prepare
from lno_plugin.runs.training import execute

# Options of `lno train`, or a change to the untrained trunk.
VARIANTS: dict[str, list[str] | Callable[[Anchors], object]] = {
    "the default": [],
    "no waves": lambda trunk: trunk.frequencies.requires_grad_(False).zero_(),
    "no rotary attention": lambda trunk: trunk.attention_angles.zero_(),
    "places, reaches and waves not learned": lambda trunk: trunk.requires_grad_(False),
    "tokens start on a lattice": Anchors.reset_parameters,
    "1 stage of 3 blocks": ["model.n_stages=1", "model.n_layers=3"],
    "3 stages of 1 block": ["model.n_stages=3", "model.n_layers=1"],
    "all queries in every step": ["train.queries=all"],
    "AdamW in place of Muon": ["train.recipe=adamw", "train.lr=5e-3", "train.weight_decay=1e-4"],
}

if __name__ == "__main__":
    for name, change in VARIANTS.items():
        options = sys.argv[1:] + ([] if callable(change) else change)
        plan = prepare(Experiment.of(**train_keywords(options)))
        if callable(change):
            change(plan.surrogate.model.network.trunk)
        error = execute(plan, out=None).metrics["val"]["rel_l2"]
        print(f"{name:40}{percent(error):>8}", flush=True)
