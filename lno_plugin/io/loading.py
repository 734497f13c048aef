"""From a source of named arrays to a data set."""

from collections.abc import Iterable, Iterator
from itertools import chain

from ..data.dataset import Dataset, store
from ..data.samples import Samples
from .arrays import Arrays
from .assembly import assemble
from .gaps import with_the_same_gaps
from .layout import Layout
from .settling import settle, with_targets
from .sources import Files, read_each


def read_samples(
    source: Iterable[Arrays], layout: Layout, strict: bool = True
) -> tuple[Dataset, Layout]:
    """The source's samples, and the layout with every role spelled out.

    The first file settles the layout, and the others must have its channels. Unless `strict`,
    the layout was resolved for other files, and these may bring their own points and padding.
    """
    given = layout
    if isinstance(source, Files):
        source = source.as_meant_by(given)

    def prepare(first: Arrays) -> Layout:
        return settle(first, given) if strict else with_targets(given.adapt(first), first)

    results = read_each(source, prepare, _chunks)
    layout = next(results)
    chunks = _alike(results)
    if layout.gaps == "same":
        chunks = with_the_same_gaps(chunks)
    return store(chunks), layout


def _chunks(arrays: Arrays, layout: Layout) -> Iterator[Samples]:
    for chunk in assemble(arrays, layout):
        if arrays.mesh and arrays.mesh.is_initial and (chunk.y == chunk.y[:, :1]).all():
            raise ValueError("expected a solved case, got only the uniform fields of time 0")
        yield chunk


def _alike(chunks: Iterator[Samples]) -> Iterator[Samples]:
    def traits(chunk: Samples) -> dict[str, object]:
        return chunk.channels | {"separate_inputs": "query" in chunk.tensors}

    first = next(chunks)
    expected = traits(first)
    for chunk in chain([first], chunks):
        if traits(chunk) != expected:
            raise ValueError(f"{chunk.origin}: expected {expected} as before, got {traits(chunk)}")
        yield chunk
