"""`data=files`: samples from users' own files, or from arrays in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ..io import Arrays
from ..io.sources import read_source
from .memory import IN_MEMORY, read_memory
from .splits import Splits, read_splits


def files(
    *,
    folder: str | None = None,
    train: Any = None,
    val: Any = None,
    test: Any = None,
    table: str | None = None,
    extra_tests: Mapping[str, Any] | None = None,
    **options: Any,
) -> Splits:
    """Each split is a path, a list of paths, or data in memory. See configs/data/files.yaml."""
    extra_tests = extra_tests or {}
    given = {"train": train, "val": val, "test": test}
    if not isinstance(extra_tests, Mapping) or extra_tests.keys() & {*given, "training", "folds"}:
        raise ValueError(f"data.extra_tests: expected {{NEW_NAME:FILE}}, got {extra_tests!r}")
    root = Path(str(folder or "")).expanduser().absolute()
    rows = root / Path(str(table)).expanduser() if table else None
    splits = {name: data for name, data in {**given, **extra_tests}.items() if data is not None}
    paths = {name: _paths(data, root) for name, data in splits.items()}
    if options["training"]:
        _check_distinct(paths)

    def source(name: str) -> Iterable[Arrays]:
        if isinstance(splits[name], str) and splits[name] == IN_MEMORY:
            raise ValueError(f"expected data to read, but the run had its {name} data in memory")
        return read_source(paths[name], rows) if paths[name] else read_memory(splits[name], name)

    try:
        found = read_splits({name: partial(source, name) for name in splits}, **options)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error}; data.folder=FOLDER says where to look") from error

    # The run must find its data again from any working directory.
    def located(name: str) -> Any:
        if not paths[name]:
            return IN_MEMORY
        if folder:
            return splits[name]
        return [*map(str, paths[name])] if paths[name][1:] else str(paths[name][0])

    resolved = {name: located(name) for name in given if name in splits}
    resolved["extra_tests"] = {name: located(name) for name in extra_tests} or None
    resolved |= {"folder": str(root)} if folder else {"table": rows and str(rows)}
    return replace(found, resolved=found.resolved | resolved)


def _paths(data: Any, root: Path) -> list[Path]:
    """Empty for data in memory. On a command line, a folder's name may be a number."""
    listed = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(each, str | int | float | PathLike) for each in listed):
        return [root / Path(str(each)).expanduser() for each in listed]
    return []


def _check_distinct(paths: dict[str, list[Path]]) -> None:
    seen: dict[Path, str] = {}
    for name, listed in paths.items():
        for path in listed:
            other = seen.setdefault(path.resolve(), name)
            if other != name and path.name != IN_MEMORY:
                raise ValueError(
                    f"expected different files for {other} and {name}, got {path} for both; "
                    f"leave data.{name} out to have it held out of data.train"
                )
