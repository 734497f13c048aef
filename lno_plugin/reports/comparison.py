"""The results of `lno compare`: a terminal table, a CSV file and one self-contained page."""

import base64
import io
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..evaluation.errors import worst_channel
from ..support.atomic import write_text
from .table import align, percent, write_csv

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


@dataclass
class Entry:
    """`reason` says why it has no trials, or fewer than were asked for."""

    name: str
    trials: list[Trial] = field(default_factory=list)
    reason: str = ""
    unsuitable: bool = False
    pictures: Sequence[bytes] = ()  # of its median and its worst test sample

    @property
    def note(self) -> str:
        kind = "cannot take this data" if self.unsuitable else "failed"
        return self.reason and f"{kind}: {self.reason}"

    def errors(self, split: str, norm: str = "rel_l2") -> list[float]:
        scores = [trial.errors.get(split, {}).get(norm) for trial in self.trials]
        return [score for score in scores if score is not None]

    def worst_channel(self, split: str) -> list[float]:
        scored = [trial.errors[split] for trial in self.trials if split in trial.errors]
        return [worst[1] for worst in map(worst_channel, scored) if worst]

    def cost(self, name: str) -> float:
        return _median([trial.costs[name] for trial in self.trials if trial.costs])


class Comparison:
    """What `compare` returns. Print it, or read its `table`.

    Attributes:
        table: A row for each model, the best first, with the columns of comparison.csv.
        folder: Has the runs and the page.
    """

    def __init__(self, entries: list[Entry], folder: Path, ranked_by: str) -> None:
        self.folder = folder
        self.entries = sorted(entries, key=lambda e: _median(e.errors(ranked_by) or [np.inf]))
        scored = (split for entry in entries for trial in entry.trials for split in trial.errors)
        self._splits = list(dict.fromkeys([ranked_by, *scored]))
        self._notes = [f"{entry.name} {entry.note}" for entry in self.entries if entry.note]
        self.table = pd.DataFrame(map(self._figures, self.entries)).set_index("model")

    def __repr__(self) -> str:
        return "\n".join([align(self._rows()), *self._notes])

    def write(self, title: str) -> None:
        """Writes comparison.csv and comparison.html."""
        write_csv(self.folder / "comparison.csv", self.table.reset_index())
        header, *rows = self._rows()
        curved = [entry for entry in self.entries if any(trial.curve for trial in entry.trials)]
        template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True).render(
            title=title,
            header=header,
            rows=rows,
            notes=self._notes,
            curves=_encoded(_curves(curved)) if curved else None,
            samples={e.name: [*map(_encoded, e.pictures)] for e in self.entries if e.pictures},
        )
        write_text(self.folder / "comparison.html", page)

    def _figures(self, entry: Entry) -> dict[str, Any]:
        row: dict[str, Any] = {"model": entry.name, "seeds": len(entry.trials)}
        for split in self._splits:
            errors = entry.errors(split)
            row[f"{split}_rel_l2"] = _median(errors)
            row[f"{split}_rel_l2_min"] = min(errors, default=np.nan)
            row[f"{split}_rel_l2_max"] = max(errors, default=np.nan)
            row[f"{split}_rel_l1"] = _median(entry.errors(split, "rel_l1"))
            row[f"{split}_worst_channel"] = _median(entry.worst_channel(split))
        return row | {name: entry.cost(name) for name in _COSTS} | {"note": entry.note}

    def _rows(self) -> list[tuple[str, ...]]:
        """The header, then the entries."""
        errors = {f"{s} error": [e.errors(s) for e in self.entries] for s in self._splits}
        if any(worst := [entry.worst_channel(self._splits[0]) for entry in self.entries]):
            errors["worst channel"] = worst
        columns = {"model": [entry.name for entry in self.entries]}
        columns |= {title: [*map(_with_range, column)] for title, column in errors.items()}
        for name, (title, layout) in _COSTS.items():
            columns[title] = ["-" if np.isnan(c) else layout.format(c) for c in self.table[name]]
        return [tuple(columns), *zip(*columns.values(), strict=True)]


def _median(values: list[float]) -> float:
    return statistics.median(values) if values else np.nan


def _with_range(errors: list[float]) -> str:
    if len(errors) < 2:
        return percent(errors[0]) if errors else "-"
    low, high = (percent(end).removesuffix(" %") for end in (min(errors), max(errors)))
    return f"{percent(_median(errors))} ({low} to {high})"


def _curves(entries: list[Entry]) -> bytes:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel="training time (s)", ylabel="validation error", yscale="log")
    for index, entry in enumerate(entries):
        for seed, trial in enumerate(entry.trials):
            label = None if seed else entry.name
            axes.plot(*zip(*trial.curve, strict=True), ".-", color=f"C{index}", label=label)
    for text in axes.legend().get_texts():
        text.set_parse_math(False)
    axes.grid(alpha=0.3, which="both")
    figure.savefig(buffer := io.BytesIO())
    return buffer.getvalue()


def _encoded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
