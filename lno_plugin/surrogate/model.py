"""A model with its normalisation: the object that is trained, saved and loaded."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from .. import tasks
from ..baselines import NoNetwork
from ..data import Samples
from ..data.checks import check_values
from ..data.grids import trapezoid_weights
from ..data.places import in_places
from ..data.samples import SIZE_OF
from ..data.scaling import Scaler, scaler_of, warn_if_unfamiliar
from ..nn.shapes import check_shapes
from ..shapes import Space
from .description import Description
from .kernel_stage import Inputs, KernelStage

WITHOUT_FLOAT64 = ("mps",)


class Encoded(NamedTuple):
    """The model's latent, and the inputs that a kernel stage or a rollout's step needs too."""

    latent: Tensor
    inputs: dict[str, Tensor]


class Surrogate(nn.Module):
    """A trained operator in the data's own units, with the calls of `LNO`.

    It takes NumPy arrays and lists too, and checks their values. If all training samples shared
    one mesh, `pos` may be left out: `model(params=[[1.5]])`. The output is float64 where the
    positions are, or where the targets have a large offset; otherwise it is in the model's
    precision.

    Attributes:
        model: The operator itself, which sees standardised values and the unit box.
        stage: The kernel stage that follows it, if validation favoured one.
        mesh: The `pos`, `query` and `weights` that the training samples shared, if any.
    """

    increments: Tensor

    def __init__(self, description: Description, model: nn.Module | None = None) -> None:
        super().__init__()
        channels = description.channels
        self.model: Any = description.build_model() if model is None else model
        self.stage: KernelStage | None = None
        self.mesh: dict[str, Tensor] = {}
        resolved = getattr(self.model, "arguments", description.options)
        options = {key: value for key, value in resolved.items() if key not in channels}
        self.description = replace(description, options=options)
        self.task = tasks.from_config(description.task)
        sizes = {name: channels[size] for name, size in SIZE_OF.items() if channels[size]}
        self.scalers: Mapping[str, Scaler] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Scaler(size, description.logs.get(name, ())) for name, size in sizes.items()}
        )
        periods = description.periods or [None] * channels["pos_dim"]
        steps = torch.tensor(description.increments, dtype=torch.float64)
        self.register_buffer("increments", steps, persistent=False)
        self.space = Space([periods[axis] for axis in description.axes])

    @property
    def device(self) -> torch.device:
        return self.scalers["y"].shift.device

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """On a device without float64, such as "mps", the scaling stays on the CPU."""
        target = kwargs.get("device", args[0] if args else None)
        if isinstance(target, str | torch.device) and torch.device(target).type in WITHOUT_FLOAT64:
            self.cpu().model.to(*args, **kwargs)
            return self
        return super().to(*args, **kwargs)

    @property
    def needs_weights(self) -> bool:
        if self.task.sees_walls and getattr(self.model, "answers_anywhere", False):
            return True
        return bool(self.description.layout.weights) and not self.task.from_readings

    @property
    def _free_axes(self) -> list[int]:
        """The periodic ones, and that across a slab with walls, which stands for a 2-D case."""
        free = [axis for axis, period in enumerate(self.description.periods) if period]
        constant = set(range(self.description.channels["pos_dim"])) - set(self.description.axes)
        return free + sorted(constant) if self.task.sees_walls else free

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

    def samples_of(
        self, x: Any = None, pos: Any = None, query: Any = None, wall: Any = None, **keywords: Any
    ) -> list[Samples]:
        """The arguments of `forward` as a file would give them; a wall needs no queries here."""
        given = {"x": x, "pos": pos, "query": query} | keywords
        if not self.task.sees_walls:
            if wall is not None:
                raise ValueError("wall: expected none, as the run has not learnt from walls")
            batch = self.batch_of(**self.inputs(**given)).to("cpu")
        elif wall is None:
            raise ValueError("expected wall=, as the run has learnt from its walls")
        else:
            cpu, is_wall = torch.device("cpu"), query is None and (x is not None or pos is None)
            if pos is None:  # without queries, any one point stands in
                point = self.scalers["pos"].low[None]
                given |= {"pos": point if query is None else query, "query": None}
            batch = replace(_batch(given, cpu), wall=as_tensor(wall, cpu), is_wall=is_wall)
            check_values(batch)
            check_shapes(self.description.channels, params=batch.tensors.get("params"))
        batch = replace(batch, parameters=self.description.parameters)
        return [batch[index : index + 1] for index in range(len(batch))]

    def encode(self, x: Any, pos: Any, **keywords: Any) -> Tensor | Encoded:
        """All that `decode` needs to know of the samples."""
        batch = self.batch_of(x=x, pos=pos, **keywords)
        latent = self._ability("encode")(**{"x": None} | self._scaled(batch))
        needs_inputs = self.stage is not None or self.description.increments
        return Encoded(latent, batch.tensors) if needs_inputs else latent

    def decode(self, latent: Tensor | Encoded, query: Any, **keywords: Any) -> Tensor:
        """The fields at `query`, from the result of `encode`."""
        tokens, inputs = latent if isinstance(latent, Encoded) else (latent, {})
        batch = self.batch_of(query=query, **keywords)
        u = self._ability("decode")(tokens, **self._scaled(batch))
        return self._in_units(u, batch.updated(**inputs))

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
        return self._in_units(self.network_answer(batch), batch)

    def network_answer(self, batch: Samples) -> Tensor:
        """What `model` answers, in its own units."""
        return self.model(**{"x": None} | self._scaled(batch))

    def network_target(self, batch: Samples) -> Tensor:
        """What it ought to answer."""
        target = self.scalers["y"](batch.y)
        if not self.description.increments:
            return target
        return (target - self._latest(batch)) / self.increments

    def predict(self, batch: Samples) -> Tensor:
        """`unchecked` on the model's device, with the result on the CPU."""
        inputs = batch.updated(y=None).to(self.device)
        return self.unchecked(inputs).cpu().expand(len(batch), -1, -1)

    def without_stage(self) -> Surrogate | None:
        """Its network alone; None unless it has both a network and a kernel stage."""
        if self.stage is None or isinstance(self.model, NoNetwork):
            return None
        network = deepcopy(self)
        network.stage = None
        return network

    def check(self, batch: Samples) -> None:
        """Refuse a batch that does not fit the model, and warn of one that it has not learnt."""
        self.check_shapes(batch.inputs)
        self._check_against_training(batch)

    def batch_of(self, **inputs: Any) -> Samples:
        """The arguments of a call as one batch, with their shapes and values checked."""
        tensors = {name: as_tensor(value, self.device) for name, value in inputs.items()}
        self.check_shapes(tensors)
        if self.needs_weights and "pos" in tensors and tensors.get("weights") is None:
            raise ValueError(
                "weights: expected quadrature weights, as in training, got None; "
                "for evenly spread points, pass ones"
            )
        batch = _batch(tensors, self.device)
        check_values(batch)
        self._check_against_training(batch)
        return batch

    def _check_against_training(self, batch: Samples) -> None:
        self.task.check_inputs(batch, self.scalers)
        warn_if_unfamiliar(batch, self.scalers, self._free_axes, self.task.sees_walls)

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

    def check_shapes(self, inputs: Mapping[str, Tensor | None]) -> None:
        """Before scaling, which would broadcast one channel to as many as the model wants."""
        shaped = {name: inputs[name] for name in ("pos", *inputs) if name in inputs}
        if shaped.get("query") is None:
            shaped["query"] = shaped.get("pos")
        shaped.pop("on_wall", None)  # no argument of the operator
        check_shapes(self.description.channels, **shaped)

    def _scaled(self, batch: Samples) -> dict[str, Tensor]:
        weight = next(self.model.parameters())
        scaled = {name: tensor for name, tensor in batch.inputs.items() if tensor is not None}
        if self.description.weighs_grids and "pos" in scaled and "weights" not in scaled:
            scaled["weights"] = self.grid_weights(batch)
        for name, tensor in scaled.items():
            if (key := scaler_of(name)) in self.scalers:
                scale = self.in_unit_box if key == "pos" else self.scalers[key]
                scaled[name] = scale(tensor).to(weight.dtype)
        if weight.device == self.device:
            return scaled
        single = {name: t.float() for name, t in scaled.items() if t.dtype == torch.float64}
        return {name: tensor.to(weight.device) for name, tensor in (scaled | single).items()}

    def grid_weights(self, batch: Samples) -> Tensor:
        """The trapezoid rule's, at the observed points; ones if these fill no grid."""
        # Counted from the last, since a task in time may have yet to put its axis first.
        count, first = self.description.channels["pos_dim"], self.task.time_axes
        in_space = [axis - count for axis in self.description.axes if axis >= first]
        pos = torch.stack([batch.tensors["pos"][..., axis] for axis in in_space], dim=-1)
        periods = self.space.periods[-len(in_space) :]
        return trapezoid_weights(pos, batch.tensors.get("mask"), periods)

    def in_unit_box(self, pos: Tensor) -> Tensor:
        """Positions as the model sees them: without constant coordinates, and stretched."""
        box, stretch = self.scalers["pos"], self.task.stretch
        if stretch is not None:
            low, high = stretch.reach(
                self._varying(box.shift), self._varying(box.shift + box.scale)
            )
            return (stretch(self._varying(pos)) - low) / (high - low)
        shares = self._varying(box(pos))
        if not any(self.space.periods):
            return shares
        each = zip(shares.unbind(-1), self.space.periods, strict=True)
        return torch.stack([a - a.floor() if period else a for a, period in each], dim=-1)

    def in_space(self, pos: Tensor) -> Tensor:
        """Positions as they are interpolated between, in `space`."""
        pos = pos.double()
        if self.task.time_axes:
            pos = torch.cat([pos[..., :1] * self.description.time_scale, pos[..., 1:]], dim=-1)
        return self._varying(pos)

    def stage_inputs(self, batch: Samples) -> Inputs:
        """What the kernel stage reads of a batch."""
        given = batch.tensors
        x, params = (self.scalers[n](given[n]) if n in given else None for n in ("x", "params"))
        return Inputs(x, params, self.in_space(given["pos"]), given.get("mask"))

    def _varying(self, pos: Tensor) -> Tensor:
        axes = self.description.axes
        return pos if len(axes) == pos.shape[-1] else torch.stack([pos[..., a] for a in axes], -1)

    def _latest(self, batch: Samples) -> Tensor:
        """The last frame of a rollout's window, standardised, at the queries."""
        given, scaler = batch.tensors, self.scalers["y"]
        if "latest" in given and not batch.output_pos.requires_grad:
            return scaler(given["latest"])
        frame = scaler(given["x"][..., -len(self.increments) :])
        if "query" not in given:
            return frame
        pos, query = self.in_space(given["pos"]), self.in_space(given["query"])
        return self.space.interpolate(frame, pos, query, given.get("mask"))

    def _in_units(self, u: Tensor, batch: Samples) -> Tensor:
        channels = self.description.channels["out_channels"]
        if u.ndim != 3 or u.shape[1:] != (batch.output_pos.shape[1], channels):
            raise ValueError(
                f"expected the model to answer with (batch, {batch.output_pos.shape[1]} queries, "
                f"{channels} channels), got {(*u.shape,)}"
            )
        if u.device != self.device:  # a plain `to` would pin an exported program to its device
            u = u.to(self.device)
        dtype = torch.promote_types(u.dtype, batch.output_pos.dtype)
        dtype = torch.float64 if self.scalers["y"].needs_double else dtype
        if self.stage is not None:
            u = self.stage(u, self.stage_inputs(batch), self.in_space(batch.output_pos), self.space)
        if self.description.increments:
            u = self._latest(batch) + self.increments * u
        y = self.scalers["y"].inverse(u).to(dtype)
        if places := self.description.layout.places:
            on_wall = batch.tensors.get("on_wall", y.new_zeros(1, 1))
            y = in_places(y, on_wall, self.description.fields, places)
        return batch.zero_padding(y)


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
