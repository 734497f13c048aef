"""Runs a function in a process of its own, whose crash costs nothing else."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection
from typing import Any

from ..support.interrupts import Interrupted, deferred


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result. Its process does not outlive this one, however this one ends."""
    # Python's own choice is a fork server where that is safe, and there torch is imported once.
    context = get_context()
    context.set_forkserver_preload([function.__module__, "torch._dynamo"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(function, arguments, sender))
    process.start()
    sender.close()
    with deferred() as signals:
        while not receiver.poll(0.2):
            if signals:
                process.terminate()  # in training, it keeps a checkpoint
        results = []
        with suppress(EOFError):
            results.append(receiver.recv())
        process.join()
    if signals:
        raise Interrupted(signals[0])
    if not results:
        raise ChildProcessError(f"its process died with status {process.exitcode}")
    return results[0]


def _serve(function: Callable[..., Any], arguments: tuple[Any, ...], sender: Connection) -> None:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    with suppress(Interrupted, KeyboardInterrupt):
        sender.send(function(*arguments))


def _end_with_the_parent() -> None:
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
