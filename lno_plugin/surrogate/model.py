"""A model with its normalisation: the object that is trained, saved and loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .. import tasks
from ..data import Samples
from ..data.checks import check_values
from ..data.grids import trapezoid_weights
from ..data.places import in_places
from ..data.samples import SIZE_OF
from ..data.scaling import Scaler, scaler_of, warn_if_unfamiliar
from ..io import Layout
from ..nn.shapes import check_shapes
from ..support import registry


@dataclass(frozen=True)
class Description:
    """All that it takes to build a surrogate again, as plain data.

    Attributes:
        name: The model's name in the registry; empty for a module that has none.
        channels: The sizes that the data dictates.
        axes: The coordinates that the model sees; the others are constant.
        options: The model's other arguments.
        fields: The output channels that each named target takes up.
        layout: The names of the inputs in files.
        task: The task's name and options.
        weighs_grids: Whether a grid that brings no weights gets those of the trapezoid rule.
    """

    name: str
    channels: dict[str, int]
    axes: list[int]
    options: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, int] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    task: dict[str, Any] = field(default_factory=lambda: {"name": "steady"})
    weighs_grids: bool = False


class Surrogate(nn.Module):
    """A trained operator in the data's own units, with the calls of `LNO`.

    It takes NumPy arrays and lists too, and checks their values. If all training samples shared
    one mesh, `pos` may be left out: `model(params=[[1.5]])`. The output is float64 where the
    positions are, or where the targets have a large offset; otherwise it is in the model's
    precision.

    Attributes:
        model: The operator itself, which sees standardised values and the unit box.
        mesh: The `pos`, `query` and `weights` that the training samples shared, if any.
    """

    def __init__(self, description: Description, model: nn.Module | None = None) -> None:
        super().__init__()
        channels = description.channels
        self.model: Any = _build(description) if model is None else model
        self.mesh: dict[str, Tensor] = {}
        resolved = getattr(self.model, "arguments", description.options)
        options = {key: value for key, value in resolved.items() if key not in channels}
        self.description = replace(description, options=options)
        self.task = tasks.from_config(description.task)
        self.scalers: Mapping[str, Scaler] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Scaler(channels[size]) for name, size in SIZE_OF.items() if channels[size]}
        )

    @property
    def device(self) -> torch.device:
        return self.scalers["y"].shift.device

    @property
    def needs_weights(self) -> bool:
        if self.task.sees_walls and getattr(self.model, "answers_anywhere", False):
            return True
        return bool(self.description.layout.weights) and not self.task.from_readings

    @property
    def _is_slab(self) -> bool:
        is_flat = len(self.description.axes) < self.description.channels["pos_dim"]
        return is_flat and self.task.sees_walls

    def forward(self, x: Any = None, pos: Any = None, query: Any = None, **keywords: Any) -> Tensor:
        """The fields (B, Q, channels) at `query`, or else at `pos`.

        A run that sees walls takes those of one sample as `wall`: facets (F, corners,
        coordinates), such as `points[triangles]`. It needs `pos` only beside input fields.
        Fields of the wall alone are NaN, except at the queries where `on_wall` (Q,) is true.
        """
        return self.unchecked(self.batch_of(**self.inputs(x, pos, query, **keywords)))

    def inputs(
        self, x: Any = None, pos: Any = None, query: Any = None, wall: Any = None, **keywords: Any
    ) -> dict[str, Any]:
        """The arguments of `forward` as the operator gets them, still in the data's units: with
        the run's mesh, or with the wall's points and features. An exported program takes these."""
        if not self.task.sees_walls:
            return self._on_mesh(pos, query, keywords) | {"x": x}
        if wall is None or (pos is None and query is None):
            raise ValueError("expected wall= and query=, as the run has learnt from its walls")
        points = {"pos": query} if pos is None else {"pos": pos, "query": query}
        item = _batch({"x": x} | points | keywords, torch.device("cpu"))
        if len(item.updated(params=None)) > 1:
            raise ValueError(f"expected one sample beside a wall, got {len(item)}")
        check_values(item)
        case = self.task.new_case(replace(item, wall=as_tensor(wall, torch.device("cpu"))))
        # Several rows of parameters may share the one shape.
        return {name: t.expand(len(case), *t.shape[1:]) for name, t in case.tensors.items()}

    def encode(self, x: Any, pos: Any, **keywords: Any) -> Tensor:
        """All that `decode` needs to know of the samples, whatever their number of points."""
        batch = self.batch_of(x=x, pos=pos, **keywords)
        return self._ability("encode")(**{"x": None} | self._scaled(batch))

    def decode(self, latent: Tensor, query: Any, **keywords: Any) -> Tensor:
        """The fields at `query`, from the result of `encode`."""
        batch = self.batch_of(query=query, **keywords)
        return self._in_units(self._ability("decode")(latent, **self._scaled(batch)), batch)

    def bind(self, pos: Any = None, query: Any = None, **keywords: Any) -> Callable[..., Tensor]:
        """`predict(x, params=, query_features=)`, with the work on this mesh done once."""
        mesh = self.batch_of(**self._on_mesh(pos, query, keywords))
        bound = self._ability("bind")(**self._scaled(mesh))

        def predict(x: Any = None, **keywords: Any) -> Tensor:
            batch = self.batch_of(**mesh.tensors, x=x, **keywords)
            own = batch.updated(**dict.fromkeys(mesh.tensors))
            return self._in_units(bound(**self._scaled(own)), batch)

        return predict

    def rollout(
        self,
        frames: Any = None,
        pos: Any = None,
        query: Any = None,
        *,
        steps: int | None = None,
        **keywords: Any,
    ) -> Tensor:
        """For a task in time: the next frames (B, steps, Q, channels), by default as many as in
        training, after the observed `frames` (B, window, N, channels), spaced as in training."""
        task = self.task.with_steps(steps or self.task.n_frames)
        item = _batch(self._on_mesh(pos, query, keywords), self.device)
        if (y := as_tensor(frames, self.device)) is not None:
            channels = sum(self.description.fields.values())
            if y.shape[2:] != (item.tensors["pos"].shape[1], channels):
                raise ValueError(
                    f"frames: expected (batch, frames, points, {channels=}), got {(*y.shape,)}"
                )
            numbers = tuple(range(y.shape[1]))
            item = replace(item.updated(y=y.transpose(1, 2)), times=numbers, counted=True)
        case = task.new_case(item)
        self.batch_of(**task.first_call(case).tensors)
        return task.predict(self.unchecked, case).transpose(1, 2)

    def unchecked(self, batch: Samples) -> Tensor:
        """`forward` for a batch that a reader has checked already."""
        return self._in_units(self.model(**{"x": None} | self._scaled(batch)), batch)

    def predict(self, batch: Samples) -> Tensor:
        """`unchecked` on the model's device, with the result on the CPU."""
        inputs = batch.updated(y=None).to(self.device)
        return self.unchecked(inputs).cpu().expand(len(batch), -1, -1)

    def check(self, batch: Samples) -> None:
        """Refuse a batch that does not fit the model, and warn of one that it has not learnt."""
        self._check_shapes(batch.inputs)
        warn_if_unfamiliar(batch, self.scalers, self._is_slab)

    def batch_of(self, **inputs: Any) -> Samples:
        """The arguments of a call as one batch, with their shapes and values checked."""
        tensors = {name: as_tensor(value, self.device) for name, value in inputs.items()}
        self._check_shapes(tensors)
        if self.needs_weights and "pos" in tensors and tensors.get("weights") is None:
            raise ValueError(
                "weights: expected quadrature weights, as in training, got None; "
                "for evenly spread points, pass ones"
            )
        batch = _batch(tensors, self.device)
        check_values(batch)
        warn_if_unfamiliar(batch, self.scalers, self._is_slab)
        return batch

    def _on_mesh(self, pos: Any, query: Any, keywords: dict[str, Any]) -> dict[str, Any]:
        """The arguments, with the training samples' mesh if they bring no points."""
        if pos is not None:
            return {"pos": pos, "query": query} | keywords
        if not self.mesh or self.task.from_readings:
            raise ValueError("pos: expected positions, as the training samples shared none")
        return self.mesh | ({} if query is None else {"query": query, "on_wall": None}) | keywords

    def _ability(self, name: str) -> Callable[..., Any]:
        if not hasattr(self.model, name):
            raise ValueError(f"{type(self.model).__name__} has no {name}; call the model itself")
        return getattr(self.model, name)

    def _check_shapes(self, inputs: Mapping[str, Tensor | None]) -> None:
        # Before scaling, which would broadcast one channel to as many as the model wants.
        shaped = {name: inputs[name] for name in ("pos", *inputs) if name in inputs}
        if shaped.get("query") is None:
            shaped["query"] = shaped.get("pos")
        shaped.pop("on_wall", None)  # no argument of the operator
        check_shapes(self.description.channels, **shaped)

    def _scaled(self, batch: Samples) -> dict[str, Tensor]:
        dtype = next(self.model.parameters()).dtype
        scaled = batch.updated(y=None, on_wall=None).tensors
        if self.description.weighs_grids and "pos" in scaled and "weights" not in scaled:
            scaled["weights"] = self.grid_weights(batch)
        for name, tensor in scaled.items():
            if (key := scaler_of(name)) in self.scalers:
                scale = self.in_unit_box if key == "pos" else self.scalers[key]
                scaled[name] = scale(tensor).to(dtype)
        return scaled

    def grid_weights(self, batch: Samples) -> Tensor:
        """The trapezoid rule's, at the observed points; ones if these fill no grid."""
        # Counted from the last, since a task in time may have yet to put its axis first.
        count, first = self.description.channels["pos_dim"], self.task.time_axes
        in_space = [axis - count for axis in self.description.axes if axis >= first]
        return trapezoid_weights(batch.tensors["pos"][..., in_space], batch.tensors.get("mask"))

    def in_unit_box(self, pos: Tensor) -> Tensor:
        """Positions as the model sees them: without constant coordinates, and stretched."""
        box, axes, stretch = self.scalers["pos"], self.description.axes, self.task.stretch
        if stretch is None:
            return box(pos)[..., axes] if len(axes) < pos.shape[-1] else box(pos)
        low, high = stretch.reach(box.shift[axes], (box.shift + box.scale)[axes])
        return (stretch(pos[..., axes]) - low) / (high - low)

    def _in_units(self, u: Tensor, batch: Samples) -> Tensor:
        channels = self.description.channels["out_channels"]
        if u.ndim != 3 or u.shape[1:] != (batch.output_pos.shape[1], channels):
            raise ValueError(
                f"expected the model to answer with (batch, {batch.output_pos.shape[1]} queries, "
                f"{channels} channels), got {(*u.shape,)}"
            )
        dtype = torch.promote_types(u.dtype, batch.output_pos.dtype)
        dtype = torch.float64 if self.scalers["y"].needs_double else dtype
        y = self.scalers["y"].inverse(u).to(dtype)
        if places := self.description.layout.places:
            on_wall = batch.tensors.get("on_wall", y.new_zeros(1, 1))
            y = in_places(y, on_wall, self.description.fields, places)
        return batch.zero_padding(y)


def _build(description: Description) -> nn.Module:
    if not description.name:
        raise ValueError(
            "expected load(run, model=...), as the run's module has no registered name"
        )
    sizes = description.channels | {"pos_dim": len(description.axes)}
    taken = registry.accepted(registry.find("model", description.name), sizes)
    return registry.create("model", description.name, **description.options | taken)


def _batch(inputs: Mapping[str, Any], device: torch.device) -> Samples:
    """What the samples share gets a first axis of length 1."""
    unbatched, tensors = {"pos": 2, "query": 2, "weights": 1, "on_wall": 1}, {}
    for name, value in inputs.items():
        if (tensor := as_tensor(value, device)) is not None:
            tensors[name] = tensor[None] if tensor.ndim == unbatched.get(name) else tensor
    batch = Samples(tensors)
    on_wall = tensors.get("on_wall")
    if on_wall is not None and on_wall.shape[1:] != batch.output_pos.shape[1:2]:
        raise ValueError(f"on_wall: expected a flag for each query, got {(*on_wall.shape,)}")
    return batch


def as_tensor(value: Any, device: torch.device) -> Tensor | None:
    """Through NumPy, which keeps the digits of Python's floats."""
    if value is None:
        return None
    return (value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))).to(device)
