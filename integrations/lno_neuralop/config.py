"""Builds a model from any of the config forms that users have."""

from collections.abc import Mapping
from typing import Any

import neuralop
from omegaconf import DictConfig, OmegaConf
from torch import nn
from zencfg.bunch import Bunch

# Where the `model` section gives no sizes, they come from `data`; failing that, these.
_SIZES = {"data_channels": 1, "out_channels": 1, "pos_dim": 2}


def get_model(config: Any) -> nn.Module:
    """`neuralop.get_model` for dicts, Hydra and zencfg configs too, and for a bare `model: lno`.

    The `model` section names its architecture as `model_arch` or `name`, and its input channels
    as `data_channels` or `in_channels`. neuraloperator's own models are built as it would.
    """
    config = _plain(config)
    if "model" not in config:
        raise ValueError(f"expected a config with a `model` entry, got one with {list(config)}")
    model = config["model"]
    model = _renamed({"model_arch": model} if isinstance(model, str) else model)
    if "model_arch" not in model:
        raise ValueError(f"model: expected `model_arch` or `name` among {list(model)}")

    if model["model_arch"].lower() == "lno_paper":
        architecture = "paper" if model.pop("tied", True) else "paper_untied"
        model |= {"model_arch": "lno", "architecture": architecture}
    if model["model_arch"].lower() in ("lno", "transolver"):
        data = _renamed(config["data"]) if isinstance(config.get("data"), Mapping) else {}
        model = {key: data.get(key, default) for key, default in _SIZES.items()} | model
    return neuralop.get_model(Bunch(config | {"model": model}))


def _plain(config: Any) -> dict[str, Any]:
    if isinstance(config, DictConfig):
        config = OmegaConf.to_container(config, resolve=True)
    return dict(config if isinstance(config, Mapping) else config.to_dict())


def _renamed(section: Mapping[str, Any]) -> dict[str, Any]:
    theirs = {"name": "model_arch", "in_channels": "data_channels"}
    return {theirs.get(key, key): value for key, value in section.items()}
