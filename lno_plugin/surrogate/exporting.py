"""A trained LNO as an ONNX or torch.export program, in the data's units, for any sizes."""

import json
import logging
import warnings
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from ..baselines import NoNetwork
from ..data import Samples
from ..io.formats import by_suffix
from ..nn import LNO
from ..shapes.interpolation import points_needed
from ..support.atomic import replacing
from ..support.extras import require
from .model import Surrogate

# Any sizes above 1 that differ from each other will do.
_TRACED: dict[str | int, Any] = {"batch": 3, "points": 53, "queries": 7}

Shape = tuple[str | int, ...]


class Signature(NamedTuple):
    """A program's precision, and the shapes of its inputs, in order, and of its output `y`."""

    dtype: str
    shapes: dict[str, Shape]


def export(surrogate: Surrogate, path: Path, dtype: str) -> Signature:
    write = by_suffix({".onnx": _write_onnx, ".pt2": _write_program}, path)
    if not isinstance(surrogate.model, LNO | NoNetwork):
        raise ValueError(
            f"run: expected a run of lno, lno_paper or process, got {surrogate.description.name}"
        )
    precision = _precision(surrogate, dtype)
    shapes = _input_shapes(surrogate)
    sizes = [[_TRACED.get(axis, axis) for axis in shape] for shape in shapes.values()]
    example = tuple(torch.ones(size, dtype=getattr(torch, precision)) for size in sizes)
    dims = {name: Dim(str(name)) for name in _TRACED}
    if surrogate.description.increments:  # the latest frame is interpolated between the points
        dims["points"] = Dim("points", min=points_needed(len(surrogate.description.axes)))
    axes = tuple(
        {index: dims[axis] for index, axis in enumerate(shape) if axis in dims}
        for shape in shapes.values()
    )
    with warnings.catch_warnings(), replacing(path) as partial:
        warnings.simplefilter("ignore")  # the exporters' own deprecations
        module = _Program(deepcopy(surrogate), list(shapes)).cpu().eval()
        program = torch.export.export(module, example, dynamic_shapes=(axes,))
        write(program, partial, shapes, json.dumps(surrogate.description.fields))
    output = "batch", "queries", surrogate.description.channels["out_channels"]
    return Signature(precision, shapes | {"y": output})


def _precision(surrogate: Surrogate, dtype: str) -> str:
    if dtype not in ("auto", "float32", "float64"):
        raise ValueError(f"dtype: expected auto, float32 or float64, got {dtype!r}")
    offset = [name for name, scaler in surrogate.scalers.items() if scaler.needs_double]
    if offset and dtype == "float32":
        raise ValueError(
            f"dtype: expected float64, as float32 cannot hold the offset of {offset[0]}"
        )
    return "float64" if offset or dtype == "float64" else "float32"


def _input_shapes(surrogate: Surrogate) -> dict[str, Shape]:
    channels = surrogate.description.channels
    shapes: dict[str, Shape] = {
        "x": ("batch", "points", channels["in_channels"]),
        "pos": ("batch", "points", channels["pos_dim"]),
        "query": ("batch", "queries", channels["pos_dim"]),
        "params": ("batch", channels["param_channels"]),
        "query_features": ("batch", "queries", channels["query_channels"]),
    }
    shapes |= {"weights": ("batch", "points")} if surrogate.needs_weights else {}
    shapes |= {"on_wall": ("batch", "queries")} if surrogate.description.layout.places else {}
    return {name: shape for name, shape in shapes.items() if shape[-1]}


class _Program(nn.Module):
    def __init__(self, surrogate: Surrogate, names: list[str]) -> None:
        super().__init__()
        self.surrogate, self.names = surrogate, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.surrogate.unchecked(Samples(dict(zip(self.names, inputs, strict=True))))


def _write_program(
    program: ExportedProgram, path: Path, shapes: dict[str, Shape], fields: str
) -> None:
    program.example_inputs = None  # they would be stored as a pickle
    _unpin(program)
    torch.export.save(program, path, extra_files={"fields.json": fields})


def _unpin(program: ExportedProgram) -> None:
    """Tracing asserts at each cast that the tensor is on the device that it was traced on."""
    for node in program.graph.nodes:
        if str(node.target).startswith("aten._assert_tensor_metadata"):
            node.update_kwarg("device", None)


def _write_onnx(
    program: ExportedProgram, path: Path, shapes: dict[str, Shape], fields: str
) -> None:
    require("onnxscript", "onnx")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    converted = torch.onnx.export(
        program, input_names=list(shapes), output_names=["y"], verbose=False
    )
    assert converted is not None
    names = {
        str(dim): axis
        for value, shape in zip(converted.model.graph.inputs, shapes.values(), strict=True)
        for dim, axis in zip(value.shape or (), shape, strict=True)
        if isinstance(axis, str)
    }
    converted.rename_axes(names)  # type: ignore[arg-type]
    converted.model.metadata_props["fields"] = fields
    for node in converted.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    converted.save(path, external_data=False)
