"""`lno train`."""

import shlex
import sys
from pathlib import Path
from shutil import which

from .config import compose


def main(arguments: list[str]) -> None:
    config = compose("train", arguments)

    # Imported late, so that a mistyped option is reported at once.

    from ..reports.table import format_metrics, percent
    from ..runs.folder import FIGURE
    from ..runs.training import train

    folder, metrics = train(config)
    if metrics is None:  # not the first rank
        return

    print(format_metrics(metrics))
    print(f"\nTest error: {percent(metrics['test']['rel_l2'])}")
    print(f"Figure:     {folder / FIGURE}")
    print(f"Next:       {_next_command(folder, config['data'])}")


def _next_command(folder: Path, data: dict[str, object]) -> str:
    called = [sys.executable, "-m", "lno_plugin"] if sys.argv[0].endswith(".py") else sys.argv[:1]
    program = ["lno"] if which("lno") else called
    if data["name"] == "darcy" and isinstance(resolution := data["resolution"], int):
        finer = f"data.resolution={min(2 * resolution - 1, 421)}"
        return shlex.join([*program, "evaluate", f"run={folder}", finer])
    return shlex.join([*program, "predict", f"run={folder}", "input=FILE", "output=answer.npz"])
