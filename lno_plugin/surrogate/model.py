"""A model with its normalisation: the object that is trained, saved and loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from .. import tasks
from ..data import Dataset, Samples
from ..data.checks import check_values
from ..data.samples import SIZE_OF
from ..data.scaling import Scaler, fit_scalers, scaler_of, varying_axes, warn_if_unfamiliar
from ..io import Layout
from ..nn.shapes import check_shapes
from ..support import registry

_SAMPLES_FOR_TOKENS = 16
_POINTS_FOR_TOKENS = 1024


@dataclass(frozen=True)
class Description:
    """All that it takes to build a surrogate again, as plain data.

    Attributes:
        name: The model's name in the registry.
        channels: The sizes that the data dictates.
        axes: The coordinates that the model sees; the others are constant.
        options: The model's other arguments.
        fields: The output channels that each named target takes up.
        layout: The names of the inputs in files.
        task: The task's name and options.
    """

    name: str
    channels: dict[str, int]
    axes: list[int]
    options: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, int] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    task: dict[str, Any] = field(default_factory=lambda: {"name": "steady"})


class Surrogate(nn.Module):
    """Has the calls of `LNO`, in the data's own units. Takes NumPy arrays too, and checks values.

    The output is float64 where the positions are, or where the targets have a large offset;
    otherwise it is in the model's precision.
    """

    def __init__(self, description: Description) -> None:
        super().__init__()
        channels = description.channels
        sizes = registry.accepted(
            registry.find("model", description.name), channels | {"pos_dim": len(description.axes)}
        )
        self.model = registry.create("model", description.name, **description.options | sizes)
        resolved = getattr(self.model, "arguments", description.options)
        options = {key: value for key, value in resolved.items() if key not in channels}
        self.description = replace(description, options=options)
        self.task = tasks.from_config(description.task)
        self.scalers: Mapping[str, Scaler] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Scaler(channels[size]) for name, size in SIZE_OF.items() if channels[size]}
        )

    @classmethod
    def for_examples(cls, examples: Dataset, name: str, **described: Any) -> Self:
        """An untrained surrogate whose sizes and normalisation fit the training examples."""
        first, scalers = examples[[0]], fit_scalers(examples.batches())
        scalers["y"].shrink_constants(first.fields)
        axes = varying_axes(scalers["pos"])
        surrogate = cls(Description(name, first.channels, axes, fields=first.fields, **described))
        for key, scaler in scalers.items():
            surrogate.scalers[key].load_state_dict(scaler.state_dict())
        if spread_tokens := getattr(surrogate.model, "spread_tokens", None):
            spread_tokens(scalers["pos"](_some_positions(examples))[:, axes])
        return surrogate

    @property
    def device(self) -> torch.device:
        return self.scalers["y"].shift.device

    @property
    def needs_weights(self) -> bool:
        return bool(self.description.layout.weights) and not self.task.from_readings

    def forward(self, x: Any, pos: Any, query: Any = None, **keywords: Any) -> Tensor:
        return self.unchecked(self._checked(x=x, pos=pos, query=query, **keywords))

    def encode(self, x: Any, pos: Any, **keywords: Any) -> Tensor:
        batch = self._checked(x=x, pos=pos, **keywords)
        return self.model.encode(**{"x": None} | self._scaled(batch))

    def decode(self, latent: Tensor, query: Any, **keywords: Any) -> Tensor:
        batch = self._checked(query=query, **keywords)
        return self._in_units(self.model.decode(latent, **self._scaled(batch)), batch)

    def bind(self, pos: Any, query: Any = None, **keywords: Any) -> Callable[..., Tensor]:
        mesh = self._checked(pos=pos, query=query, **keywords)
        bound = self.model.bind(**self._scaled(mesh))

        def predict(x: Any = None, **keywords: Any) -> Tensor:
            batch = self._checked(**mesh.tensors, x=x, **keywords)
            own = batch.updated(**dict.fromkeys(mesh.tensors))
            return self._in_units(bound(**self._scaled(own)), batch)

        return predict

    def unchecked(self, batch: Samples) -> Tensor:
        """`forward` for a batch that a reader has checked already."""
        return self._in_units(self.model(**{"x": None} | self._scaled(batch)), batch)

    @torch.no_grad()
    def predict(self, batch: Samples) -> Tensor:
        """`unchecked` on the model's device, with the result on the CPU."""
        inputs = batch.updated(y=None).to(self.device)
        return self.unchecked(inputs).cpu().expand(len(batch), -1, -1)

    def check(self, batch: Samples) -> None:
        """Refuse a batch that does not fit the model, and warn of one that it has not learnt."""
        self._check_shapes(batch.inputs)
        warn_if_unfamiliar(batch, self.scalers)

    def _checked(self, **inputs: Any) -> Samples:
        tensors = {name: as_tensor(value, self.device) for name, value in inputs.items()}
        self._check_shapes(tensors)
        if self.needs_weights and "pos" in tensors and tensors.get("weights") is None:
            raise ValueError(
                "weights: expected quadrature weights, as in training, got None; "
                "for evenly spread points, pass ones"
            )
        batch = Samples(
            {
                name: t[None] if t.ndim == {"pos": 2, "query": 2, "weights": 1}.get(name) else t
                for name, t in tensors.items()
                if t is not None
            }
        )
        check_values(batch)
        warn_if_unfamiliar(batch, self.scalers)
        return batch

    def _check_shapes(self, inputs: Mapping[str, Tensor | None]) -> None:
        # Before scaling, which would broadcast one channel to as many as the model wants.
        shaped = {name: inputs[name] for name in ("pos", *inputs) if name in inputs}
        if shaped.get("query") is None:
            shaped["query"] = shaped.get("pos")
        check_shapes(self.description.channels, **shaped)

    def _scaled(self, batch: Samples) -> dict[str, Tensor]:
        dtype, axes = next(self.model.parameters()).dtype, self.description.axes
        scaled = dict(batch.updated(y=None).tensors)
        for name, tensor in scaled.items():
            if (key := scaler_of(name)) in self.scalers:
                values = self.scalers[key](tensor).to(dtype)
                flat = key == "pos" and len(axes) < values.shape[-1]
                scaled[name] = values[..., axes] if flat else values
        return scaled

    def _in_units(self, u: Tensor, batch: Samples) -> Tensor:
        dtype = torch.promote_types(u.dtype, batch.output_pos.dtype)
        dtype = torch.float64 if self.scalers["y"].needs_double else dtype
        return batch.zero_padding(self.scalers["y"].inverse(u).to(dtype))


def as_tensor(value: Any, device: torch.device) -> Tensor | None:
    """Through NumPy, which keeps the digits of Python's floats."""
    if value is None:
        return None
    return (value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))).to(device)


def _some_positions(examples: Dataset) -> Tensor:
    """Observed points and queries, from samples all over the data set."""
    generator, parts = torch.Generator().manual_seed(0), []
    for index in range(0, len(examples), -(-len(examples) // _SAMPLES_FOR_TOKENS)):
        example = examples[[index]]
        names = [name for name in ("pos", "query") if name in example.tensors]
        pos = torch.cat([example.values(name).double() for name in names])
        parts.append(pos[torch.randperm(len(pos), generator=generator)[:_POINTS_FOR_TOKENS]])
    return torch.cat(parts)
