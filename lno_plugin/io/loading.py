"""From a source of named arrays to a data set."""

from collections.abc import Iterable, Iterator

from ..data.dataset import Dataset, hold
from ..data.samples import Samples
from .arrays import Arrays, reading
from .assembly import assemble
from .layout import Layout


def read_samples(
    source: Iterable[Arrays], layout: Layout, strict: bool = True
) -> tuple[Dataset, Layout]:
    """The source's samples, and the layout with every role spelled out.

    The first file settles the layout, and the others must have its channels. Unless `strict`,
    the layout was resolved for other files, and these may bring their own points and padding.
    """

    def chunks() -> Iterator[Samples]:
        nonlocal layout
        expected = None
        for arrays in source:
            with reading(arrays.origin):
                if expected is None:
                    layout = layout.resolve(arrays) if strict else layout.adapt(arrays)
                if not layout.targets:
                    raise ValueError(
                        "expected targets in an array 'y', or named with data.targets=[...]; "
                        f"found {sorted(arrays)}"
                    )
                for chunk in assemble(arrays, layout):
                    expected = expected or chunk.channels
                    if chunk.channels != expected:
                        raise ValueError(f"expected {expected} as before, got {chunk.channels}")
                    yield chunk

    return hold(chunks()), layout
