"""Where a trained model is asked: at the points in a file, or on a regular grid."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.dataset import store
from ..io import Arrays, Layout
from ..io.assembly import assemble
from ..io.sources import read_all, read_source
from ..surrogate import Surrogate

MAX_ANSWERS = 2**28  # queries × frames × samples; all are in memory when they are written


def check_answers(answers: int) -> None:
    if answers > MAX_ANSWERS:
        raise ValueError(
            f"expected at most {MAX_ANSWERS:,} answers (queries × samples), got {answers:,}"
        )


def on_grid(sides: Any, low: Tensor, high: Tensor, repeats: int, in_time: bool = False) -> Samples:
    """From `low` to `high` inclusive, with a side for each axis along which the two differ.

    Each point will be answered `repeats` times. With `in_time`, the first axis is time.
    """
    varying = (high > low).tolist()
    is_list = isinstance(sides, list) and all(type(n) is int and n > 0 for n in sides)
    if not is_list or len(sides) != sum(varying):
        raise ValueError(f"grid: expected a list of {sum(varying)} positive sizes, got {sides!r}")
    check_answers(repeats * math.prod(sides))
    counts = iter(sides)
    axes = [
        torch.linspace(a, b, next(counts) if varies else 1, dtype=torch.float64)
        for a, b, varies in zip(low, high, varying, strict=True)
    ]
    times = tuple(axes.pop(0).tolist()) if in_time else ()
    query = torch.stack(torch.meshgrid(axes, indexing="ij"), dim=-1).view(1, -1, len(axes))
    sides_in_space = sides[1:] if in_time and varying[0] else sides
    return Samples({"query": query}, shape=tuple(sides_in_space), times=times)


def read_queries(path: Path, layout: Layout, n_samples: int) -> Dataset:
    """One set of queries for all samples, or one for each."""

    def read(arrays: Arrays) -> Iterator[Samples]:
        return assemble(arrays, _query_layout(arrays, layout), n_inputs=n_samples)

    queries = store(read_all(read_source(path), read))
    if len(queries) not in (1, n_samples):
        raise ValueError(
            f"{path}: expected queries for 1 or {n_samples} samples, got {len(queries)}"
        )
    return queries


def _query_layout(arrays: Arrays, layout: Layout) -> Layout:
    """The queries are the file's `query`, else its positions, else its only array."""
    own = replace(layout, inputs=[], forcing=None, targets=[], params=[]).adapt(arrays)
    located, _ = own.locate(arrays)

    def present(role: str) -> list[str]:
        names = own.names(role)
        return names if all(located.find(name) or name.startswith("pos:") for name in names) else []

    query, axes = present("query") or present("pos"), present("axes")
    if not query and not axes:
        query = list(arrays) if len(arrays) == 1 else ["query"]
    return replace(own, query=query, pos=[], times=[], axes=[] if query else axes)


def in_the_runs_space(item: Samples, surrogate: Surrogate, first: int) -> Samples:
    """Mesh files always have three coordinates, and other files often only those that vary.

    `first` is the model's first axis in space: 1 if time comes before.
    """
    constants = surrogate.scalers["pos"].low[first:].cpu()
    varying = [axis - first for axis in surrogate.description.axes if axis >= first]

    def fitted(pos: Tensor) -> Tensor:
        extra = pos[..., len(constants) :]
        if pos.shape[-1] == 3 and extra.numel() and (extra == extra[:, :1]).all():
            return pos[..., : len(constants)]
        if pos.shape[-1] == len(varying) < len(constants):
            whole = constants.repeat(*pos.shape[:2], 1)
            return whole.index_copy(-1, torch.tensor(varying), pos.double())
        return pos

    return item.updated(**{n: fitted(t) for n, t in item.tensors.items() if n in ("pos", "query")})
