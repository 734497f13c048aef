"""`lno predict`."""

from pathlib import Path
from typing import Any

from ..inference.ensemble import DESCRIPTION
from ..inference.prediction import answer
from ..inference.reconstruction import Reconstructor
from ..io.outputs import write_outputs
from ..support.atomic import check_free
from ..surrogate.saving import load
from ..training.settings import choose_device
from .config import compose


def main(arguments: list[str]) -> None:
    config = compose("predict", arguments)
    for key in ("run", "input", "output", "table", "query"):
        config[key] = config[key] and Path(config[key]).expanduser()
    if config["query"] and config["grid"] is not None:
        raise ValueError("expected query= or grid=, got both")
    run, device = config["run"], choose_device(config["device"])
    surrogate = None if (run / DESCRIPTION).exists() else load(run).to(device)
    if config["steps"] is not None:
        if surrogate is None:
            raise ValueError("steps: expected a run that was trained on a task in time")
        surrogate.task = surrogate.task.with_steps(config["steps"])
    if surrogate is None or surrogate.task.from_readings:
        _reconstruct(Reconstructor(run, device), config)
        return

    description = surrogate.description
    answers = answer(surrogate, run, *(config[key] for key in ("input", "table", "query", "grid")))
    cells = bool(description.layout.cells)
    _announce(
        description.fields, write_outputs(config["output"], answers, cells, config["overwrite"])
    )


def _reconstruct(reconstructor: Reconstructor, config: dict[str, Any]) -> None:
    from ..reports.figure import draw_reconstruction

    picture = config["output"].with_suffix(".png")
    is_field = reconstructor.task.recover != "params"
    if is_field:
        check_free(picture, config["overwrite"])
    results = reconstructor.answer(config["input"], config["query"], config["grid"])
    outputs, first = [result.output for result in results], results[0]
    cells = bool(reconstructor.surrogate.description.layout.cells)
    _announce(
        first.output.fields, write_outputs(config["output"], outputs, cells, config["overwrite"])
    )
    if is_field:
        draw_reconstruction(first.case, first.completed, first.half_widths, picture)
        print(f"Figure: {picture}")
    else:
        for name, value in zip(first.output.fields, first.output.y.flatten(), strict=True):
            print(f"  {name} = {value:.5g}")


def _announce(fields: dict[str, int], files: list[Path]) -> None:
    more = f" and {len(files) - 1} more files" if files[1:] else ""
    print(f"Wrote {', '.join(fields)} to {files[0]}{more}")
