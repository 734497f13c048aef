"""`lno predict`."""

from dataclasses import replace
from pathlib import Path

from ..data.outputs import write_outputs
from ..prediction import answer
from ..saving import load
from ..tasks import InTime
from ..training.settings import choose_device
from .config import compose


def main(arguments: list[str]) -> None:
    config = compose("predict", arguments)
    run, source, output, table, query = (
        config[key] and Path(config[key]).expanduser()
        for key in ("run", "input", "output", "table", "query")
    )
    surrogate = load(run).to(choose_device(config["device"]))
    if config["steps"] is not None:
        if not isinstance(surrogate.task, InTime):
            raise ValueError("steps: expected a run that was trained on a task in time, got steady")
        surrogate.task = replace(surrogate.task, steps=config["steps"])

    description = surrogate.description
    answers = answer(surrogate, run, source, table, query)
    first, *others = write_outputs(
        output, answers, bool(description.layout.cells), config["overwrite"]
    )
    more = f" and {len(others)} more files" if others else ""
    print(f"Wrote {', '.join(description.fields)} to {first}{more}")
