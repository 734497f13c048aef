"""`lno evaluate`."""

from pathlib import Path
from typing import Any

from ..reports.table import format_metrics
from ..runs.folder import SPLIT, read_config
from ..runs.scoring import evaluate
from ..support.atomic import write_json
from ..training.settings import choose_device
from .config import compose, given


def main(arguments: list[str]) -> None:
    typed = given(arguments)
    config = compose("evaluate", arguments, None if "data" in typed else _own_data(typed))
    output = config["output"] and Path(config["output"]).expanduser()
    if output and output.exists():
        raise FileExistsError(f"output: expected a new file, but {output} exists")

    folder = Path(config["run"]).expanduser()
    pattern = {key: value for key, value in config["task"].items() if value is not None}
    metrics = evaluate(folder, config["data"], pattern, choose_device(config["device"]))
    print(format_metrics(metrics))
    if output:
        write_json(output, metrics)


def _own_data(typed: dict[str, str]) -> dict[str, Any]:
    """The data that the run was trained on, for other options to adjust."""
    if "run" not in typed:
        raise ValueError("expected run=FOLDER, got none")
    folder = Path(typed["run"].strip("'\"")).expanduser()
    data = read_config(folder)["data"]
    held_out = data.get("split", "frames") != "frames" and (folder / SPLIT).exists()
    if held_out and "data.train" not in typed:
        data["split"] = str(folder / SPLIT)
    return data
