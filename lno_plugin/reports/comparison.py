"""The results of `lno compare`: a terminal table, a CSV file and one self-contained page."""

import base64
import io
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ..io.formats.tables import write_table
from ..support.atomic import replacing, write_text
from .table import align, percent

_COSTS = {
    "parameters": ("parameters", "{:,.0f}"),
    "training_s": ("training", "{:.0f} s"),
    "step_ms": ("step", "{:.1f} ms"),
    "prediction_ms": ("prediction", "{:.1f} ms"),
    "peak_mb": ("peak memory", "{:.0f} MB"),
}


@dataclass
class Trial:
    """One seed of one model."""

    errors: dict[str, dict[str, Any]]  # each test set's metrics
    costs: dict[str, float] = field(default_factory=dict)
    curve: Sequence[tuple[float, float]] = ()  # seconds, and the validation error
    pictures: Sequence[Path] = ()


@dataclass
class Entry:
    """`reason` says why it has no trials, or fewer than were asked for."""

    name: str
    trials: list[Trial] = field(default_factory=list)
    reason: str = ""
    unsuitable: bool = False

    @property
    def note(self) -> str:
        kind = "cannot take this data" if self.unsuitable else "failed"
        return self.reason and f"{kind}: {self.reason}"

    def errors(self, split: str, norm: str = "rel_l2") -> list[float]:
        scores = [trial.errors.get(split, {}).get(norm) for trial in self.trials]
        return [score for score in scores if score is not None]

    def cost(self, name: str) -> float:
        return _median([trial.costs[name] for trial in self.trials if trial.costs])


def write_reports(entries: list[Entry], title: str, out: Path) -> str:
    """Writes comparison.csv and comparison.html; returns the table for the terminal."""
    entries = sorted(
        entries, key=lambda entry: np.nan_to_num(_median(entry.errors("test")), nan=9e9)
    )
    splits = list(dict.fromkeys(s for e in entries for trial in e.trials for s in trial.errors))
    with replacing(out / "comparison.csv") as partial:
        write_table(partial, _columns(entries, splits))

    header = ("model", *(f"{split} error" for split in splits), *(c for c, _ in _COSTS.values()))
    rows = [_row(entry, splits) for entry in entries]
    notes = [f"{entry.name} {entry.note}" for entry in entries if entry.note]
    pictured = [entry for entry in entries if entry.trials and entry.trials[0].pictures]
    template = files(__package__).joinpath("comparison.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        title=title,
        header=header,
        rows=rows,
        notes=notes,
        curves=_encoded(_curves(pictured)) if pictured else None,
        samples={
            e.name: [_encoded(p.read_bytes()) for p in e.trials[0].pictures] for e in pictured
        },
    )
    write_text(out / "comparison.html", page)
    return "\n".join([align([header, *rows], "<" + ">" * (len(header) - 1)), *notes])


def _median(values: list[float]) -> float:
    return statistics.median(values) if values else np.nan


def _row(entry: Entry, splits: list[str]) -> tuple[str, ...]:
    def error(values: list[float]) -> str:
        low, high = (percent(f(values, default=0)).removesuffix(" %") for f in (min, max))
        return (
            percent(_median(values)) + f" ({low} to {high})" * (len(values) > 1) if values else "-"
        )

    costs = [(entry.cost(name), layout) for name, (_, layout) in _COSTS.items()]
    return (
        entry.name,
        *(error(entry.errors(split)) for split in splits),
        *("-" if np.isnan(value) else layout.format(value) for value, layout in costs),
    )


def _columns(entries: list[Entry], splits: list[str]) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {
        "model": [entry.name for entry in entries],
        "seeds": [len(entry.trials) for entry in entries],
    }
    for split in splits:
        errors = [entry.errors(split) or [np.nan] for entry in entries]
        columns[f"{split}_rel_l2"] = [*map(_median, errors)]
        columns[f"{split}_rel_l2_min"] = [*map(min, errors)]
        columns[f"{split}_rel_l2_max"] = [*map(max, errors)]
        columns[f"{split}_rel_l1"] = [_median(entry.errors(split, "rel_l1")) for entry in entries]
    columns |= {name: [entry.cost(name) for entry in entries] for name in _COSTS}
    columns["note"] = [entry.note for entry in entries]
    return {name: np.array(column) for name, column in columns.items()}


def _curves(entries: list[Entry]) -> bytes:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel="training time (s)", ylabel="validation error", yscale="log")
    for index, entry in enumerate(entries):
        for seed, trial in enumerate(entry.trials):
            label = None if seed else entry.name
            axes.plot(*zip(*trial.curve, strict=True), ".-", color=f"C{index}", label=label)
    axes.legend()
    axes.grid(alpha=0.3, which="both")
    figure.savefig(buffer := io.BytesIO())
    return buffer.getvalue()


def _encoded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
