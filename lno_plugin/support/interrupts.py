"""Ctrl-C and SIGTERM, held back until the end of a step."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(Exception):
    def __init__(self, number: int) -> None:
        super().__init__("interrupted; the same command carries on from here")
        self.status = 128 + number


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Yields the signals received so far. A second Ctrl-C is not held back."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    may_handle = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if may_handle else ()
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
