"""Turns named arrays into checked samples, a chunk at a time."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..data.checks import check_values
from ..data.places import in_places
from ..data.samples import MASK_OF, Samples
from ..nn.shapes import SHAREABLE
from .arrays import Arrays, spelling
from .gaps import mask_gaps
from .layout import Layout
from .plan import Plan, make_plan
from .walls import is_wall_alone, read_wall

CHUNK_ELEMENTS = 2**24
_ADVICE = "; if NaN marks places without data, train with data.gaps=any"
_INPUT_FIELDS = ("x", "forcing", "query_features")
# For each tensor: the array that each of its channels came from.
Labels = dict[str, list[str]]


def assemble(arrays: Arrays, layout: Layout, n_inputs: int | None = None) -> Iterator[Samples]:
    """The samples that a resolved layout describes, or queries for `n_inputs` other samples."""
    plan = make_plan(arrays, layout, n_inputs)
    names, groups = _sample_names(arrays, plan), sample_groups(arrays, plan)
    has_walls = bool(layout.walls) and not n_inputs
    step = max(CHUNK_ELEMENTS // plan.sample_size, 1)
    for start in range(0, plan.count, step):
        rows = slice(start, min(start + step, plan.count))
        samples, labels = read_rows(plan, rows)
        name = arrays.name if plan.single else ""
        samples = replace(samples, origin=arrays.origin, name=name, mesh_file=arrays.mesh_file)
        if not _is_plainly_valid(samples):
            if layout.gaps or arrays.has_gaps:
                samples = mask_gaps(samples)
            check_values(samples, labels, first=start, advice=_ADVICE)
        samples = _placed(samples, layout, elsewhere=torch.nan)
        if has_walls and not layout.targets and is_wall_alone(arrays):
            samples = replace(samples, is_wall=True)
        if layout.places and samples.is_wall:
            samples = samples.updated(on_wall=torch.ones_like(samples.tensors["on_wall"]))

        if not (names or groups) and not plan.has_own_times and not has_walls:
            yield samples
            continue
        for index, row in enumerate(range(rows.start, rows.stop)):
            sample = samples[index : index + 1]
            pos = sample.tensors["pos"][0].numpy() if has_walls else None
            wall = read_wall(arrays, layout, row, pos) if has_walls else None
            own_name = names[row] if names else name
            sample = replace(sample, name=own_name, group=groups[row] if groups else "")
            yield replace(sample, times=plan.times_of(row), wall=wall)


def read_rows(plan: Plan, rows: slice) -> tuple[Samples, Labels]:
    """These samples as they are stored: unchecked, and with any NaN unmasked.

    A field of the wall alone, or of the volume, is 0 elsewhere.
    """
    tensors = {}
    labels: Labels = {}
    for name, parts in plan.parts.items():
        pieces = [part.read(rows) for part in parts]
        # Any other tensor has an entry for each sample, though the file may store it once.
        count = max(map(len, pieces)) if name in SHAREABLE else rows.stop - rows.start
        pieces = [p if len(p) == count else p.repeat(count, axis=0) for p in pieces]
        if name in MASK_OF.values():
            joined = np.logical_and.reduce(pieces)
        else:
            joined = np.concatenate(pieces, axis=-1) if len(pieces) > 1 else pieces[0]
        if joined.dtype.kind == "c":
            raise ValueError(f"{parts[0].name}: expected real numbers for {name}, got complex")
        tensors[name] = torch.from_numpy(np.ascontiguousarray(joined))

        labels[name] = []
        for part, piece in zip(parts, pieces, strict=True):
            has_channels = piece.ndim > 2 or name == "params"
            labels[name] += [part.name] * (piece.shape[-1] if has_channels else 1)
    if "numbers" in tensors:  # each is learnt as a field that is the same at all points
        numbers = tensors.pop("numbers")[:, None].expand(-1, math.prod(plan.shape), -1)
        tensors["y"] = torch.cat([tensors.get("y", numbers[..., :0]), numbers], dim=-1)
        labels["y"] = labels.get("y", []) + labels["numbers"]
    samples = Samples(
        tensors,
        fields=dict(Counter(labels.get("y", ()))),
        parameters=dict(Counter(labels.get("params", ()))),
        input_fields={n: dict(Counter(labels[n])) for n in _INPUT_FIELDS if n in labels},
        shape=plan.shape,
        times=plan.times_of(rows.start),
        counted=plan.times is None,
        note=plan.note,
    )
    return _placed(samples, plan.layout, elsewhere=0), labels


def _placed(samples: Samples, layout: Layout, elsewhere: float) -> Samples:
    """If some fields exist in one place only: with `on_wall`, and this value in the other."""
    if not layout.places:
        return samples
    on_wall = samples.tensors.get("on_wall", torch.tensor(False))
    on_wall = on_wall.expand(len(samples), samples.output_pos.shape[1]).contiguous()
    if "y" in samples.tensors:
        y = in_places(samples.y, on_wall, samples.fields, layout.places, elsewhere)
        samples = samples.updated(y=y)
    return samples.updated(on_wall=on_wall)


def _is_plainly_valid(samples: Samples) -> bool:
    """A quick test that most files pass, since the full checks take as long as reading them."""
    values = {name: tensor.numpy() for name, tensor in samples.tensors.items()}
    if "mask" in values or "query_mask" in values:
        return False
    if "weights" in values and not values["weights"].min() > 0:
        return False
    return all(np.isfinite(array).all() for array in values.values())


def sample_groups(arrays: Arrays, plan: Plan) -> list[str] | None:
    """Each sample's, from the column or array `data.groups`; None if the source lacks that."""
    name = str(plan.layout.groups or "")
    sources = arrays.row, arrays
    found = [own[spelled] for own in sources if name and (spelled := spelling(name, own))]
    if not found:
        return None
    if math.prod(found[0].shape) not in (1, plan.count):
        raise ValueError(
            f"data.groups: expected a label for each of {plan.count} samples in {name}, "
            f"got the shape {(*found[0].shape,)}"
        )
    labels = np.broadcast_to(np.ravel(found[0][...]), plan.count)
    if labels.dtype.kind in "iu":  # as a table gives them
        labels = labels.astype(float)
    return ["" if label == "nan" else label for label in labels.astype(str).tolist()]


def _sample_names(arrays: Arrays, plan: Plan) -> list[str] | None:
    """From an array of text `name`, as `lno predict` writes it."""
    names: Any = None if plan.single else arrays.get("name")
    if (
        names is None
        or tuple(names.shape) != (plan.count,)
        or np.dtype(names.dtype).kind not in "US"
    ):
        return None
    return [name.decode() if isinstance(name, bytes) else name for name in names[...].tolist()]
