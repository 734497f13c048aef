"""From files of new inputs to answers, at their own points or at others."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from .data import Arrays, Dataset, Layout, Samples
from .data.arrays import reading
from .data.assembly import assemble
from .data.dataset import hold
from .data.samples import collate
from .data.shared_mesh import on_shared_mesh
from .data.sources import read_source
from .surrogate import Surrogate
from .tasks import InTime, SpaceTime


def answer(
    surrogate: Surrogate, run: Path, source: Path, table: Path | None, query: Path | None
) -> Iterator[Samples]:
    """Each sample with the model's answer as its `y`, and that answer's `times`, if any."""
    task = surrogate.task
    layout = surrogate.description.layout
    if not (isinstance(task, InTime) and task.window):
        layout = replace(layout, targets=[])
    inputs = hold(_inputs(source, table, layout, run, own_queries=query is None))
    if query is not None:
        inputs = _with_queries(inputs, query, replace(layout, targets=[]))

    cases = inputs.map(lambda item: task.new_case(_in_the_runs_space(item, surrogate)))
    for items in cases.groups():
        batch = collate(items)
        surrogate.check(task.posed(batch))
        # Samples that are nothing but one and the same mesh make a batch of one.
        answers = task.predict(surrogate.predict, batch)
        for y, item in zip(answers.expand(len(items), *answers.shape[1:]), items, strict=True):
            answered = item.updated(y=y[None, : item.output_pos.shape[1]])
            yield replace(answered, fields=surrogate.description.fields, times=item.times[1:])


def _inputs(
    source: Path, table: Path | None, layout: Layout, run: Path, own_queries: bool
) -> Iterator[Samples]:
    for given in read_source(source, table):
        with reading(given.origin):
            arrays, own = on_shared_mesh(given, layout, run, has_table=table is not None)
            own = own.adapt(arrays)
            if not own_queries:
                own = replace(own, query=[], query_features=[], query_mask=[])
            yield from assemble(arrays, own)


def _with_queries(inputs: Dataset, path: Path, layout: Layout) -> Dataset:
    """One set of queries for all samples, or one for each."""

    def read(arrays: Arrays) -> Iterator[Samples]:
        with reading(arrays.origin):
            yield from assemble(arrays, _query_layout(arrays, layout), n_inputs=len(inputs))

    queries = hold(chunk for arrays in read_source(path) for chunk in read(arrays))
    if len(queries) not in (1, len(inputs)):
        raise ValueError(
            f"{path}: expected queries for 1 or {len(inputs)} samples, got {len(queries)}"
        )

    def joined(index: int) -> Samples:
        item, asked = inputs.item(index), queries.item(index % len(queries))
        return replace(item.updated(**asked.tensors), shape=asked.shape, origin=asked.origin)

    return Dataset(len(inputs), joined)


def _query_layout(arrays: Arrays, layout: Layout) -> Layout:
    """The queries are the file's `query`, else its positions, else its only array."""
    own = replace(layout, inputs=[], params=[], weights=[], times=[]).adapt(arrays)

    def present(role: str) -> list[str]:
        return own.names(role) if all(map(arrays.find, own.names(role))) else []

    query, axes = present("query") or present("pos"), present("axes")
    if not query and not axes:
        query = list(arrays) if len(arrays) == 1 else ["query"]
    return replace(own, query=query, pos=[], mask=[], axes=[] if query else axes)


def _in_the_runs_space(item: Samples, surrogate: Surrogate) -> Samples:
    """Mesh files always have three coordinates, and other files often only those that vary."""
    first = int(isinstance(surrogate.task, SpaceTime))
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
