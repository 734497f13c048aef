"""`lno train --multirun`: a run for each combination of the listed values, and one table."""

import math
from collections import defaultdict
from itertools import islice, product
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from ..runs.comparison import contend
from ..runs.experiment import Experiment
from ..runs.folder import FirstFree
from .compare import report
from .config import compose, set_apart
from .experiments import train_keywords

MAX_RUNS = 1000


def main(arguments: list[str]) -> None:
    out, options = set_apart(arguments, ("out",))
    choices = [_choices(argument) for argument in options]
    if math.prod(map(len, choices)) > MAX_RUNS:
        raise ValueError(f"expected a sweep of at most {MAX_RUNS} runs")
    # Runs that differ only in their seed make one row.
    rows = defaultdict(list)
    for chosen in product(*choices):
        varied = [one for one, among in zip(chosen, choices, strict=True) if len(among) > 1]
        label = ",".join(set_apart(varied, ("seed",))[1]) or "run"
        rows[label].append(Experiment.of(**train_keywords(list(chosen))))

    data = next(iter(rows.values()))[0].data.name
    folder = compose("train", out)["out"] or FirstFree(Path(f"runs/sweep-{data}"))
    title = f"lno train --multirun {' '.join(arguments)}"
    report(contend(rows, folder, title, isolate=True, ranked_by="val"))


def _choices(argument: str) -> list[str]:
    try:
        parsed = OverridesParser.create().parse_override(argument)
        if not parsed.is_sweep_override():
            return [argument]
        values = islice(parsed.sweep_string_iterator(), MAX_RUNS + 1)
        return [f"{parsed.get_key_element()}={value}" for value in values]
    except HydraException:  # such as a file's name, which `compose` quotes or refuses
        return [argument]
