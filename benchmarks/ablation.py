"""The validation error of the default with one part taken away at a time.

python -m benchmarks.ablation data=darcy train.minutes=0.33
"""

import sys
from collections.abc import Callable

import torch

from lno_plugin.cli.config import compose
from lno_plugin.nn.variants.rotary import Anchors
from lno_plugin.reports.table import percent
from lno_plugin.runs.training import prepare
from lno_plugin.training.job import Job
from lno_plugin.training.plain import fit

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
    torch.set_flush_denormal(True)
    for name, change in VARIANTS.items():
        plan = prepare(compose("train", sys.argv[1:] + ([] if callable(change) else change)))
        if callable(change):
            change(plan.surrogate.model.network.trunk)
        fit(job := Job(plan.surrogate, plan.examples, plan.splits.samples["val"], plan.settings, 0))
        best = min(row["val_rel_l2"] for row in job.progress.history)
        print(f"{name:40}{percent(best):>8}", flush=True)
