"""From files of new inputs to answers, at their own points or at others."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..data import Dataset, Samples
from ..data.dataset import hold
from ..data.samples import collate
from ..io import Layout
from ..io.arrays import reading
from ..io.assembly import assemble
from ..io.shared_mesh import on_shared_mesh
from ..io.sources import read_source
from ..surrogate import Surrogate
from .queries import check_answers, in_the_runs_space, on_grid, read_queries


def answer(
    surrogate: Surrogate,
    run: Path,
    source: Path,
    table: Path | None,
    query: Path | None,
    grid: list[int] | None,
) -> Iterator[Samples]:
    """Each sample with the model's answer as its `y`, and that answer's `times`, if any."""
    task = surrogate.task
    layout = surrogate.description.layout
    if not task.observes_targets:
        layout = replace(layout, targets=[])
    inputs = hold(_inputs(source, table, layout, run, own_queries=query is None and grid is None))
    first, box = task.time_axes, surrogate.scalers["pos"]
    if query is not None:
        inputs = _with_queries(inputs, read_queries(query, layout, len(inputs)))
    elif grid is not None:
        queries = on_grid(
            grid, box.low[first:].cpu(), box.high[first:].cpu(), task.n_frames * len(inputs)
        )
        inputs = _with_queries(inputs, Dataset.of([queries]))
    check_answers(task.n_frames * sum(item.output_pos.shape[1] for item in inputs))

    cases = inputs.map(lambda item: task.new_case(in_the_runs_space(item, surrogate, first)))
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


def _with_queries(inputs: Dataset, queries: Dataset) -> Dataset:
    def joined(index: int) -> Samples:
        item, asked = inputs.item(index), queries.item(index % len(queries))
        return replace(item.updated(**asked.tensors), shape=asked.shape, origin=asked.origin)

    return Dataset(len(inputs), joined)
