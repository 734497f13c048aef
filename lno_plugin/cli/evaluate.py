"""`lno evaluate`."""

import json
from pathlib import Path
from typing import Any

import yaml

from .. import runs
from ..atomic import replacing
from ..reports.table import format_metrics
from ..training.settings import choose_device
from .config import compose, given


def main(arguments: list[str]) -> None:
    typed = given(arguments)
    config = compose("evaluate", arguments, None if "data" in typed else _own_data(typed))
    output = config["output"] and Path(config["output"]).expanduser()
    if output and output.exists():
        raise FileExistsError(f"output: expected a new file, but {output} exists")

    folder = Path(config["run"]).expanduser()
    metrics = runs.evaluate(folder, config["data"], choose_device(config["device"]))
    print(format_metrics(metrics))
    if output:
        with replacing(output) as partial:
            partial.write_text(json.dumps(metrics, indent=2) + "\n")


def _own_data(typed: dict[str, str]) -> dict[str, Any]:
    """The data that the run was trained on, for other options to adjust."""
    if "run" not in typed:
        raise ValueError("expected run=FOLDER, got none")
    folder = Path(typed["run"].strip("'\"")).expanduser()
    if not (folder / runs.CONFIG).is_file():
        raise FileNotFoundError(f"expected a run folder, but {folder} holds no {runs.CONFIG}")
    data = yaml.safe_load((folder / runs.CONFIG).read_bytes())["data"]
    held_out = data.get("split", "frames") != "frames" and (folder / runs.SPLIT).exists()
    if held_out and "data.train" not in typed:
        data["split"] = str(folder / runs.SPLIT)
    return data
