"""`lno train`."""

import shlex
import sys
from pathlib import Path
from shutil import which

from . import config_file
from .config import set_apart
from .experiments import keywords_and_out


def main(arguments: list[str]) -> None:
    flags, options = set_apart(config_file.expand(arguments), ("-m", "--multirun"))
    if flags:
        from . import sweep

        sweep.main(options)
        return
    keywords, out = keywords_and_out(options)

    from ..reports.table import format_error, format_metrics
    from ..runs.folder import FIGURE, PARITY, FirstFree
    from ..runs.training import train

    data = keywords["data"]
    default = FirstFree(Path("runs", data.options.get("problem", data.name)))
    run = train(**keywords, out=out or default)
    if run.metrics and run.folder:  # only on the first rank
        print(format_metrics(run.metrics))
        print(f"\n{format_error(run.metrics)}")
        print(f"Figure:     {run.folder / FIGURE}")
        if run.model.description.gauge:
            print(f"Parity:     {run.folder / PARITY}")
        print(f"Next:       {_next_command(run.folder, run.config['data'])}")


def _next_command(folder: Path, data: dict[str, object]) -> str:
    called = [sys.executable, "-m", "lno_plugin"] if sys.argv[0].endswith(".py") else sys.argv[:1]
    program = ["lno"] if which("lno") else called
    if data["name"] == "darcy" and isinstance(resolution := data["resolution"], int):
        finer = f"data.resolution={min(2 * resolution - 1, 421)}"
        return shlex.join([*program, "evaluate", f"run={folder}", finer])
    return shlex.join([*program, "predict", f"run={folder}", "input=FILE", "output=answer.npz"])
