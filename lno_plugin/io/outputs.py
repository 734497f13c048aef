"""Writes samples' fields `y`, with the positions they belong to."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..data.samples import Samples
from ..support.atomic import check_free, replacing
from .formats import WRITERS, by_suffix, meshes, tables, write_arrays
from .sources import as_groups, is_mesh

Named = dict[str, Any]


def write_outputs(
    path: Path, samples: Iterable[Samples], cells: bool, overwrite: bool
) -> list[Path]:
    """Returns the files written. A mesh file holds one sample at one time, so there may be many."""
    writers: dict[str, Callable[[Path, list[Samples]], None] | None] = {
        **dict.fromkeys(WRITERS, _write_stacked),
        ".csv": _write_rows,
        **dict.fromkeys(meshes.WRITABLE, None),
    }
    write = by_suffix(writers, path)
    items = list(samples)
    files = {path: (0, 0)} if write else _mesh_files(path, items)
    for file in files:
        check_free(file, overwrite)
    if write:
        write(path, items)
        return [path]

    mesh, origin = None, None
    for file, (index, frame) in files.items():
        item = items[index]
        if not is_mesh(item.origin):
            mesh, origin = meshes.build_mesh(_pos(item)), None
        elif item.origin != origin:
            mesh, origin = meshes.read_frames(Path(item.origin))[0][0], item.origin
        fields = {n: _flat(a[frame] if item.times else a, item) for n, a in _fields(item).items()}
        with replacing(file) as partial:
            meshes.write_mesh(partial, mesh, fields, cells and origin is not None)
    return list(files)


def _mesh_files(path: Path, items: list[Samples]) -> dict[Path, tuple[int, int]]:
    """`out_NAME_0003.vtu`, with the parts that are needed; ParaView groups them as a series."""
    files = {}
    for index, (item, label) in enumerate(zip(items, _labels(items), strict=True)):
        stem = f"{path.stem}_{label}" if len(items) > 1 else path.stem
        for frame in range(max(len(item.times), 1)):
            files[path.with_stem(f"{stem}_{frame:04}" if item.times else stem)] = index, frame
    return files


def _labels(items: list[Samples]) -> list[str]:
    names = [item.name for item in items]
    return names if all(names) and len(set(names)) == len(names) else [*map(str, range(len(items)))]


def _pos(item: Samples) -> Any:
    return item.output_pos[0].unflatten(0, item.shape).numpy()


def _fields(item: Samples) -> Named:
    """Each as ([frames,] *points, channels)."""
    y = item.y[0].unflatten(0, item.shape)
    parts = (y.movedim(-2, 0) if item.times else y).split([*item.fields.values()], dim=-1)
    return {name: part.numpy() for name, part in zip(item.fields, parts, strict=True)}


def _flat(array: Any, item: Samples) -> Any:
    flat = array.reshape(item.y.shape[1], -1)
    return flat[:, 0] if flat.shape[1] == 1 else flat


def _write_stacked(path: Path, items: list[Samples]) -> None:
    """Samples first; a numbered group for each if their sizes or times differ."""
    samples = [{"pos": _pos(item)} | _fields(item) for item in items]
    times = [{"time": np.array(item.times)} if item.times else {} for item in items]
    if len({(item.shape, item.times) for item in items}) > 1:
        write_arrays(path, as_groups(s | t for s, t in zip(samples, times, strict=True)))
        return
    shared = all(np.array_equal(sample["pos"], samples[0]["pos"]) for sample in samples)
    names = samples[0].keys() - ({"pos"} if shared else set())
    stacked = {name: np.stack([sample[name] for sample in samples]) for name in sorted(names)}
    write_arrays(path, {"pos": samples[0]["pos"]} | stacked | times[0])


def _write_rows(path: Path, items: list[Samples]) -> None:
    """A row for each point of each frame of each sample, with ParaView's column names."""
    blocks = []
    for item, label in zip(items, _labels(items), strict=True):
        real = item.real("y")
        kept = slice(None) if real is None else real[0].numpy()
        pos, fields = item.output_pos[0].numpy()[kept], _fields(item)
        for frame, time in enumerate(item.times or [0]):
            block = {"sample": np.full(len(pos), label)} if len(items) > 1 else {}
            block |= {"time": np.full(len(pos), time)} if item.times else {}
            own = {n: _flat(a[frame] if item.times else a, item)[kept] for n, a in fields.items()}
            blocks.append(block | {f"Points:{i}": axis for i, axis in enumerate(pos.T)} | own)
    with replacing(path) as partial:
        tables.write_table(partial, {n: np.concatenate([b[n] for b in blocks]) for n in blocks[0]})
