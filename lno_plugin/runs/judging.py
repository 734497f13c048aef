"""All of a run's scores on some splits: of its fields, quantities, intervals and novelty."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..data import Dataset
from ..evaluation.errors import number
from ..evaluation.mean import TrainingMean
from ..evaluation.parity import parity_scores
from ..evaluation.scoring import Metrics, by_sample, score
from ..inference.assessment import Assessor
from ..inference.calibrating import score_intervals, true_quantities
from ..inference.committee import Committee
from ..inference.novelty import given_in
from ..reports.summary import columns_of
from ..support.lazy import pd


@torch.no_grad()
def judge(
    assessor: Assessor, mean: TrainingMean, samples: Mapping[str, Dataset]
) -> tuple[Metrics, pd.DataFrame]:
    """The metrics of each split, and a row for each sample. The samples have their `shares`."""
    model, gauge = assessor.model, assessor.gauge
    metrics, errors = score(model, mean, samples)
    tables = []
    for split, data in samples.items():
        table = columns_of(assessor(given_in(model, data)))
        if assessor.novelty:
            metrics[split]["strange"] = int((table["novelty"] > 1).sum())
        if names := [*gauge.quantities]:
            table[_true(names)] = true_quantities(gauge, data).numpy()
            metrics[split]["quantities"] = quantity_scores(table, names)
        if isinstance(model, Committee):
            for name, scores in score_intervals(model, data).items():
                metrics[split]["fields"][name] |= scores
        tables.append(table)
    states = {split: model.task.states(data) for split, data in samples.items()}
    return metrics, by_sample(errors, states).join(pd.concat(tables, ignore_index=True))


def cross_scores(table: pd.DataFrame, names: list[str]) -> Metrics:
    """From the rows of all folds, each as the member that did not train on it answered."""
    each = table.groupby("split", sort=False)["rel_l2"].mean()
    overall, *of_folds = (number(torch.tensor(e)) for e in (table["rel_l2"].mean(), *each))
    scores = {"rel_l2": overall, "each": of_folds, "samples": len(table)}
    return scores | ({"quantities": quantity_scores(table, names)} if names else {})


def quantity_errors(table: pd.DataFrame, names: list[str]) -> Tensor:
    """(samples, quantities)."""
    return torch.tensor(table[names].to_numpy() - table[_true(names)].to_numpy())


def quantity_scores(table: pd.DataFrame, names: list[str]) -> dict[str, dict[str, Any]]:
    scores = {}
    for name in names:
        truth, low, high = table[f"true {name}"], table[f"{name}_low"], table[f"{name}_high"]
        scores[name] = parity_scores(*(torch.tensor(c.to_numpy()) for c in (truth, table[name])))
        if low.notna().all():
            scores[name]["covered"] = float(truth.between(low, high).mean())
    return scores


def _true(names: list[str]) -> list[str]:
    """The columns of these quantities' true values."""
    return [f"true {name}" for name in names]
