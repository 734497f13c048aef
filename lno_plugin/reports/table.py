"""Tables for the terminal."""

from collections.abc import Sequence
from typing import Any

_BASELINES = {
    "training_mean": "training mean's L2",
    "last_frame": "last frame's",
    "recurrence": "recurrence's",
}


def format_metrics(metrics: dict[str, Any]) -> str:
    baselines = [key for key in _BASELINES if key in metrics["test"]]
    rows = [("split", "field", "relative L2", "RMSE", "max error", *map(_BASELINES.get, baselines))]
    for split, scores in metrics.items():
        for name in scores.get("fields", {}):
            each = [part["fields"][name] for part in (scores, *(scores[key] for key in baselines))]
            rows.append((split, name, *_cells(*each)))
            channels = zip(*(field.get("channels", []) for field in each), strict=True)
            rows += [(split, f"  {name}:{i}", *_cells(*own)) for i, own in enumerate(channels)]
    table = align(rows, "<<>>>" + ">" * len(baselines))
    table += f"\ntest error in relative L1  {percent(metrics['test']['rel_l1'])}"
    if steps := metrics["test"].get("per_step"):
        stride = -(-len(steps) // 10)
        shown = [f"{i + 1}: {percent(steps[i])}" for i in range(len(steps))[::-stride][::-1]]
        table += f"\ntest error by step  {', '.join(shown)}"
    return table


def _cells(model: dict[str, Any], *baselines: dict[str, Any]) -> list[str]:
    absolute = [f"{model[key]:.3g}" for key in ("rmse", "max_error")]
    return [percent(model["rel_l2"]), *absolute, *(percent(b["rel_l2"]) for b in baselines)]


def format_inversion(report: dict[str, Any]) -> str:
    norm, blocks = report["norm"], []
    for key, where in {"region": "in the observed region", "answer": "of the answer"}.items():
        if not (lines := report.get(key)):
            continue
        rows = [["sensors", *lines[0]["errors"], *["covered"] * ("covered" in lines[0])]]
        for line in lines:
            pattern = " ".join(f"{option}={value}" for option, value in line["pattern"].items())
            scores = [errors[norm] for errors in line["errors"].values()]
            scores += [line["covered"]] if "covered" in line else []
            rows.append([pattern or "as in training", *map(percent, scores)])
        blocks.append(f"Test error ({norm}) {where}\n{align(rows, '<' + '>' * len(scores))}")
    if "propagator" in report:
        blocks.append(f"From the true region: {percent(report['propagator'][norm])}")
    return "\n\n".join(blocks)


def align(rows: Sequence[Sequence[Any]], sides: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    )


def percent(fraction: float | None) -> str:
    return "undefined" if fraction is None else f"{100 * fraction:#.3g}".rstrip(".") + " %"
