"""`data=files`: samples from users' own files."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..io.sources import read_source
from .splits import Splits, read_splits


def files(
    *,
    folder: str | None,
    train: str | None,
    val: str | None,
    test: str | None,
    table: str | None,
    extra_tests: Mapping[str, str] | None,
    **options: Any,
) -> Splits:
    """The options are those of configs/data/files.yaml."""
    extra_tests = extra_tests or {}
    given = {"train": train, "val": val, "test": test}
    if not isinstance(extra_tests, Mapping) or extra_tests.keys() & {*given, "training"}:
        raise ValueError(f"data.extra_tests: expected {{NEW_NAME:FILE}}, got {extra_tests!r}")
    root = Path(str(folder or "")).expanduser().absolute()
    paths = {
        name: root / Path(str(file)).expanduser()
        for name, file in {**given, **extra_tests}.items()
        if file is not None
    }
    if options["training"]:
        _check_distinct(paths)
    rows = root / Path(str(table)).expanduser() if table else None
    sources = {name: partial(read_source, path, rows) for name, path in paths.items()}
    try:
        splits = read_splits(sources, **options)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error}; data.folder=FOLDER says where to look") from error

    # The run must find its data again from any working directory.
    located: dict[str, Any] = {"folder": str(root)}
    if not folder:
        located = {name: str(paths[name]) for name in given if name in paths}
        located["table"] = rows and str(rows)
        located["extra_tests"] = {name: str(paths[name]) for name in extra_tests} or None
    return replace(splits, resolved=splits.resolved | located)


def _check_distinct(paths: dict[str, Path]) -> None:
    seen: dict[Path, str] = {}
    for name, path in paths.items():
        if (other := seen.setdefault(path.resolve(), name)) != name:
            raise ValueError(
                f"expected different files for {other} and {name}, got {path} for both; "
                f"leave data.{name} out to have it held out of data.train"
            )
