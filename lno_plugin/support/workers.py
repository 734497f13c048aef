"""Work in forked processes: on several cores, and where a C library's crash harms nobody."""

from __future__ import annotations

import copyreg
import gc
import math
import mmap
import os
import pickle
import signal
import socket
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NoReturn, TypeVar

import numpy as np
import torch
from torch import Tensor

R = TypeVar("R")

_MAX_WORKERS = 8
_LONGEST_RUN = 64
_BUFFER_BYTES = 2**23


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


def in_workers(job: Callable[[int], Iterable[R]], count: int) -> Iterator[tuple[int, R]]:
    """The results of `job(0)`, `job(1)`, ... in order, each with its job's index.

    Workers take turns at runs of jobs, and get only a few megabytes ahead. Where there is no fork,
    the jobs run here.
    """
    if not hasattr(os, "fork"):
        yield from ((index, result) for index in range(count) for result in job(index))
        return
    n_workers = min(count, _cores(), _MAX_WORKERS)
    length = min(math.ceil(count / (4 * n_workers)), _LONGEST_RUN)
    runs = [range(start, min(start + length, count)) for start in range(0, count, length)]
    with ExitStack() as stack:
        workers: list[_Worker] = []
        for number in range(n_workers):
            workers.append(_Worker(job, runs[number::n_workers], others=workers))
            stack.callback(workers[-1].end)
        for number in range(len(runs)):
            yield from workers[number % n_workers].next_run()


class _Worker:
    def __init__(
        self, job: Callable[[int], Iterable[Any]], runs: list[range], others: list[_Worker]
    ) -> None:
        # The job at hand, in memory that both processes see.
        self._current = memoryview(mmap.mmap(-1, 8)).cast("q")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._pipe = ours.makefile("rb", _BUFFER_BYTES // 64)
            self._process = os.fork()
            if not self._process:
                ours.close()  # so that it ends if its parent is killed
                for worker in (*others, self):
                    worker._pipe.close()
                self._serve(job, runs, theirs.makefile("wb", _BUFFER_BYTES))

    def next_run(self) -> Iterator[tuple[int, Any]]:
        try:
            while message := pickle.load(self._pipe):
                index, content = message
                if index is None:
                    error, trace = content
                    raise error from RuntimeError(f"in a worker:\n{trace}")
                yield index, content
        except (EOFError, pickle.UnpicklingError):
            raise Crash(self._current[0]) from None

    def end(self) -> None:
        os.kill(self._process, signal.SIGKILL)
        os.waitpid(self._process, 0)
        self._pipe.close()

    def _serve(self, job: Callable[[int], Iterable[Any]], runs: list[range], pipe: Any) -> NoReturn:
        """Sends (index, result), None after each run, and (None, error) if a job raises."""

        def send(message: Any) -> None:
            pickler = pickle.Pickler(pipe, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = _REDUCERS
            pickler.dump(message)

        try:
            _detach()
            for run in runs:
                for index in run:
                    self._current[0] = index
                    for result in job(index):
                        send((index, result))
                send(None)
                pipe.flush()
        except Exception as error:
            send((None, (error, traceback.format_exc())))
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
