"""What a run folder holds, and who may write to it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from filelock import FileLock, Timeout

from ..datasets import Splits
from ..io.shared_mesh import ARRAYS, CELLS
from ..support.atomic import PARTIAL, write_text
from .migration import fingerprint_1, is_format_1

CONFIG = "config.yaml"
SPLIT = "split.json"
SAMPLES = "samples.json"
MEAN = "training_mean.safetensors"
CHECKPOINT = "checkpoint.safetensors"
HISTORY = "history.csv"
ERRORS = "errors.csv"
FIGURE = "prediction.png"
PARITY = "parity.png"
LOGS = "tensorboard"
METRICS = "metrics.json"  # written last, so it marks a finished run
# These tell the two kinds of folders of runs apart.
COMPARISON, INVERSION = "comparison.csv", "ensemble.json"
_FREE = ("out", "logger", "coverage", "train.checkpoint_seconds")  # they change no weight
# An unfinished run may carry on with other hardware.
_OF_THE_HARDWARE = ("train.device", "train.precision", "train.compile", "train.cuda_graphs")
_LOCK = ".lock"

Config = dict[str, Any]


class InUse(FileExistsError):
    def __init__(self, folder: Path, by: str) -> None:
        super().__init__(f"out: {folder} is in use by {by}; choose another")


class FirstFree(NamedTuple):
    """Stands for the first of `base`, `base`-2, ... that is not in use."""

    base: Path


Out = str | os.PathLike[str] | FirstFree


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


def leading_run(folder: Path) -> Path:
    """The folder itself or, of an inversion, the run whose data and task are those of the whole."""
    return folder / "direct" if (folder / INVERSION).exists() else folder


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).exists()


def runs_in(folder: Path) -> list[Path]:
    return sorted(config.parent for config in folder.glob(f"*/{CONFIG}"))


def check_open(folder: Path) -> None:
    """Refuses what no config could be trained into."""
    if is_finished(folder):
        raise InUse(folder, "a finished run")
    if not _is_empty(folder) and not (folder / CONFIG).is_file():
        raise InUse(folder, "other files")


def check_same(folder: Path, config: Config, splits: Splits, only: tuple[str, ...] = ("",)) -> None:
    """Refuses a run with other data, or with other options among those that start with `only`.

    A finished run's test samples have had no say in it, so they may have changed.
    """
    stored = read_config(folder)
    theirs, ours = (_flat(each | {"fingerprint": None}) for each in (stored, config))
    known = theirs if is_format_1(stored) else theirs | ours  # it had fewer options
    free = _FREE if is_finished(folder) else _FREE + _OF_THE_HARDWARE
    compared = [key for key in known if key.startswith(only) and key not in free]
    if changed := [key for key in compared if (theirs.get(key) or None) != (ours.get(key) or None)]:
        raise InUse(folder, "a run with " + ", ".join(f"{k}={theirs.get(k)}" for k in changed))

    before, now = stored.get("fingerprint", {}), config["fingerprint"]
    if is_format_1(stored):
        is_same = before == fingerprint_1(splits.samples["train"])
    elif is_finished(folder):
        is_same = all(before.get(split) == now.get(split) for split in ("train", "val"))
    else:
        is_same = before == now
    if not is_same:
        raise InUse(folder, "a run whose data has changed since")


@contextmanager
def claim_run(out: Out, config: Config, splits: Splits) -> Iterator[Path]:
    """A folder that is new, or that holds an unfinished run of this config on this data.

    A run that fails before its first checkpoint leaves nothing.
    """

    def check(folder: Path) -> None:
        check_open(folder)
        if not _is_empty(folder):
            check_same(folder, config, splits)

    with _claim(out, check) as folder:
        is_new = _is_empty(folder)
        try:
            text = yaml.safe_dump(config | {"out": str(folder)}, sort_keys=False)
            write_text(folder / CONFIG, text)
            yield folder
            for checkpoint in _checkpoints(folder):
                checkpoint.unlink()
        finally:
            if is_new and not is_finished(folder) and not _checkpoints(folder):
                shutil.rmtree(folder / LOGS, ignore_errors=True)
                for name in (CONFIG, SPLIT, SAMPLES, MEAN, ARRAYS, CELLS):
                    (folder / name).unlink(missing_ok=True)


@contextmanager
def claim_collection(out: Out, kind: str, check_run: Callable[[Path], None]) -> Iterator[Path]:
    """A folder for several runs, of the `kind` COMPARISON or INVERSION.

    `check_run` refuses a run in it that does not belong with them.
    """

    def check(folder: Path) -> None:
        if os.path.lexists(folder) and not folder.is_dir():
            raise InUse(folder, "other files")
        if (folder / CONFIG).exists():
            raise InUse(folder, "a run")
        if any((folder / other).exists() for other in {COMPARISON, INVERSION} - {kind}):
            raise InUse(folder, "the results of another command")
        for run in runs_in(folder):
            check_run(run)

    with _claim(out, check) as folder:
        yield folder


@contextmanager
def _claim(out: Out, check: Callable[[Path], None]) -> Iterator[Path]:
    """Locks a folder that passes `check`, and removes it again if nothing was put there."""
    if isinstance(out, FirstFree):
        folder, lock = _lock_first_free(out.base, check)
    else:
        folder = Path(out).expanduser()
        lock = _lock(folder, check)
    try:
        for leftover in filter(Path.is_file, folder.glob(f"{PARTIAL}*")):
            leftover.unlink()
        yield folder
    finally:
        lock.release()
        (folder / _LOCK).unlink(missing_ok=True)
        if not any(folder.iterdir()) and not folder.is_symlink():
            folder.rmdir()


def _lock_first_free(base: Path, check: Callable[[Path], None]) -> tuple[Path, FileLock]:
    folder, numbers = base, count(2)
    while True:
        try:
            return folder, _lock(folder, check)
        except InUse, ValueError:
            if not os.path.lexists(folder):  # no other number would do better
                raise
        folder = base.with_name(f"{base.name}-{next(numbers)}")


def _lock(folder: Path, check: Callable[[Path], None]) -> FileLock:
    check(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise NotADirectoryError(
            f"out: cannot make {folder}: {error.filename} is no folder"
        ) from None
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
        check(folder)  # another process may have come and gone
    except Timeout:
        raise InUse(folder, "a run that is training now") from None
    except BaseException:
        lock.release()
        raise
    return lock


def _checkpoints(folder: Path) -> list[Path]:
    """A run's own, or those of its folds."""
    return [*folder.glob(CHECKPOINT), *folder.glob(f"fold-*/{CHECKPOINT}")]


def _is_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(file.name.startswith((PARTIAL, _LOCK)) for file in folder.iterdir())


def _flat(config: Config, prefix: str = "") -> Config:
    flat: Config = {}
    for key, value in config.items():
        is_section = isinstance(value, dict)
        flat |= _flat(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat
