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

    def predict(batch: Samples) -> Tensor:
        if not predicted:  # later steps of a rollout are the model's own doing
            surrogate.check(batch)
        predicted.append(True)
        return surrogate.predict(batch)

    cases = inputs.map(lambda item: task.new_case(_in_the_runs_space(item, surrogate)))
    items = iter(cases)
    for batch in cases.batches():
        predicted: list[bool] = []
        fields = surrogate.description.fields
        for y, item in zip(task.predict(predict, batch), items, strict=False):
            answered = item.updated(y=y[None, : item.output_pos.shape[1]])
            yield replace(answered, fields=fields, times=item.times[1:])


def _inputs(
    source: Path, table: Path | None, layout: Layout, run: Path, own_queries: bool
) -> Iterator[Samples]:
    for given in read_source(source, table):
        with reading(given.origin):
            arrays, own = on_shared_mesh(given, layout, run)
            own = own.adapt(arrays)
            if not own_queries:
                own = replace(own, query=[], query_features=[], query_mask=[])
            yield from assemble(arrays, own)


def _with_queries(inputs: Dataset, path: Path, layout: Layout) -> Dataset:
    """One set of queries for all samples, or one for each."""

    def read(arrays: Arrays) -> Iterator[Samples]:
        with reading(arrays.origin):
            own = replace(layout, inputs=[], params=[], weights=[], times=[]).adapt(arrays)
            named = (
                own.query
                if own.query
                else own.pos
                if all(map(arrays.find, own.names("pos")))
                else []
            )
            if not named and not any(map(arrays.find, own.names("axes"))):
                named = [next(iter(arrays))] if len(arrays) == 1 else ["query"]
            own = replace(own, query=named, pos=[], mask=[], axes=[] if named else own.axes)
            yield from assemble(arrays, own, n_inputs=len(inputs))

    queries = hold(chunk for arrays in read_source(path) for chunk in read(arrays))
    if len(queries) not in (1, len(inputs)):
        raise ValueError(
            f"{path}: expected queries for 1 or {len(inputs)} samples, got {len(queries)}"
        )

    def joined(index: int) -> Samples:
        item, asked = inputs.item(index), queries.item(index % len(queries))
        return replace(item.updated(**asked.tensors), shape=asked.shape, origin=asked.origin)

    return Dataset(len(inputs), joined)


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
