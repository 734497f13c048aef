"""Writes samples' fields `y`, with their positions, names and parameters."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ..data.samples import Samples, spread_mask
from ..support.atomic import check_free, replacing, replacing_all
from ..support.extras import require
from .coordinates import directions
from .formats import WRITERS, by_suffix, open_arrays, tables, write_arrays
from .groups import as_groups
from .layout import Layout
from .placement import answered_blocks

Named = dict[str, Any]

MESH_SUFFIXES = (".vtu", ".vtp", ".vtk")


def check_output(path: Path, overwrite: bool, option: str = "output") -> None:
    """Refuses an output that `write_outputs` could not write, before anything is computed."""
    by_suffix(_writers(), path)
    if path.suffix.lower() in MESH_SUFFIXES:
        require("pyvista", "mesh")
    check_writable(path, overwrite, option)


def check_mesh_output(path: Path, overwrite: bool, option: str) -> None:
    by_suffix(dict.fromkeys(MESH_SUFFIXES), path)
    check_output(path, overwrite, option)


def check_writable(path: Path, overwrite: bool, option: str) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{option}: expected a file's name, but {path} is a folder")
    check_free(path, overwrite, option)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"{option}: cannot write into {folder}")


def write_outputs(
    path: Path, samples: Iterable[Samples], layout: Layout, overwrite: bool
) -> list[Path]:
    """Returns the files written, all or none. Masked points are NaN.

    A mesh file holds one sample at one time, so there may be many.
    """
    write = by_suffix(_writers(), path)
    items: list[Samples] = []
    for item in samples:
        items.append(item)
        if write is None and len(items) == 2:  # the names are known now, and the rest can wait
            for file in _mesh_files(path, items):
                check_free(file, overwrite)
    if write:
        check_free(path, overwrite)
        write(path, items, layout)
        return [path]
    files = _mesh_files(path, items)
    for file in files:
        check_free(file, overwrite)
    _write_meshes(path, files, layout)
    return list(files)


def write_wall(path: Path, points: Tensor, facets: Tensor, fields: Mapping[str, Tensor]) -> None:
    """Triangles or segments, with fields at their points, as a mesh file."""
    from .formats.meshes.writing import build_mesh, write_mesh

    with replacing(path) as partial:
        mesh = build_mesh(points.numpy(), facets.numpy())
        write_mesh(partial, mesh, {name: values.numpy() for name, values in fields.items()})


def mesh_of(file: str, layout: Layout) -> Any:
    """The blocks of a mesh file that a run answers on, as one PyVista grid."""
    from .formats.meshes.writing import merge

    with open_arrays(Path(file)) as arrays:
        if arrays.mesh is None:
            raise ValueError(f"{file}: expected a mesh, as when it was read")
        blocks = arrays.mesh.frame(-1 if layout.time_axis is None else 0).blocks
        return merge([blocks[index] for index in answered_blocks(arrays.mesh, layout)])


def _writers() -> dict[str, Callable[[Path, list[Samples], Layout], None] | None]:
    return {
        **dict.fromkeys(WRITERS, _write_stacked),
        ".csv": _write_rows,
        **dict.fromkeys(MESH_SUFFIXES, None),
    }


def _mesh_files(path: Path, items: list[Samples]) -> dict[Path, tuple[Samples, int]]:
    """`out_NAME_0003.vtu`, with the parts that are needed; ParaView groups them as a series."""
    names = _distinct([re.sub(r'[\x00-\x1f/\\:*?"<>|]', "-", item.name) for item in items])
    files = {}
    for item, name in zip(items, names, strict=True):
        stem = f"{path.stem}_{name}" if len(items) > 1 else path.stem
        for frame in range(max(len(item.times), 1)):
            ending = f"_{frame:04}" if item.times else ""
            files[path.with_name(stem + ending + path.suffix)] = item, frame
    return files


def _write_meshes(path: Path, files: dict[Path, tuple[Samples, int]], layout: Layout) -> None:
    from .formats.meshes.writing import build_mesh, write_mesh

    read_mesh = lru_cache(1)(lambda file: mesh_of(file, layout))
    with replacing_all(path) as staging:
        for file, (item, frame) in files.items():
            if item.mesh_file:
                mesh = read_mesh(item.mesh_file)
            else:
                mesh = build_mesh(_in_space(_pos(item), layout))
            cells = bool(item.mesh_file and layout.cells and mesh.n_cells)
            constants: Named = {name: np.ravel(value) for name, value in _parameters(item).items()}
            constants |= {"name": [item.name]} if item.name else {}
            constants |= {"TimeValue": [item.times[frame]]} if item.times else {}
            fields = _columns(item, frame)
            if layout.places:  # those of the other place
                fields = {name: own for name, own in fields.items() if not np.isnan(own).all()}
            write_mesh(staging / file.name, mesh, fields, cells, constants)


def _write_stacked(path: Path, items: list[Samples], layout: Layout) -> None:
    """Samples first; a numbered group for each if their sizes or times differ."""
    is_named = all(item.name for item in items)
    samples = []
    for item in items:
        name = {"name": np.array(item.name)} if is_named else {}
        samples.append(name | _parameters(item) | {"pos": _pos(item)} | _fields(item))
    times = [{"time": np.array(item.times)} if item.times else {} for item in items]
    if len({(item.shape, item.times) for item in items}) > 1:
        write_arrays(path, as_groups(s | t for s, t in zip(samples, times, strict=True)))
        return
    first = samples[0]
    is_shared = all(np.array_equal(sample["pos"], first["pos"]) for sample in samples)
    names = [name for name in first if name != "pos" or not is_shared]
    stacked = {name: np.stack([sample[name] for sample in samples]) for name in names}
    write_arrays(path, {"pos": first["pos"]} | stacked | times[0])


def _write_rows(path: Path, items: list[Samples], layout: Layout) -> None:
    """A row for each point of each frame of each sample, with ParaView's column names."""
    blocks = []
    for item, name in zip(items, _distinct([item.name for item in items]), strict=True):
        pos = _in_space(item.output_pos[0].numpy(), layout)
        for frame in range(max(len(item.times), 1)):
            block: Named = {"sample": np.full(len(pos), name)} if len(items) > 1 else {}
            block |= {"time": np.full(len(pos), item.times[frame])} if item.times else {}
            block |= {f"Points:{index}": column for index, column in enumerate(pos.T)}
            block |= _columns(item, frame)
            block |= {n: np.tile(value, (len(pos), 1)) for n, value in _parameters(item).items()}
            blocks.append(block)
    with replacing(path) as partial:
        tables.write_table(partial, {n: np.concatenate([b[n] for b in blocks]) for n in blocks[0]})


def _distinct(names: list[str]) -> list[str]:
    """The names, or numbers if they do not tell the samples apart."""
    if all(names) and len({name.casefold() for name in names}) == len(names):
        return names
    return [str(index) for index in range(len(names))]


def _pos(item: Samples) -> Any:
    return item.output_pos[0].unflatten(0, item.shape).numpy()


def _in_space(pos: Any, layout: Layout) -> Any:
    """From the model's order of coordinates, such as (y, x), to x, y and z."""
    order = directions(layout.coordinates)
    if order is None or len(order) != pos.shape[-1]:
        return pos
    placed = np.zeros((*pos.shape[:-1], max(order) + 1), pos.dtype)
    placed[..., order] = pos
    return placed


def _values(item: Samples) -> Tensor:
    """(points, [frames,] channels)."""
    real = item.output_mask
    return (item.y if real is None else item.y.where(spread_mask(real, item.y), np.nan))[0]


def _split(values: Tensor, sizes: Mapping[str, int]) -> Named:
    parts = values.split([*sizes.values()], dim=-1)
    return {name: part.numpy() for name, part in zip(sizes, parts, strict=True)}


def _fields(item: Samples) -> Named:
    """Each as ([frames,] *points, channels)."""
    y = _values(item).unflatten(0, item.shape)
    return _split(y.movedim(-2, 0) if item.times else y, item.fields)


def _columns(item: Samples, frame: int) -> Named:
    """One frame's fields, each as (points,) or (points, channels)."""
    one_frame = item.updated(y=item.y[:, :, frame]) if item.times else item
    return _without_lone_channels(_split(_values(one_frame), item.fields))


def _parameters(item: Samples) -> Named:
    """Under their own names, but `params/U` beside a field `U`."""
    if not item.parameters or "params" not in item.tensors:
        return {}
    named = _without_lone_channels(_split(item.tensors["params"][0], item.parameters))
    taken = {*item.fields, "name", "sample", "pos", "time"}
    return {f"params/{name}" if name in taken else name: value for name, value in named.items()}


def _without_lone_channels(arrays: Named) -> Named:
    return {name: a[..., 0] if a.shape[-1] == 1 else a for name, a in arrays.items()}
