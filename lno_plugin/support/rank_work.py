"""Jobs that the ranks of `torchrun` share out, although each of them needs every result."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any

import torch.distributed as dist

from .workers import Crash, in_workers

_IS_SHARING = ContextVar("is_sharing", default=False)


@contextmanager
def sharing_jobs(is_sharing: bool) -> Iterator[None]:
    """Within this, every rank has to make the same calls of `in_ranks`."""
    token = _IS_SHARING.set(is_sharing)
    try:
        yield
    finally:
        _IS_SHARING.reset(token)


def in_ranks[R](job: Callable[[int], Iterable[R]], count: int) -> Iterator[tuple[int, R]]:
    """`in_workers`. Within `sharing_jobs` the ranks take turns, and all get a job's error."""
    if not _IS_SHARING.get() or count == 1:
        yield from in_workers(job, count)
        return
    ranks = dist.get_world_size()
    own = range(dist.get_rank(), count, ranks)
    with closing(_outcomes(job, own)) as outcomes:
        for first in range(0, count, ranks):
            gathered: list[Any] = [None] * ranks
            dist.all_gather_object(gathered, next(outcomes, []))
            for index, outcome in enumerate(gathered, first):
                if isinstance(outcome, Exception):
                    raise outcome
                yield from ((index, result) for result in outcome)


def _outcomes[R](job: Callable[[int], Iterable[R]], indices: range) -> Any:
    """Each job's results as one list, until one of them gives an error instead."""
    try:
        for _, results in in_workers(lambda i: [list(job(indices[i]))], len(indices)):
            yield results
    except Crash as crash:
        yield Crash(indices[crash.index])
    except Exception as error:
        yield error
