"""Each quantity's prediction against its true value."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..support.atomic import replacing
from .table import percent

_IN_A_ROW, _SIDE = 3, 3.6  # inches


def draw_parity(table: pd.DataFrame, scores: dict[str, Any], split: str, path: Path) -> None:
    """`table` has a row for each sample, as in errors.csv, and `scores` each quantity's."""
    columns = min(len(scores), _IN_A_ROW)
    rows = -(-len(scores) // columns)
    figure = Figure(figsize=(_SIDE * columns, _SIDE * rows + 0.3), dpi=150, layout="constrained")
    figure.suptitle(f"{len(table)} {split} samples", parse_math=False)
    is_strange = table["novelty"] > 1
    for index, (name, own) in enumerate(scores.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        truth, predicted = table[f"true {name}"], table[name]
        axes.axline((truth.mean(), truth.mean()), slope=1, color="0.6", linewidth=0.8)
        axes.vlines(truth, table[f"{name}_low"], table[f"{name}_high"], color="C0", linewidth=0.8)
        axes.plot(truth[~is_strange], predicted[~is_strange], "o", markersize=3)
        if is_strange.any():
            axes.plot(truth[is_strange], predicted[is_strange], "x", color="C3", label="strange")
            axes.legend(loc="lower right", fontsize="small")
        axes.set_aspect("equal", adjustable="datalim")
        axes.locator_params(nbins=5)
        axes.set_xlabel(f"true {name}", parse_math=False)
        axes.set_ylabel(f"predicted {name}", parse_math=False)
        axes.text(0.04, 0.96, _caption(own), transform=axes.transAxes, va="top", fontsize="small")
    with replacing(path) as partial:
        figure.savefig(partial)


def _caption(scores: dict[str, Any]) -> str:
    lines = [f"median error {percent(scores['median_rel_error'])}"]
    for label, key in {"R²": "r2", "rank correlation": "rank_correlation"}.items():
        lines += [] if scores[key] is None else [f"{label} {scores[key]:.4f}"]
    return "\n".join(lines)
