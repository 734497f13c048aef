"""A mesh that all training samples share is kept with the run, so new inputs can leave it out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.dataset import Dataset
from ..data.samples import MASK_OF, QUERIED, Samples
from ..nn.shapes import SHAREABLE
from ..support.atomic import replacing
from .arrays import Arrays, reading
from .formats import open_arrays, write_arrays
from .layout import Layout
from .outputs import mesh_of
from .parameter_table import row_names

ARRAYS = "mesh.npz"
CELLS = "mesh.vtu"
_MASKS = tuple(MASK_OF.values())
_FLAGS = (*_MASKS, "on_wall")


def shared_mesh(train: Dataset) -> dict[str, Tensor]:
    """Empty if the samples' meshes differ, or have masked points."""
    mesh = _common_to(train)
    return {} if mesh.keys() & _MASKS else mesh


def save_shared_mesh(train: Dataset, folder: Path, layout: Layout) -> None:
    """With its masks, such as the land in a map, and its cells if it came from a mesh file."""
    if not (mesh := _common_to(train)):
        return
    first = train.item(0)
    on_output = QUERIED if "query" in mesh else mesh.keys()
    shaped = {
        n: t[0].unflatten(0, first.shape) if n in on_output else t[0] for n, t in mesh.items()
    }
    write_arrays(folder / ARRAYS, {name: tensor.numpy() for name, tensor in shaped.items()})
    if first.mesh_file:
        from .formats.meshes.writing import write_mesh

        with replacing(folder / CELLS) as partial:
            write_mesh(partial, mesh_of(first.mesh_file, layout), {})


def read_shared_mesh(run: Path) -> Samples:
    """The points that the training data's targets lay at, as queries."""
    if not (run / ARRAYS).exists():
        raise ValueError("expected query= or grid=, since the training samples shared no mesh")
    stored = {name: torch.from_numpy(array) for name, array in _stored(run).items()}
    points = stored.get("query", stored["pos"])
    masks = {name: stored[name].flatten()[None] for name in _MASKS if name in stored}
    real = Samples(stored | masks).output_mask
    queries = Samples({}, shape=(*points.shape[:-1],), mesh_file=_cells(run))
    return queries.updated(query=points.flatten(0, -2)[None], query_mask=real)


def on_shared_mesh(
    arrays: Arrays, layout: Layout, run: Path, has_table: bool
) -> tuple[Arrays, Layout]:
    """New inputs that bring no points of their own, with the run's mesh, if it has one."""
    # A table's rows are samples, not points, if its parameters are all that the model needs.
    is_table = arrays.spatial and not arrays.mesh
    rows_are_samples = is_table and layout.params and not layout.fields and not has_table
    positions = ["pos", *layout.coordinates]
    has_points = any(map(arrays.find, positions)) or (layout.grid_dim and layout.fields)
    if not (run / ARRAYS).exists() or (has_points and not rows_are_samples):
        return arrays, layout

    mesh = _stored(run)
    located = Arrays(
        {**arrays, **mesh},
        arrays.origin,
        name=arrays.name,
        single=False if rows_are_samples else arrays.single,
        has_gaps=arrays.has_gaps,
    )
    located.row, located.mesh_file = arrays.row, _cells(run)
    if rows_are_samples and (names := row_names(Path(arrays.origin))):
        located["name"] = np.array(names)
    roles: dict[str, Any] = {name: [name] if name in mesh else [] for name in SHAREABLE}
    roles |= {name: [name] for name in _MASKS if name in mesh}
    return located, replace(layout, axes=[], **roles)


def with_known_gaps(inputs: Dataset, run: Path) -> Dataset:
    """Where the training mesh never had data, an answer on that same mesh is masked too."""
    known = read_shared_mesh(run) if (run / ARRAYS).exists() else None
    if known is None or known.output_mask is None:
        return inputs

    def masked(item: Samples) -> Samples:
        is_same = torch.equal(item.output_pos.float(), known.output_pos.float())
        if not is_same or item.output_mask is not None:
            return item
        return item.updated(query_mask=known.output_mask)

    return inputs.map(masked)


def _common_to(train: Dataset) -> dict[str, Tensor]:
    names = {*SHAREABLE, *_FLAGS}
    mesh = {name: t for name, t in train.item(0).tensors.items() if name in names}

    def is_same(name: str, own: Tensor) -> bool:
        return own is mesh[name] or (name in _FLAGS and torch.equal(own, mesh[name]))

    for item in train:
        own = {name: t for name, t in item.tensors.items() if name in names}
        if own.keys() != mesh.keys() or not all(is_same(name, t) for name, t in own.items()):
            return {}
    return mesh


def _stored(run: Path) -> dict[str, Any]:
    with open_arrays(run / ARRAYS) as stored, reading(stored.origin):
        return {name: array[...] for name, array in stored.items()}


def _cells(run: Path) -> str:
    return str(run / CELLS) if (run / CELLS).exists() else ""
