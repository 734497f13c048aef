"""Files that appear whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .interrupts import Interrupted, deferred

PARTIAL = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a sibling of `path` to write to, which takes its place if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix.lower()}")
    try:
        yield partial
        _sync(partial)
        partial.replace(path)
    except OSError as error:
        raise _write_error(path, error) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_all(path: Path, is_folder: bool = False) -> Iterator[Path]:
    """Yields a hidden folder to write files to. If nothing goes wrong, they all move beside
    `path`, or if that `is_folder`, into it. The same call clears what a killed one has left."""
    staging = path.with_name(f"{PARTIAL}{path.name}")
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        yield staging
        files = list(staging.iterdir())
        for file in files:
            _sync(file)
        if is_folder:
            staging.rename(path)
        else:
            _move_all(files, path.parent)
    except OSError as error:
        raise _write_error(path, error) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _move_all(files: list[Path], folder: Path) -> None:
    """An interruption takes the new files back, so that the same command can be run again."""
    new = [folder / file.name for file in files if not (folder / file.name).exists()]
    with deferred() as signals:
        for file in files:
            file.replace(folder / file.name)
        if signals:
            for file in new:
                file.unlink()
            raise Interrupted(signals[0])


def _write_error(path: Path, error: OSError) -> OSError:
    """Libraries put several lines round the system's reason."""
    return OSError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}")


def _sync(path: Path) -> None:
    """Or a power cut could leave the name without the data."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def check_free(path: Path, overwrite: bool, option: str = "output") -> None:
    """Refuses to replace a file unasked."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{option}: {path} exists; choose another, or add overwrite=true")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")
