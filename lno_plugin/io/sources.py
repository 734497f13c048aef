"""From files, folders or patterns to named arrays: many samples at once, or one at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from ..support.progress import progress
from ..support.rank_work import in_ranks
from ..support.workers import Crash
from .arrays import TIME, Arrays, reading
from .formats import open_arrays, reader_of
from .groups import groups
from .layout import Layout
from .listing import Entry, as_series, list_entries, names_of
from .parameter_table import rows_of_files
from .plan import make_plan
from .steps import open_steps
from .views import Misfit


def read_source(path: Path | Sequence[Path], table: Path | None = None) -> Files:
    """The samples at one or more paths. `table` has a row of parameters for each."""
    entries, alone = [], set()
    for own in [path] if isinstance(path, Path) else path:
        found = list_entries(own, table)
        entries += found
        is_named = found[0].path == own or found[0].members
        if len(found) == 1 and is_named and not table:
            alone.add(found[0].path)
    return Files(entries, table, frozenset(alone))


@dataclass(frozen=True)
class Files:
    """Iterating opens each in this process, until the next is asked for; see also `read_each`.

    Attributes:
        alone: The files that were named by themselves, which are expected to hold many samples.
            One of a folder is expected to hold one.
        named: Arrays that a layout asks for. A file that has them is not split into groups.
    """

    entries: Sequence[Entry]
    table: Path | None = None
    alone: frozenset[Path] = frozenset()
    named: Sequence[str] = ()

    def __iter__(self) -> Iterator[Arrays]:
        for index in range(len(self.entries)):
            yield from self.open(index)

    def first(self) -> Files:
        """Just the first file, without parameters."""
        return replace(self, entries=self.entries[:1], table=None)

    def as_meant_by(self, layout: Layout, may_be_steps: bool = True) -> Files:
        """If the layout asks for frames and each file holds only one, they are time steps."""
        files = replace(self, named=[name for name in layout.fields if "/" in name])
        if not may_be_steps or layout.time_axis not in (0, TIME):
            return files
        series = as_series(files.entries)
        if series and next(read_each(files.first(), lambda a: _is_one_frame(a, layout))):
            return replace(files, entries=series)
        return files

    def open(self, index: int) -> Iterator[Arrays]:
        """The samples of one entry."""
        entry = self.entries[index]
        with _opened(entry) as arrays:
            arrays.name, arrays.memo = self._names[index], self._memo
            if arrays.single is False and entry.path not in self.alone:
                arrays.single = None
            with reading(arrays.origin):
                if arrays.parts:
                    samples = list(arrays.parts())
                else:
                    samples = [arrays] if any(map(arrays.find, self.named)) else [*groups(arrays)]
            rows = self._rows_of(index, samples)
            for sample, row in zip(samples, rows, strict=True):
                if sample is not arrays and len(self.entries) > 1:
                    sample.name = f"{arrays.name}_{sample.name}"
                sample.row = {**sample.row, **row}
                yield sample

    def prepare(self) -> None:
        """Does once what every worker needs: imports the reader, and matches the table's rows."""
        first = self.entries[0]
        reader_of(first.members[0] if first.members else first.path)
        if len(self.entries) > 1:
            _ = self._names, self._rows

    @cached_property
    def _memo(self) -> dict[str, Any]:
        return {}

    @cached_property
    def _names(self) -> list[str]:
        return names_of(self.entries)

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        paths = [entry.path for entry in self.entries]
        return rows_of_files(self.table, paths) if self.table else [{}] * len(paths)

    def _rows_of(self, index: int, samples: list[Arrays]) -> list[dict[str, Any]]:
        if self.table and len(self.entries) == 1 and len(samples) > 1:  # it names the groups
            return rows_of_files(self.table, [self.entries[0].path / s.name for s in samples])
        return [self._rows[index]] * len(samples)


def read_each[S](
    source: Iterable[Arrays],
    prepare: Callable[[Arrays], S],
    work: Callable[[Arrays, S], Iterable[Any]] = lambda arrays, prepared: (),
) -> Iterator[Any]:
    """Yields `prepare(first arrays)`, then all that `work` makes of each arrays with that.

    Files are read in other processes, so that they share the cores and none can crash this one.
    Errors name the file.
    """
    prepared: list[S] = []

    def results(opened: Iterable[Arrays]) -> Iterator[Any]:
        for arrays in opened:
            with reading(arrays.origin):
                if not prepared:
                    prepared.append(prepare(arrays))
                    yield prepared[0]
                yield from work(arrays, prepared[0])

    if not isinstance(source, Files):
        yield from results(source)
        return

    def job(index: int) -> Iterator[Any]:
        if index and not prepared:  # each worker looks at the first file for itself
            next(results(source.open(0)))
        return results(source.open(index))

    source.prepare()
    try:
        with progress("Reading files", len(source.entries)) as report:
            for index, result in in_ranks(job, len(source.entries)):
                report(index)
                yield result
    except Crash as crash:
        raise ValueError(
            f"{source.entries[crash.index].path}: cannot be read: the library for its format "
            "crashed on it, or ran out of memory"
        ) from None


def read_all[S](source: Iterable[Arrays], work: Callable[[Arrays], Iterable[S]]) -> Iterator[S]:
    """`read_each` for work that needs nothing prepared."""
    return islice(read_each(source, lambda _: None, lambda arrays, _: work(arrays)), 1, None)


@contextmanager
def _opened(entry: Entry) -> Iterator[Arrays]:
    if entry.numbers:
        with reading(entry.path):
            arrays = open_steps(entry.members, entry.numbers)
        yield arrays
    elif entry.members:
        with ExitStack() as stack:
            opened = [stack.enter_context(open_arrays(file)) for file in entry.members]
            yield Arrays({name: a for own in opened for name, a in own.items()}, str(entry.path))
    else:
        with open_arrays(entry.path) as arrays:
            yield arrays


def _is_one_frame(arrays: Arrays, layout: Layout) -> bool:
    if arrays.mesh:
        return len(arrays.mesh.steps) == 1
    for time_axis in (layout.time_axis, TIME):  # "time" also fits fields without that axis
        with suppress(Misfit):
            own = replace(layout, time_axis=time_axis).adapt(arrays)
            return make_plan(arrays, own).frames == 1
    return False
