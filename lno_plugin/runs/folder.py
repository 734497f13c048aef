"""What a run folder holds, and who may write to it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from ..io.shared_mesh import ARRAYS, CELLS
from ..support.atomic import PARTIAL, write_text

CONFIG = "config.yaml"
SPLIT = "split.json"
MEAN = "training_mean.safetensors"
CHECKPOINT = "checkpoint.safetensors"
HISTORY = "history.csv"
FIGURE = "prediction.png"
METRICS = "metrics.json"  # written last, so it marks a finished run
_FREE = ("out", "train.checkpoint_seconds")  # they change nothing in the result
_LOCK = ".lock"
_BEFORE_TRAINING = (CONFIG, SPLIT, MEAN, ARRAYS, CELLS)

Config = dict[str, Any]


def read_config(folder: Path) -> Config:
    if not (folder / CONFIG).is_file():
        raise FileNotFoundError(f"expected a run folder, but {folder} holds no {CONFIG}")
    try:
        config = yaml.safe_load((folder / CONFIG).read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{folder / CONFIG} is damaged: {error}") from error
    if not isinstance(config, dict) or not isinstance(config.get("data"), dict):
        raise ValueError(f"{folder / CONFIG} is damaged, or is not a run's")
    return config


def read_metrics(folder: Path) -> dict[str, Any]:
    return json.loads((folder / METRICS).read_bytes())


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).exists()


def check_open(folder: Path) -> None:
    """Refuses what no config could be trained into."""
    if is_finished(folder):
        raise FileExistsError(f"out: {folder} is in use by a finished run; choose another")
    if not _is_empty(folder) and not (folder / CONFIG).is_file():
        raise FileExistsError(f"out: expected a new or empty folder, but {folder} is in use")


def check_same(folder: Path, config: Config) -> None:
    stored = read_config(folder)
    theirs, ours = _flat(stored | {"fingerprint": None}), _flat(config | {"fingerprint": None})
    if changed := [k for k in theirs | ours if theirs.get(k) != ours.get(k) and k not in _FREE]:
        differences = ", ".join(f"{key}={theirs.get(key)}" for key in changed)
        raise FileExistsError(
            f"out: {folder} is in use by a run with {differences}; give those, or choose another"
        )
    if isinstance(stored["fingerprint"], dict) and stored["fingerprint"] != config["fingerprint"]:
        raise FileExistsError(f"out: {folder} is in use by a run whose data has changed since")


@contextmanager
def claim(out: Path | None, config: Config) -> Iterator[Path]:
    """Locks `out`, or the first of runs/DATA, runs/DATA-2, ... that is new or that holds an
    unfinished run of this config. A run that fails before its first checkpoint leaves nothing."""
    default = Path("runs") / config["data"].get("problem", config["data"]["name"])
    numbered = (default.with_name(f"{default.name}-{n}") for n in count(2))
    for folder in [out] if out else chain([default], numbered):
        try:
            lock = _lock(folder, config)
            break
        except (FileExistsError, ValueError):
            if out:
                raise
    is_new = _is_empty(folder)
    try:
        for leftover in folder.glob(f"{PARTIAL}*"):
            leftover.unlink()
        text = yaml.safe_dump(config | {"out": str(folder)}, sort_keys=False)
        write_text(folder / CONFIG, text)
        yield folder
        (folder / CHECKPOINT).unlink(missing_ok=True)
    finally:
        lock.release()
        (folder / _LOCK).unlink(missing_ok=True)
        if is_new and not is_finished(folder) and not (folder / CHECKPOINT).exists():
            for name in _BEFORE_TRAINING:
                (folder / name).unlink(missing_ok=True)
            if _is_empty(folder):
                shutil.rmtree(folder)


def _lock(folder: Path, config: Config) -> FileLock:
    def check() -> None:
        check_open(folder)
        if not _is_empty(folder):
            check_same(folder, config)

    check()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
        check()  # another process may have come and gone
    except Timeout:
        raise FileExistsError(f"out: {folder} is in use by a run that is training now") from None
    except BaseException:
        lock.release()
        raise
    return lock


def _is_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return all(file.name.startswith((PARTIAL, _LOCK)) for file in folder.iterdir())


def _flat(config: Config, prefix: str = "") -> Config:
    flat: Config = {}
    for key, value in config.items():
        is_section = isinstance(value, dict)
        flat |= _flat(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat
