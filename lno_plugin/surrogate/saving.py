"""The saved model: plain JSON and safetensors. Loading runs nothing from the files."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..io import Layout
from ..io.arrays import reading
from ..io.formats import open_arrays
from ..io.shared_mesh import ARRAYS
from ..support.atomic import write_json
from ..support.tensor_files import read_tensors, write_tensors
from .description import Description
from .kernel_stage import KernelStage, within
from .migration import FORMAT_VERSION, check_version, migrated
from .model import Surrogate

DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"


def save(surrogate: Surrogate, folder: Path) -> None:
    model = asdict(surrogate.description)
    write_tensors(folder / WEIGHTS, surrogate.state_dict(), note=json.dumps(model, sort_keys=True))
    content = {
        "format_version": FORMAT_VERSION,
        "written_by": {name: version(name) for name in ("lno-plugin", "torch", "safetensors")},
        "model": model,
    }
    write_json(folder / DESCRIPTION, content)


def load(folder: Path, module: nn.Module | None = None) -> Surrogate:
    """Frozen, and in eval mode. `module` takes the weights, in place of a newly built model."""
    for name in (DESCRIPTION, WEIGHTS):
        if not (folder / name).is_file():
            raise FileNotFoundError(f"expected a run folder, but {folder} holds no {name}")
    stored_version, model = _read_model(folder / DESCRIPTION)
    weights, note = read_tensors(folder / WEIGHTS)
    # A changed digit, such as the number of heads, need not change any weight's shape.
    if note != json.dumps(model, sort_keys=True):
        raise ValueError(f"{folder / DESCRIPTION} is damaged, or of another model than {WEIGHTS}")
    try:
        model = migrated(model, stored_version)
        layout = Layout(**model.pop("layout"))
        surrogate = Surrogate(Description(layout=layout, **model), module)
        if stage := within(weights, "stage."):
            surrogate.stage = KernelStage.from_state(stage)
        surrogate.load_state_dict(weights)
    except (LookupError, TypeError, RuntimeError) as error:
        raise ValueError(f"{folder} holds a model that cannot be built: {error!r}") from error
    surrogate.mesh = read_mesh(folder)
    return surrogate.eval().requires_grad_(False)


def read_mesh(folder: Path) -> dict[str, Tensor]:
    """With one axis of points, as the model's calls take it; empty if the run has none."""
    if not (path := folder / ARRAYS).exists():
        return {}
    with open_arrays(path) as arrays, reading(path):
        if "mask" in arrays or "query_mask" in arrays:  # a call brings its own points and mask
            return {}
        mesh = {name: torch.from_numpy(array[...]) for name, array in arrays.items()}
    return {
        name: t.flatten(0, -2 if name in ("pos", "query") else -1)[None] for name, t in mesh.items()
    }


def _read_model(path: Path) -> tuple[int, Any]:
    try:
        content = json.loads(path.read_bytes())
        found, model = content["format_version"], content.get("model")
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error
    check_version(path, found)
    return found, model
