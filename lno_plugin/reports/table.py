"""Tables, for the terminal and as files."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.errors import worst_channel
from ..evaluation.scoring import main_split
from ..io.formats.tables import write_table
from ..support.atomic import replacing
from ..support.lazy import pd

_BASELINES = {
    "network_alone": "network's alone",
    "training_mean": "training mean's L2",
    "last_frame": "last frame's",
    "recurrence": "recurrence's",
}
_AGREEMENT = ("r2", "rank_correlation")


def format_metrics(metrics: dict[str, Any]) -> str:
    main = main_split(metrics)
    baselines = [key for key in _BASELINES if key in metrics[main]]
    rows = [("split", "field", "relative L2", "RMSE", "max error", *map(_BASELINES.get, baselines))]
    for split, scores in metrics.items():
        for name in scores.get("fields", {}):
            each = [part["fields"][name] for part in (scores, *(scores[key] for key in baselines))]
            rows.append((split, name, *_cells(*each)))
            channels = zip(*(field.get("channels", []) for field in each), strict=True)
            rows += [(split, f"  {name}:{i}", *_cells(*own)) for i, own in enumerate(channels)]
    table = align(rows, "<<")
    table += f"\n{main} error in relative L1  {percent(metrics[main]['rel_l1'])}"
    if steps := metrics[main].get("per_step"):
        shown = [f"{i + 1}: {percent(steps[i])}" for i in evenly_to_the_last(len(steps), 10)]
        table += f"\n{main} error by step  {', '.join(shown)}"
    return "\n".join([table, *_trust_lines(metrics, main), *_quantity_lines(metrics)])


def _trust_lines(metrics: dict[str, Any], main: str) -> Iterator[str]:
    if folds := metrics.get("folds"):
        each = ", ".join(map(percent, folds["each"]))
        yield f"cross-validated error of single members  {percent(folds['rel_l2'])} ({each})"
    fields = metrics[main]["fields"].items()
    if held := [f"{percent(own['covered'])} of {name}" for name, own in fields if "covered" in own]:
        yield f"{main} values within their intervals  {', '.join(held)}"
    if strange := metrics[main].get("strange"):
        yield f"{main} samples with a novelty above 1  {strange} of {metrics[main]['samples']}"


def _quantity_lines(metrics: dict[str, Any]) -> list[str]:
    rows = [("split", "quantity", "median error", "max error", "R²", "rank correlation", "covered")]
    for split, scores in metrics.items():
        for name, own in scores.get("quantities", {}).items():
            r2, ranks = ("undefined" if own[k] is None else f"{own[k]:.4f}" for k in _AGREEMENT)
            covered = percent(own["covered"]) if "covered" in own else ""
            errors = percent(own["median_rel_error"]), f"{own['max_error']:.3g}"
            rows.append((split, name, *errors, r2, ranks, covered))
    return ["", align(rows, "<<")] if rows[1:] else []


def format_error(metrics: dict[str, Any]) -> str:
    """The one figure of a run, and the channel that it would hide."""
    split = main_split(metrics)
    error, worst = metrics[split]["rel_l2"], worst_channel(metrics[split])
    line = f"{split.title()} error: {percent(error)}"
    if worst and worst[1] > 2 * error:
        line += f", but {percent(worst[1])} in {worst[0]}"
    return line


def evenly_to_the_last(count: int, most: int) -> range:
    """At most so many evenly spaced indices, the last of `count` among them."""
    stride = math.ceil(count / most)
    return range((count - 1) % stride, count, stride)


def _cells(model: dict[str, Any], *baselines: dict[str, Any]) -> list[str]:
    absolute = [f"{model[key]:.3g}" for key in ("rmse", "max_error")]
    return [percent(model["rel_l2"]), *absolute, *(percent(b["rel_l2"]) for b in baselines)]


def format_inversion(report: dict[str, Any]) -> str:
    norm, blocks = report["norm"], []
    for key, where in {"region": "in the observed region", "answer": "of the answer"}.items():
        if report.get(key):
            rows = [_inversion_cells(line, norm) for line in report[key]]
            table = align([[*rows[0]], *([*row.values()] for row in rows)])
            blocks.append(f"Test error ({norm}) {where}\n{table}")
    if "propagator" in report:
        blocks.append(f"From the true region: {percent(report['propagator'][norm])}")
    return "\n\n".join(blocks)


def _inversion_cells(line: dict[str, Any], norm: str) -> dict[str, str]:
    """By the titles of their columns."""
    pattern = " ".join(f"{option}={value}" for option, value in line["pattern"].items())
    cells = {"sensors": pattern or "as in training"}
    cells |= {name: percent(errors[norm]) for name, errors in line["errors"].items()}
    if "covered" in line:
        cells["covered"] = percent(line["covered"])
    return cells


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as partial:
        write_table(partial, {name: _cells_of(column) for name, column in table.items()})


def _cells_of(column: pd.Series) -> Any:
    """Integers with gaps stay integers."""
    return (
        column.to_numpy(object, na_value=None)
        if column.dtype == "Int64"
        else np.array(column.tolist())
    )


def align(rows: Sequence[Sequence[Any]], sides: str = "<") -> str:
    """`sides` has < or > for the first columns. The others are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = sides.ljust(len(widths), ">")
    return "\n".join(
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    )


def percent(fraction: float | None) -> str:
    return "undefined" if fraction is None else f"{100 * fraction:#.3g}".rstrip(".") + " %"
