"""From files of new inputs to answers, at their own points or at others."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..data import Dataset, Samples
from ..data.dataset import store
from ..data.samples import collate
from ..io import Arrays, Layout
from ..io.assembly import assemble
from ..io.shared_mesh import on_shared_mesh, with_known_gaps
from ..io.sources import read_all, read_source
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
    task, layout = surrogate.task, surrogate.description.layout
    inputs = _read_inputs(surrogate, run, source, table, query is None and grid is None)
    first, box = task.time_axes, surrogate.scalers["pos"]
    if query is not None:
        inputs = _with_queries(inputs, read_queries(query, layout, len(inputs)))
    elif grid is not None:
        queries = on_grid(
            grid, box.low[first:].cpu(), box.high[first:].cpu(), task.n_frames * len(inputs)
        )
        inputs = _with_queries(inputs, Dataset.of([queries]))
    inputs = with_known_gaps(inputs, run)
    check_answers(task.n_frames * sum(item.output_pos.shape[1] for item in inputs))

    cases = inputs.map(lambda item: task.new_case(in_the_runs_space(item, surrogate, first)))
    for items in cases.groups():
        batch = collate(items)
        surrogate.check(task.first_call(batch))
        # Samples that are nothing but one and the same mesh make a batch of one.
        answers = task.predict(surrogate.predict, batch)
        for y, item in zip(answers.expand(len(items), *answers.shape[1:]), items, strict=True):
            answered = item.updated(y=y[None, : item.output_pos.shape[1]])
            yield replace(answered, fields=surrogate.description.fields, times=item.times[1:])


def _read_inputs(
    surrogate: Surrogate, run: Path, source: Path, table: Path | None, own_queries: bool
) -> Dataset:
    task, layout = surrogate.task, surrogate.description.layout
    if not task.observes_targets:
        layout = replace(layout, targets=[])

    def read(given: Arrays) -> Iterator[Samples]:
        arrays, own = on_shared_mesh(given, layout, run, has_table=table is not None)
        own = own.adapt(arrays)
        if not own_queries:
            own = replace(own, query=[], query_features=[], query_mask=[])
        if own.params and not arrays.single:
            arrays.single = _seems_single(arrays, own, surrogate.description.channels)
        return assemble(arrays, own)

    # Where one frame is enough, each numbered file is a case of its own.
    needs_frames = getattr(task, "window", 0) > 1
    files = read_source(source, table).as_meant_by(layout, may_be_steps=needs_frames)
    return store(read_all(files, read))


def _seems_single(arrays: Arrays, layout: Layout, channels: dict[str, int]) -> bool | None:
    """Only their number tells one sample's parameters from one parameter of many samples."""
    names = [arrays.find(name) for name in layout.names("params")]
    shapes = [arrays[name].shape if name else () for name in names]  # else they are in the table
    count = sum(map(math.prod, shapes))
    if count != channels["param_channels"]:
        return False
    is_one_list = count > 1 and all(len(shape) < 2 for shape in shapes)
    return None if is_one_list else arrays.single


def _with_queries(inputs: Dataset, queries: Dataset) -> Dataset:
    def joined(index: int) -> Samples:
        item, asked = inputs.item(index), queries.item(index % len(queries))
        item = item.updated(query_mask=None, on_wall=None).updated(**asked.tensors)
        return replace(item, shape=asked.shape, mesh_file=asked.mesh_file)

    return Dataset(len(inputs), joined)
