"""A first guess at the options that read a source, tried on its first file.

Every field is named as a target, which is the mistake that leaks nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.samples import Samples
from ..arrays import Arrays
from ..assembly import read_rows
from ..formats import format_of, tables
from ..layout import Layout
from ..listing import Entry
from ..parameter_table import parameter_names
from ..plan import make_plan
from ..settling import AmbiguousMask, settle
from .containers import guesses_for_arrays
from .names import may_be_parameter
from .points import guess_for_mesh, guess_for_table

Options = dict[str, Any]

_WINDOW = 4  # a rollout's by default
_EVEN = 1.05  # the longest step over the shortest


class Suggestion(NamedTuple):
    """Options of `data`, and either the first sample as they read it, or the `problem`."""

    data: Options
    layout: Layout | None = None
    sample: Samples | None = None
    n_samples: int = 1  # in the file
    problem: str = ""


def suggest(arrays: Arrays) -> Suggestion:
    """The first guess that reads the arrays, or else the likeliest with its problem."""
    if arrays.mesh:
        guesses: Iterable[Options] = [guess_for_mesh(arrays.mesh)]
    else:
        guesses = [guess_for_table(arrays)] if arrays.spatial else guesses_for_arrays(arrays)
    failures = []
    for options in guesses:
        try:
            return _tried(arrays, options)
        except ValueError as error:
            failures.append(Suggestion(options, problem=str(error)))
    return failures[0]


def suggest_task(sample: Samples, n_samples: int) -> Options:
    """The task for samples with frames, and how to split too few of them."""
    if not sample.times:
        return {}
    steps = np.diff(sample.times)
    is_even = len(steps) == 0 or steps.max() <= _EVEN * steps.min()
    options: Options = {"data.split": "frames"} if n_samples < 3 else {}
    options["task"] = "rollout" if is_even else "spacetime"
    usable = len(sample.times) - 2 if n_samples < 3 else len(sample.times)
    return options | ({"task.window": 1} if is_even and usable <= _WINDOW else {})


def suggest_table(folder: Path, entries: list[Entry]) -> Options:
    """A table in the folder that has a row for each sample probably holds their parameters."""
    paths = [entry.path for entry in entries]
    for table in _tables_in(folder, paths):
        with suppress(ValueError):
            if names := list(filter(may_be_parameter, parameter_names(table, paths))):
                return {"table": str(table), "params": names}
    return {}


def _tables_in(folder: Path, data: list[Path]) -> Iterator[Path]:
    found = [path for path in sorted(folder.iterdir()) if format_of(path) in tables.SUFFIXES]
    yield from sorted(set(found).difference(data))


def _tried(arrays: Arrays, options: Options) -> Suggestion:
    known = {field.name for field in fields(Layout)}
    try:
        layout = settle(arrays, Layout(**{k: v for k, v in options.items() if k in known}))
    except AmbiguousMask:
        inputs = options.get("inputs", ["x"] if "x" in arrays else [])
        return _tried(arrays, options | {"inputs": [*inputs, "mask"]})
    plan = make_plan(arrays, layout)
    sample, _ = read_rows(plan, slice(0, 1))
    return Suggestion(options, layout, sample, plan.count)
