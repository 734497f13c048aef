"""Work in forked processes: on several cores, and where a C library's crash harms nobody."""

import copyreg
import os
import pickle
import signal
import socket
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NoReturn, TypeVar

import torch

R = TypeVar("R")

_MAX_WORKERS = 8
_RESULT, _DONE, _ERROR = range(3)
# Torch pickles a tensor by way of its file format, which takes as long as reading a small mesh.
_REDUCERS = {**copyreg.dispatch_table, torch.Tensor: lambda t: (torch.from_numpy, (t.numpy(),))}


class Crash(Exception):
    """The process that did job number `index` died."""

    def __init__(self, index: int) -> None:
        super().__init__(f"job {index} crashed")
        self.index = index


def in_workers(job: Callable[[int], Iterable[R]], count: int) -> Iterator[tuple[int, R]]:
    """The results of `job(0)`, `job(1)`, ... in order, each with its job's index.

    A worker runs only as far ahead as its pipe holds. Where there is no fork, jobs run here.
    """
    if not hasattr(os, "fork"):
        yield from ((index, result) for index in range(count) for result in job(index))
        return
    n_workers = min(count, _cores(), _MAX_WORKERS)
    with ExitStack() as stack:
        pipes: list[IO[bytes]] = []
        for worker in range(n_workers):
            ours, theirs = socket.socketpair()
            with ours, theirs:
                pipes.append(stack.enter_context(ours.makefile("rb")))
                process = os.fork()
                if not process:
                    ours.close()  # so that it ends if this process is killed
                    for pipe in pipes:
                        pipe.close()
                    _serve(job, range(worker, count, n_workers), theirs.makefile("wb"))
            stack.callback(_end, process)
        for index in range(count):
            yield from ((index, result) for result in _receive(pipes[index % n_workers], index))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(job: Callable[[int], Iterable[Any]], indices: range, pipe: IO[bytes]) -> NoReturn:
    def send(kind: int, content: Any = None) -> None:
        pickler = pickle.Pickler(pipe, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = _REDUCERS
        pickler.dump((kind, content))

    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        torch.set_num_threads(1)  # the threads of its pool did not survive the fork
        for stream in (1, 2):  # C libraries print what they also report
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            for index in indices:
                for result in job(index):
                    send(_RESULT, result)
                send(_DONE)
                pipe.flush()
        except Exception as error:
            send(_ERROR, (error, traceback.format_exc()))
            pipe.flush()
    finally:
        os._exit(0)


def _receive(pipe: IO[bytes], index: int) -> Iterator[Any]:
    while True:
        try:
            kind, content = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise Crash(index) from None
        if kind == _DONE:
            return
        if kind == _ERROR:
            error, trace = content
            raise error from RuntimeError(f"in a worker:\n{trace}")
        yield content


def _end(process: int) -> None:
    os.kill(process, signal.SIGKILL)
    os.waitpid(process, 0)
