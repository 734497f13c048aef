"""`data=benchmark`: the paper's six forward benchmarks, from their original files."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..io.arrays import Arrays, reading
from ..io.formats import open_arrays
from .splits import Splits, read_splits

WHERE = "the READMEs of github.com/L-I-M-I-T/LatentNeuralOperator and github.com/thuml/Transolver"
MAX_VAL = 100
# Where a protocol leaves no sample unused, this many training samples validate instead.
BORROWED_VAL = 20

Load = Callable[..., Any]


def _darcy(load: Load, protocol: str, split: str) -> dict[str, Any]:
    side, stride = (421, 5) if protocol == "standard" else (241, 1)
    file = f"piececonst_r{side}_N1024_smooth{2 if split == 'test' else 1}.mat"
    x, y = (load(file, name, stride)[..., None] for name in ("coeff", "sol"))
    return {"x": x, "y": y}


def _ns2d(load: Load, protocol: str, split: str) -> dict[str, Any]:
    return {"y": load("NavierStokes_V1e-5_N1200_T20.mat", "u")[..., None, :]}


def _body_fitted(
    prefix: str, channel: int, load: Load, protocol: str, split: str
) -> dict[str, Any]:
    """The grid's indices are the positions, and its physical coordinates the inputs."""
    x = np.stack([load(f"{prefix}_{axis}.npy") for axis in "XY"], axis=-1)
    return {"x": x, "y": load(f"{prefix}_Q.npy")[:, channel, ..., None]}


def _elasticity(load: Load, protocol: str, split: str) -> dict[str, Any]:
    pos, y = (load(f"Random_UnitCell_{name}_10.npy") for name in ("XY", "sigma"))
    return {"pos": pos.transpose(2, 0, 1), "y": y.T[..., None]}


def _plasticity(load: Load, protocol: str, split: str) -> dict[str, Any]:
    die, y = (load("plas_N987_T20.mat", name) for name in ("input", "output"))
    return {"x": np.broadcast_to(die[:, :, None, None], (*y.shape[:3], 1)), "y": y}


class Benchmark(NamedTuple):
    read: Callable[[Load, str, str], dict[str, Any]]
    layout: dict[str, Any]
    standard: tuple[slice, slice]  # train and test
    lno: tuple[slice, slice]
    test_file_of_its_own: bool = False


_GRID = {"grid_dim": 2, "endpoint": True, "channel_axis": -1}
_FIRST_1000, _LAST_200, _NEXT_200 = slice(1000), slice(-200, None), slice(1000, 1200)
BENCHMARKS = {
    "darcy": Benchmark(_darcy, _GRID, (_FIRST_1000, slice(200)), (slice(1024), slice(1024)), True),
    "ns2d": Benchmark(
        _ns2d,
        {"grid_dim": 2, "channel_axis": -2, "time_axis": -1, "period": [1, 1]},
        (_FIRST_1000, _LAST_200),
        (_FIRST_1000, _LAST_200),
    ),
    "airfoil": Benchmark(
        partial(_body_fitted, "NACA_Cylinder", 4),
        _GRID,
        (_FIRST_1000, _NEXT_200),
        (_FIRST_1000, _LAST_200),
    ),
    "elasticity": Benchmark(
        _elasticity, {}, (_FIRST_1000, _LAST_200), (_FIRST_1000, slice(-1000, None))
    ),
    "plasticity": Benchmark(
        _plasticity,
        _GRID | {"time_axis": 3},
        (slice(900), slice(-80, None)),
        (slice(900), slice(-87, None)),
    ),
    "pipe": Benchmark(
        partial(_body_fitted, "Pipe", 0), _GRID, (_FIRST_1000, _NEXT_200), (_FIRST_1000, _LAST_200)
    ),
}


def benchmark(*, training: bool, problem: str, protocol: str, folder: str) -> Splits:
    if problem not in BENCHMARKS:
        raise ValueError(f"data.problem: expected one of {', '.join(BENCHMARKS)}, got {problem!r}")
    if protocol not in ("standard", "lno"):
        raise ValueError(f"data.protocol: expected standard or lno, got {protocol!r}")
    chosen, root = BENCHMARKS[problem], Path(str(folder)).expanduser().absolute()
    load, members = cache(partial(_load, root)), {}

    def source(split: str) -> Iterator[Arrays]:
        arrays = chosen.read(load, protocol, split)
        members[split] = _members(chosen, protocol, len(arrays["y"]))[split]
        picked = {name: array[members[split]].astype(np.float32) for name, array in arrays.items()}
        yield Arrays(picked, f"{root}, {problem}")

    sources = {split: partial(source, split) for split in ("train", "val", "test")}
    splits = read_splits(sources, training=training, **chosen.layout)
    return replace(splits, members=members, resolved={"folder": str(root)})


def _members(chosen: Benchmark, protocol: str, count: int) -> dict[str, list[int]]:
    spans = getattr(chosen, protocol)
    train, test = (list(range(count)[span]) for span in spans)
    used = set(train) if chosen.test_file_of_its_own else {*train, *test}
    sizes = [(span.stop or 0) - (span.start or 0) for span in spans]
    if len(used) < (sizes[0] if chosen.test_file_of_its_own else sum(sizes)):
        raise ValueError(f"expected files with {sizes} samples to train and test on, got {count}")
    val = [index for index in range(count) if index not in used][:MAX_VAL]
    if not val:
        train, val = train[:-BORROWED_VAL], train[-BORROWED_VAL:]
    return {"train": train, "val": val, "test": test}


def _load(root: Path, file: str, name: str | None = None, stride: int = 1) -> Any:
    """The file may lie in a subfolder, as it does in the downloads."""
    path = next(iter(sorted(root.rglob(file))), None)
    if path is None:
        raise FileNotFoundError(f"expected {file} under {root}, found none; {WHERE} link to it")
    with open_arrays(path) as arrays, reading(path):
        if (name := name or path.stem) not in arrays:
            raise ValueError(f"expected an array {name!r}, found {sorted(arrays)}")
        return arrays[name][:, ::stride, ::stride].copy() if stride > 1 else arrays[name][:]
