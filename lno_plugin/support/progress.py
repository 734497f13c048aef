"""How far a long job has come: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LOG_SECONDS = 5.0


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with the number done. A short job shows nothing."""
    if sys.stderr.isatty():
        with tqdm(total=total, desc=doing, leave=False, delay=1) as bar:
            yield lambda done: bar.update(done - bar.n)
        return
    latest = time.monotonic()

    def log(done: int) -> None:
        nonlocal latest
        if time.monotonic() - latest >= LOG_SECONDS:
            latest = time.monotonic()
            print(f"{doing}: {done} of {total}", file=sys.stderr, flush=True)

    yield log
