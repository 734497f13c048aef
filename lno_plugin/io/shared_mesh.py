"""A mesh that all training samples share is kept with the run, so new inputs can leave it out."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..data.dataset import Dataset
from ..data.samples import Samples
from ..nn.shapes import SHAREABLE
from ..support.atomic import replacing
from .arrays import Arrays, reading
from .formats import meshes, open_arrays, write_arrays
from .layout import Layout
from .sources import is_mesh

ARRAYS = "mesh.npz"
CELLS = "mesh.vtu"


def shared_mesh(train: Dataset) -> dict[str, Tensor]:
    """Empty if the samples' meshes differ."""
    mesh = {name: t for name, t in train.item(0).tensors.items() if name in SHAREABLE}
    for item in train:
        own = item.tensors
        if own.keys() & {"mask", "query_mask"} or any(own[n] is not t for n, t in mesh.items()):
            return {}
    return mesh


def save_shared_mesh(train: Dataset, folder: Path) -> None:
    if not (mesh := shared_mesh(train)):
        return
    first = train.item(0)
    on_output = ["query"] if "query" in mesh else mesh.keys()
    shaped = {
        n: t[0].unflatten(0, first.shape) if n in on_output else t[0] for n, t in mesh.items()
    }
    write_arrays(folder / ARRAYS, {name: tensor.numpy() for name, tensor in shaped.items()})
    if is_mesh(first.origin):
        with replacing(folder / CELLS) as partial:
            meshes.write_mesh(partial, meshes.read_frames(Path(first.origin))[0][0], {})


def read_shared_mesh(run: Path) -> Samples:
    """The points that the training data's targets lay at, as queries."""
    if not (run / ARRAYS).exists():
        raise ValueError("expected query= or grid=, since the training samples shared no mesh")
    with open_arrays(run / ARRAYS) as stored, reading(stored.origin):
        query = torch.from_numpy(stored["query" if "query" in stored else "pos"][...])
    origin = str(run / CELLS) if (run / CELLS).exists() else ""
    return Samples({"query": query.flatten(0, -2)[None]}, shape=(*query.shape[:-1],), origin=origin)


def on_shared_mesh(
    arrays: Arrays, layout: Layout, run: Path, has_table: bool
) -> tuple[Arrays, Layout]:
    """New inputs that bring no points of their own, with the run's mesh, if it has one."""
    fields = layout.names("inputs") + layout.names("targets") + layout.names("query_features")
    # A table's rows are samples, not points, if its parameters are all that the model needs.
    is_table = arrays.spatial and not arrays.at_cells
    rows_are_samples = is_table and layout.params and not fields and not has_table
    positions = ["pos", *layout.names("pos"), *layout.names("axes")]
    has_points = any(map(arrays.find, positions)) or (layout.grid_dim and fields)
    if not (run / ARRAYS).exists() or (has_points and not rows_are_samples):
        return arrays, layout
    with open_arrays(run / ARRAYS) as stored:
        mesh = {name: array[...] for name, array in stored.items()}
    origin = run / CELLS if (run / CELLS).exists() else arrays.origin
    single = arrays.single and not rows_are_samples
    located = Arrays({**arrays, **mesh}, str(origin), name=arrays.name, single=single)
    roles = {name: [name] if name in mesh else [] for name in SHAREABLE}
    return located, replace(layout, axes=[], **roles)  # type: ignore[arg-type]
