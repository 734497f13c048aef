"""Whole steps as CUDA graphs. A step is hundreds of small kernels, and a GPU runs them sooner than
Python can start them."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data import Samples
from .job import Job

MAX_GRAPHS = 64
# Steps with a batch's shapes before they are recorded: libraries and the optimiser set up in them.
_WARM_UP = 2


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Samples  # the tensors that it reads
    loss: Tensor


class Replayer:
    """Takes a job's steps, with one recording for each shape of batch that keeps coming."""

    def __init__(self, job: Job) -> None:
        self.job, self.device = job, job.surrogate.device
        self._graphs: dict[Any, _Graph] = {}
        self._seen: Counter[Any] = Counter()
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._rates = [torch.zeros((), device=self.device) for _ in job.optimiser.param_groups]

    def __call__(self, batch: Samples) -> Tensor:
        """Updates the weights, and returns the loss."""
        kind = batch.shapes, self.job.may_compile
        self._set_the_rates()
        if kind not in self._graphs:
            self._seen[kind] += 1
            if self._seen[kind] <= _WARM_UP or len(self._graphs) == MAX_GRAPHS:
                return self._step_on_own_stream(batch.to(self.device))
            self._graphs[kind] = self._record(batch.to(self.device))
        recorded = self._graphs[kind]
        for name, tensor in batch.tensors.items():
            recorded.batch.tensors[name].copy_(tensor, non_blocking=True)
        recorded.graph.replay()
        return recorded.loss.clone()

    def _set_the_rates(self) -> None:
        """As tensors, since a recording would keep a number's value for good."""
        self.job.before_update()
        for group, rate in zip(self.job.optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate.fill_(group["lr"])

    def _step(self, batch: Samples) -> Tensor:
        loss = self.job.gradient(batch).detach()
        self.job.optimiser.step()
        return loss

    def _step_on_own_stream(self, batch: Samples) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return loss

    def _record(self, batch: Samples) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        # Meanwhile, another thread may pin the next batch.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            loss = self._step(batch)
        return _Graph(graph, batch, loss)
