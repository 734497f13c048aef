"""Fits a surrogate's sizes and scaling to its training examples."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from .. import tasks
from ..data import Dataset, Samples
from ..data.scaling import fit_scalers, varying_axes
from ..io import Layout
from ..support import registry
from .model import Description, Surrogate

_SAMPLES_FOR_TOKENS = 16
_POINTS_FOR_TOKENS = 1024


def start(
    examples: Dataset,
    model: str | nn.Module,
    options: dict[str, Any] | None = None,
    task: tasks.Task | None = None,
    layout: Layout | None = None,
) -> Surrogate:
    """An untrained surrogate round a registered model, or round a module that is built already."""
    first, scalers = examples[[0]], fit_scalers(examples.batches())
    scalers["y"].shrink_constants(first.fields)
    described: dict[str, Any] = {
        "channels": first.channels,
        "fields": first.fields,
        "layout": layout or Layout(),
        "task": tasks.to_config(task or tasks.Steady()),
    }
    if isinstance(model, str):
        axes = varying_axes(scalers["pos"])
        surrogate = Surrogate(Description(model, axes=axes, options=options or {}, **described))
    else:
        _expect_the_unit_box(model)
        axes = list(range(first.channels["pos_dim"]))
        surrogate = Surrogate(Description(_name_of(model), axes=axes, **described), model)
    for key, scaler in scalers.items():
        surrogate.scalers[key].load_state_dict(scaler.state_dict())
    if isinstance(model, str) and hasattr(surrogate.model, "spread_tokens"):
        surrogate.model.spread_tokens(surrogate.in_unit_box(_some_positions(examples)))
    if _may_weigh(surrogate, first) and surrogate.grid_weights(first).min() < 1:
        surrogate.description = replace(surrogate.description, weighs_grids=True)
    return surrogate


def with_grid_weights(examples: Dataset, surrogate: Surrogate) -> Dataset:
    """The weights that a call would add: once for all steps, and before these draw some points."""
    first = examples.item(0)
    if not surrogate.description.weighs_grids or "weights" in first.tensors:
        return examples
    shared = surrogate.grid_weights(first.updated(mask=None))

    def weighed(item: Samples) -> Samples:
        is_same = torch.equal(item.tensors["pos"], first.tensors["pos"])
        is_shared = is_same and "mask" not in item.tensors
        return item.updated(weights=shared if is_shared else surrogate.grid_weights(item))

    return examples.map(weighed)


def extend(surrogate: Surrogate, examples: Dataset) -> Surrogate:
    """Thaws a trained surrogate for these examples. Its scaling stays; its known range grows."""
    for key, scaler in fit_scalers(examples.batches()).items():
        own = surrogate.cpu().scalers[key]
        own.low, own.high = own.low.minimum(scaler.low), own.high.maximum(scaler.high)
    if unseen := set(varying_axes(surrogate.scalers["pos"])) - set(surrogate.description.axes):
        raise ValueError(f"init: expected coordinate {min(unseen)} to be constant, as it was")
    return surrogate.requires_grad_()


def _may_weigh(surrogate: Surrogate, example: Samples) -> bool:
    if "weights" in example.tensors or surrogate.task.from_readings:
        return False
    return "weights" in inspect.signature(surrogate.model.forward).parameters


def _name_of(model: nn.Module) -> str:
    """The name that builds the module again; empty unless it is registered and has `arguments`."""
    return registry.name_of("model", type(model)) if hasattr(model, "arguments") else ""


def _expect_the_unit_box(model: nn.Module) -> None:
    bounds = getattr(model, "arguments", {}).get("bounds") or []
    if any(list(pair) != [0, 1] for pair in bounds):
        raise ValueError(f"model: expected no bounds, as it is given the unit box; got {bounds}")


def _some_positions(examples: Dataset) -> Tensor:
    """Observed points and queries, from samples all over the data set."""
    generator, parts = torch.Generator().manual_seed(0), []
    for index in range(0, len(examples), -(-len(examples) // _SAMPLES_FOR_TOKENS)):
        example = examples[[index]]
        names = [name for name in ("pos", "query") if name in example.tensors]
        pos = torch.cat([example.values(name).double() for name in names])
        parts.append(pos[torch.randperm(len(pos), generator=generator)[:_POINTS_FOR_TOKENS]])
    return torch.cat(parts)
