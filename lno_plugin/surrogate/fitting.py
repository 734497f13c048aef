"""Fits a surrogate's sizes and scaling to its training examples."""

import inspect
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from .. import tasks
from ..data import Dataset, Samples
from ..data.logs import SPANS, Logarithm
from ..data.scaling import Scaler, fit_scalers, varying_axes
from ..io import Layout
from ..shapes.interpolation import time_scale
from ..support import registry
from .description import Description
from .model import Surrogate

_SAMPLES_FOR_TOKENS = 16
_POINTS_FOR_TOKENS = 1024
_LEAST_INCREMENT = 1e-6


def start(
    examples: Dataset,
    model: str | nn.Module,
    options: dict[str, Any] | None = None,
    task: tasks.Task | None = None,
    layout: Layout | None = None,
    logs: bool = True,
) -> Surrogate:
    """An untrained surrogate round a registered model, or round a module that is built already."""
    task, layout, options = task or tasks.Steady(), layout or Layout(), dict(options or {})
    first, scalers = examples[[0]], fit_scalers(examples.batches())
    scalers["y"].shrink_constants(first.fields)
    periods = _fit_periods(scalers["pos"], layout, task)
    if not {axis for axis, period in enumerate(periods) if period} >= set(task.shifted_axes):
        raise ValueError(f"task.shifts: expected axes with a data.period, got {task.shifted_axes}")
    logarithms = _fit_logs(examples, scalers, task) if logs else {}
    described: dict[str, Any] = {
        "channels": first.channels,
        "fields": first.fields,
        "layout": layout,
        "task": tasks.to_config(task),
        "periods": periods,
        "logs": logarithms,
        "increments": _fit_increments(examples, scalers["y"], logarithms.get("y", [])),
        "time_scale": time_scale(first.output_pos[0]) if task.time_axes else 1.0,
    }
    if isinstance(model, str):
        axes = varying_axes(scalers["pos"])
        if options.get("periodic", False) is None:
            options["periodic"] = [bool(periods[axis]) for axis in axes] if periods else False
        surrogate = Surrogate(Description(model, axes=axes, options=options, **described))
    else:
        _expect_the_unit_box(model)
        axes = list(range(first.channels["pos_dim"]))
        surrogate = Surrogate(Description(_name_of(model), axes=axes, **described), model)
    for key, scaler in scalers.items():
        surrogate.scalers[key].load_state_dict(scaler.state_dict())
    if isinstance(model, str):
        _spread_tokens(surrogate, examples)
    if _may_weigh(surrogate, first) and surrogate.grid_weights(first).min() < 1:
        surrogate.description = replace(surrogate.description, weighs_grids=True)
    return surrogate


def another(surrogate: Surrogate, examples: Dataset) -> Surrogate:
    """An untrained surrogate of a registered model again, with its scaling but other weights."""
    twin = deepcopy(surrogate).cpu()
    twin.model = surrogate.description.build_model()
    _spread_tokens(twin, examples)
    return twin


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
    surrogate.stage = None
    return surrogate.requires_grad_()


def _spread_tokens(surrogate: Surrogate, examples: Dataset) -> None:
    if hasattr(surrogate.model, "spread_tokens"):
        surrogate.model.spread_tokens(surrogate.in_unit_box(_some_positions(examples)))


def _may_weigh(surrogate: Surrogate, example: Samples) -> bool:
    if "weights" in example.tensors or surrogate.task.from_readings:
        return False
    return "weights" in inspect.signature(surrogate.model.forward).parameters


def _fit_periods(box: Scaler, layout: Layout, task: tasks.Task) -> list[float | None]:
    """Of all coordinates, time included. The box becomes one period long on those axes."""
    if not layout.period:
        return []
    n_times = task.time_axes or int(bool(task.from_readings and getattr(task, "times", None)))
    periods = [None] * n_times + layout.periods(len(box.scale) - n_times)
    if any(periods) and task.sees_walls:
        raise ValueError("data.period: expected data.walls=[] too, as walls are not seen round it")
    for axis, period in enumerate(periods):
        if period and (extent := (box.high - box.low)[axis].item()) > 1.001 * period:
            raise ValueError(f"data.period: expected at least the points' extent, {extent:.6g}")
        box.scale[axis] = period or box.scale[axis]
    return periods if any(periods) else []


def _fit_logs(
    examples: Dataset, scalers: dict[str, Scaler], task: tasks.Task
) -> dict[str, list[Logarithm]]:
    """The channels that are positive and span decades. Not readings, whose noise would grow."""
    logs = {}
    for name in (SPANS.keys() & scalers.keys()) - ({"x"} if task.from_readings else set()):
        low, high = scalers[name].low, scalers[name].high
        channels = ((low > 0) & (high > SPANS[name] * low)).nonzero()[:, 0].tolist()
        if not channels:
            continue
        fitted = Scaler(len(channels))
        for batch in examples.batches():
            fitted.observe(batch.values(name)[:, channels].double().log())
        numbers = (each.tolist() for each in (fitted.shift, fitted.scale, fitted.low))
        found = map(Logarithm, channels, *numbers, strict=True)
        logs[name] = [
            f for f in found if name == "params" or f.suits_a_field(high[f.channel].item())
        ]
    return {name: found for name, found in sorted(logs.items()) if found}


def _fit_increments(examples: Dataset, fitted: Scaler, logs: list[Logarithm]) -> list[float]:
    """Empty unless the examples bring their latest frame, and the next is nearer to it than to
    the mean."""
    if "latest" not in examples.item(0).tensors:
        return []
    scaler = Scaler(len(fitted.scale), logs)
    scaler.load_state_dict(fitted.state_dict())
    changes = Scaler(len(fitted.scale))
    for batch in examples.batches():
        changes.observe(scaler(batch.values("y")) - scaler(batch.values("latest")))
    varies = changes.high > changes.low
    sizes = torch.hypot(changes.shift, changes.scale * varies)
    return sizes.clamp_min(_LEAST_INCREMENT).tolist() if sizes.mean() < 1 else []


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
