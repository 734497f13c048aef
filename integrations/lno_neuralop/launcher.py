"""`lno run SCRIPT --model lno`: neuraloperator's own training scripts, unedited."""

import inspect
import multiprocessing
import runpy
import sys
from pathlib import Path
from typing import Any, get_type_hints
from unittest.mock import patch

import neuralop
import zencfg

import lno_plugin

OPTIONS = inspect.signature(lno_plugin.LNO).parameters
USAGE = """usage: lno run SCRIPT --model lno [--model.OPTION VALUE ...] [the script's own options]

Runs a script from scripts/ in neuraloperator's repository, with `lno` among its models."""


def main(arguments: list[str]) -> None:
    if arguments[:1] in ([], ["-h"], ["--help"]):
        print(USAGE)
        return
    script = Path(arguments[0]).expanduser().resolve()
    if not script.is_file():
        raise FileNotFoundError(f"expected a training script at {script}, found none")

    # The scripts have no `__main__` guard, so their loaders' workers have to be forked. Python's
    # default on Linux would run the whole script again in each.
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork", force=True)
    parse, build = zencfg.make_config_from_cli, neuralop.get_model

    def parse_with_lno(default: Any, *args: Any, **kwargs: Any) -> Any:
        lno_config = _define_lno_config(default)
        config = parse(default, *args, **kwargs)
        if isinstance(config.model, lno_config):
            # Scripts read FNO's and GINO's fields, for run names and such, whatever the model.
            for name, value in vars(default.model).items():
                if not hasattr(config.model, name):
                    setattr(config.model, name, value)
        return config

    def build_with_lno(config: Any) -> Any:
        if config.model["model_arch"] == "lno":
            own = {"model_arch", "data_channels", *OPTIONS}
            model = {key: value for key, value in config.model.items() if key in own}
            config = type(config)({**config, "model": model})
        return build(config)

    with (
        patch.object(zencfg, "make_config_from_cli", parse_with_lno),
        patch.object(neuralop, "get_model", build_with_lno),
        patch.object(neuralop.models, "get_model", build_with_lno),
        patch.object(sys, "argv", [str(script), *arguments[1:]]),
        patch.object(sys, "path", [str(script.parent), str(script.parent.parent), *sys.path]),
    ):
        runpy.run_path(str(script), run_name="__main__")


def _define_lno_config(default: Any) -> type:
    """A config class named LNO, with the channels and dimension of the script's own model."""
    theirs = default.model
    fields = {p.name: p.default for p in OPTIONS.values() if p.default is not p.empty} | {
        "arch": "lno",
        "model_arch": "lno",
        "data_channels": theirs.data_channels,
        "out_channels": theirs.out_channels,
        "pos_dim": getattr(theirs, "gno_coord_dim", None) or len(theirs.n_modes),
    }
    types: dict[str, Any] = {name: type(value) for name, value in fields.items()}
    types |= {"point_channels": int | None, "tile_size": int | None}
    types |= {"bounds": list[list[float]] | None}
    return type("LNO", (get_type_hints(default)["model"],), fields | {"__annotations__": types})
