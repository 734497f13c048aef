"""Work in forked processes: on several cores, and where a C library's crash harms nobody."""

import copyreg
import gc
import mmap
import os
import pickle
import signal
import socket
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

_MAX_WORKERS = 8
_AHEAD_BYTES = 2**21
# Waking the parent takes as long as a small job, so their results are sent together.
_GATHERED_BYTES, _GATHERED_SECONDS = 2**20, 0.01


def _as_bytes(tensor: Tensor) -> tuple[Any, ...]:
    """Torch pickles by way of its file format, which takes as long as reading a small mesh."""
    array: Any = tensor.contiguous().numpy()
    return _from_bytes, (pickle.PickleBuffer(array), array.dtype.str, array.shape)


def _from_bytes(content: bytearray, dtype: str, shape: tuple[int, ...]) -> Tensor:
    return torch.from_numpy(np.ndarray(shape, dtype, content))


_REDUCERS = {**copyreg.dispatch_table, Tensor: _as_bytes}


class Crash(Exception):
    """The process that did job number `index` died."""

    def __init__(self, index: int) -> None:
        super().__init__(f"job {index} crashed")
        self.index = index


def in_workers[R](job: Callable[[int], Iterable[R]], count: int) -> Iterator[tuple[int, R]]:
    """The results of `job(0)`, `job(1)`, ... in order, each with its job's index.

    Workers take turns, and get only a few megabytes ahead. Where there is no fork, the jobs
    run here.
    """
    if not hasattr(os, "fork"):
        yield from ((index, result) for index in range(count) for result in job(index))
        return
    n_workers = min(count, _cores(), _MAX_WORKERS)
    with ExitStack() as stack:
        workers: list[_Worker] = []
        for number in range(n_workers):
            workers.append(_Worker(job, range(number, count, n_workers), others=workers))
            stack.callback(workers[-1].end)
        for index in range(count):
            yield from workers[index % n_workers].results(index)


class _Worker:
    def __init__(
        self, job: Callable[[int], Iterable[Any]], indices: range, others: list[_Worker]
    ) -> None:
        # The job at hand, in memory that both processes see.
        self._current = memoryview(mmap.mmap(-1, 8)).cast("q")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _AHEAD_BYTES)
            self._pipe = ours.makefile("rb")
            # Python warns of any fork beside other threads. A worker needs none of their locks.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._process = os.fork()
            if not self._process:
                ours.close()  # so that it ends if its parent is killed
                for worker in (*others, self):
                    worker._pipe.close()
                self._serve(job, indices, theirs.makefile("wb", _GATHERED_BYTES))

    def results(self, index: int) -> Iterator[tuple[int, Any]]:
        try:
            while message := pickle.load(self._pipe):
                content, trace = message
                if trace:
                    raise content from RuntimeError(f"in a worker:\n{trace}")
                yield index, content
        except EOFError, pickle.UnpicklingError:
            raise Crash(self._current[0]) from None

    def end(self) -> None:
        os.kill(self._process, signal.SIGKILL)
        os.waitpid(self._process, 0)
        self._pipe.close()

    def _serve(self, job: Callable[[int], Iterable[Any]], indices: range, pipe: Any) -> NoReturn:
        """Sends (result, ""), None after each job, and (error, its trace) if a job raises."""

        def send(message: Any) -> None:
            pickler = pickle.Pickler(pipe, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = _REDUCERS
            pickler.dump(message)

        try:
            _detach()
            due = 0.0
            for index in indices:
                self._current[0] = index
                for result in job(index):
                    send((result, ""))
                send(None)
                if time.monotonic() > due or index == indices[-1]:
                    pipe.flush()
                    due = time.monotonic() + _GATHERED_SECONDS
        except Exception as error:
            send((error, traceback.format_exc()))
            pipe.flush()
        finally:
            os._exit(0)


def _detach() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # its parent ends it
    gc.freeze()  # or a collection would copy all of its parent's objects
    torch.set_num_threads(1)  # the threads of its pool did not survive the fork
    for stream in (1, 2):  # C libraries print what they also report
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
