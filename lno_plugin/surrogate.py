"""A model with its normalisation: the object that is trained, saved and loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from . import registry
from .data import Layout, Samples
from .data.checks import check_values
from .data.scaling import Scaler
from .nn.shapes import check_shapes

_SCALED = {
    "x": "in_channels",
    "y": "out_channels",
    "pos": "pos_dim",
    "params": "param_channels",
    "query_features": "query_channels",
}
_POINTS_PER_BATCH = 2**16


@dataclass(frozen=True)
class Description:
    """All that it takes to build a surrogate again, as plain data.

    Attributes:
        name: The model's name in the registry.
        channels: The sizes that the data dictates.
        options: The model's other arguments.
        fields: The output channels that each named target takes up.
        layout: The names of the inputs in files.
    """

    name: str
    channels: dict[str, int]
    options: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, int] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)


class Surrogate(nn.Module):
    """Has the calls of `LNO`, in the data's own units. Takes NumPy arrays too, and checks values.

    The output is float64 where the positions are, and otherwise in the model's precision.
    """

    def __init__(self, description: Description) -> None:
        super().__init__()
        channels = description.channels
        sizes = registry.accepted("model", description.name, channels)
        self.model = registry.create("model", description.name, **description.options | sizes)
        resolved = getattr(self.model, "arguments", description.options)
        options = {key: value for key, value in resolved.items() if key not in channels}
        self.description = replace(description, options=options)
        self.scalers: Mapping[str, Scaler] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Scaler(channels[size]) for name, size in _SCALED.items() if channels[size]}
        )

    def fit_scalers(self, train: Samples) -> None:
        places = [train.values(name) for name in ("pos", "query") if name in train.tensors]
        for name, scaler in self.scalers.items():
            if name == "pos":
                scaler.fit_box(torch.cat(places))
            else:
                scaler.fit_moments(train.values(name))

    def forward(self, x: Any, pos: Any, query: Any = None, **keywords: Any) -> Tensor:
        return self.unchecked(self._checked(x=x, pos=pos, query=query, **keywords))

    def encode(self, x: Any, pos: Any, **keywords: Any) -> Tensor:
        return self.model.encode(**self._scaled(self._checked(x=x, pos=pos, **keywords)))

    def decode(self, latent: Tensor, query: Any, **keywords: Any) -> Tensor:
        inputs = self._checked(query=query, **keywords)
        return self._in_units(self.model.decode(latent, **self._scaled(inputs)), inputs)

    def bind(self, pos: Any, query: Any = None, **keywords: Any) -> Callable[..., Tensor]:
        mesh = self._checked(pos=pos, query=query, **keywords)
        bound = self.model.bind(**self._scaled(mesh))

        def predict(x: Any = None, **keywords: Any) -> Tensor:
            inputs = self._checked(**mesh, x=x, **keywords)
            own = {name: t for name, t in inputs.items() if name not in mesh}
            return self._in_units(bound(**self._scaled(own)), mesh)

        return predict

    def unchecked(self, inputs: Mapping[str, Tensor | None]) -> Tensor:
        """`forward` for inputs that a reader has checked already."""
        return self._in_units(self.model(**self._scaled(inputs)), inputs)

    @torch.no_grad()
    def predict(self, samples: Samples) -> Tensor:
        """The outputs for any number of samples, on the CPU."""
        self._check_shapes(samples.inputs)
        device = self.scalers["y"].shift.device
        batches = samples.batches(max(_POINTS_PER_BATCH // samples.n_points, 1))
        outputs = [
            self.unchecked(b.to(device).inputs).cpu().expand(len(b), -1, -1) for b in batches
        ]
        return torch.cat(outputs)

    def _checked(self, **inputs: Any) -> dict[str, Tensor | None]:
        device = self.scalers["y"].shift.device
        tensors = {
            name: None if value is None else torch.as_tensor(value, device=device)
            for name, value in inputs.items()
        }
        self._check_shapes(tensors)
        batched = {
            name: t[None] if t.ndim == {"pos": 2, "query": 2, "weights": 1}.get(name) else t
            for name, t in tensors.items()
            if t is not None
        }
        check_values(Samples(batched))
        return {name: t for name, t in tensors.items() if t is not None or name == "x"}

    def _check_shapes(self, inputs: Mapping[str, Tensor | None]) -> None:
        # Before scaling, which would broadcast one channel to as many as the model wants.
        shaped = {name: inputs[name] for name in ("pos", *inputs) if name in inputs}
        if shaped.get("query") is None:
            shaped["query"] = shaped.get("pos")
        check_shapes(self.description.channels, **shaped)

    def _scaled(self, inputs: Mapping[str, Tensor | None]) -> dict[str, Tensor | None]:
        dtype = next(self.model.parameters()).dtype
        scaled = dict(inputs)
        for name, tensor in inputs.items():
            scaler = "pos" if name == "query" else name
            if tensor is not None and scaler in self.scalers:
                scaled[name] = self.scalers[scaler](tensor).to(dtype)
        return scaled

    def _in_units(self, u: Tensor, inputs: Mapping[str, Tensor | None]) -> Tensor:
        given = {name: t for name, t in inputs.items() if t is not None}
        dtype = torch.promote_types(u.dtype, given.get("query", given.get("pos", u)).dtype)
        y = self.scalers["y"].inverse(u).to(dtype)
        real = Samples(given | {"y": y}).real("y")
        return y if real is None else y.where(real[..., None], 0)
