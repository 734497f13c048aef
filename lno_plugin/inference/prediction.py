"""From files of new inputs to answers, at their own points or at others."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..data import Dataset, Samples
from ..data.dataset import store
from ..data.samples import MEASURES, collate
from ..evaluation.errors import channels_of
from ..io import Arrays, Layout
from ..io.assembly import assemble
from ..io.shared_mesh import on_shared_mesh, with_known_gaps
from ..io.sources import read_all, read_source
from ..surrogate import Surrogate
from .assessment import Assessment
from .committee import Committee, estimate
from .intervals import with_ends
from .queries import check_answers, in_the_runs_space, on_grid, read_queries


class Request(NamedTuple):
    """New inputs as they are `asked` to be answered, and `given`, as an `Assessor` takes them."""

    asked: Dataset
    given: Dataset


def read_request(
    surrogate: Surrogate,
    run: Path,
    source: Path,
    table: Path | None = None,
    query: Path | None = None,
    grid: list[int] | None = None,
    layout: Layout | None = None,
) -> Request:
    """`layout` takes the place of the run's."""
    task, layout = surrogate.task, layout or surrogate.description.layout
    asked = own = _read_inputs(
        surrogate, layout, run, source, table, query is None and grid is None
    )
    first, box = task.time_axes, surrogate.scalers["pos"]
    if query is not None:
        asked = _with_queries(own, read_queries(query, layout, len(own)))
    elif grid is not None:
        low, high = box.low[first:].cpu(), box.high[first:].cpu()
        asked = _with_queries(own, Dataset.of([on_grid(grid, low, high, task.n_frames * len(own))]))

    def ready(inputs: Dataset) -> Dataset:
        inputs = with_known_gaps(inputs, run)
        return inputs.map(lambda item: in_the_runs_space(item, surrogate, first))

    # Quantities belong to an input's own points, unless its fields never lay at those.
    given = ready(asked if layout.query or layout.query_features else own)
    if not task.sees_walls:
        given = given.map(task.new_case)
    return Request(ready(asked), given)


def answer(surrogate: Surrogate, inputs: Dataset) -> Iterator[Samples]:
    """Each sample with the model's answer as its `y`, and that answer's `times`, if any.

    A run with folds adds the ends of each field's interval.
    """
    task = surrogate.task
    check_answers(task.n_frames * sum(item.output_pos.shape[1] for item in inputs))
    for items in inputs.map(task.new_case).groups():
        batch, fields = collate(items), surrogate.description.fields
        surrogate.check(task.first_call(batch))
        found = estimate(surrogate, batch)
        answers = found.centre
        if isinstance(surrogate, Committee):
            answers, fields = with_ends(answers, surrogate.half_widths(found), fields)
        # Samples that are nothing but one and the same mesh make a batch of one.
        for y, item in zip(answers.expand(len(items), *answers.shape[1:]), items, strict=True):
            answered = item.updated(y=y[None, : item.output_pos.shape[1]])
            yield replace(answered, fields=fields, times=item.times[1:])


def with_numbers(
    answers: Iterator[Samples], surrogate: Surrogate, assessment: Assessment
) -> Iterator[Samples]:
    """A target that is a number gets its one value, whatever the queries, at all of them."""
    ends = {"": assessment.quantities, "_low": assessment.low, "_high": assessment.high}
    numbers = surrogate.description.layout.names("numbers")
    values = {f"{name}{end}": own[name] for name in numbers for end, own in ends.items()}
    for index, item in enumerate(answers):
        for name in values.keys() & item.fields.keys():
            item.y[..., channels_of(item.fields)[name]] = values[name][index]
        yield item


def _read_inputs(
    surrogate: Surrogate,
    layout: Layout,
    run: Path,
    source: Path,
    table: Path | None,
    own_queries: bool,
) -> Dataset:
    if not surrogate.task.observes_targets:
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
    needs_frames = getattr(surrogate.task, "window", 0) > 1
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
        item = item.updated(query_mask=None, on_wall=None, **dict.fromkeys(MEASURES)).updated(
            **asked.tensors
        )
        return replace(item, shape=asked.shape, mesh_file=asked.mesh_file)

    return Dataset(len(inputs), joined)
