"""`data=files`: samples from users' own files, and predictions back into files."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from .assembly import assemble, with_queries
from .formats import open_arrays, write_arrays
from .layout import Layout
from .samples import Samples
from .splits import Splits, read_splits


def files(
    *,
    folder: str | None,
    train: str | None,
    val: str | None,
    test: str | None,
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
    sources = {name: partial(open_arrays, path) for name, path in paths.items()}
    try:
        splits = read_splits(sources, **options)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error}; data.folder=FOLDER says where to look") from error

    # The run must find its data again from any working directory.
    located: dict[str, Any] = {"folder": str(root)}
    if not folder:
        located = {name: str(paths[name]) for name in given if name in paths}
        located["extra_tests"] = {name: str(paths[name]) for name in extra_tests} or None
    return replace(splits, resolved=splits.resolved | located)


def read_inputs(path: Path, layout: Layout, query_path: Path | None = None) -> Samples:
    """New inputs under a run's layout, to be answered at the points of `query_path`, if given."""
    layout = replace(layout, targets=[])
    with open_arrays(path) as arrays:
        if query_path is None:
            return assemble(arrays, layout.adapt(arrays))
        observed = replace(layout.adapt(arrays), query=[], query_features=[], query_mask=[])
        samples = assemble(arrays, observed)
    with open_arrays(query_path) as arrays:
        return with_queries(samples, arrays, layout.adapt(arrays))


def write_outputs(path: Path, y: Tensor, samples: Samples, fields: dict[str, int]) -> None:
    """Each field as (samples, *points, channels), with the positions that it belongs to."""
    pos = samples.output_pos.unflatten(1, samples.shape)
    parts = y.unflatten(1, samples.shape).split([*fields.values()], dim=-1)
    arrays = {"pos": pos.squeeze(0)} | dict(zip(fields, parts, strict=True))
    write_arrays(path, {name: tensor.numpy() for name, tensor in arrays.items()})


def _check_distinct(paths: dict[str, Path]) -> None:
    seen: dict[Path, str] = {}
    for name, path in paths.items():
        if (other := seen.setdefault(path.resolve(), name)) != name:
            raise ValueError(
                f"expected different files for {other} and {name}, got {path} for both; "
                f"leave data.{name} out to have it held out of data.train"
            )
