"""Errors as a table for the terminal."""

from typing import Any


def format_metrics(metrics: dict[str, Any]) -> str:
    rows = [("split", "field", "relative L2", "RMSE", "max error", "training mean's L2")]
    for split, scores in metrics.items():
        for name, field in scores.get("fields", {}).items():
            mean = scores["training_mean"]["fields"][name]["rel_l2"]
            absolute = f"{field['rmse']:.3g}", f"{field['max_error']:.3g}"
            rows.append((split, name, percent(field["rel_l2"]), *absolute, percent(mean)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{side}{w}}" for cell, side, w in zip(row, "<<>>>>", widths, strict=True))
        for row in rows
    )


def percent(fraction: float | None) -> str:
    return "undefined" if fraction is None else f"{100 * fraction:#.3g} %"
