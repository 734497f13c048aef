"""Whole steps as CUDA graphs. A step is hundreds of small kernels, and a GPU runs them sooner than
Python can start them."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data import Samples
from ..data.picking import padded_to_usual_sizes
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
        batch = padded_to_usual_sizes(batch, always=self.job.surrogate.task.draws_points)
        shapes = frozenset((name, t.shape, t.dtype) for name, t in batch.tensors.items())
        self._set_the_rates()
        if shapes not in self._graphs:
            self._seen[shapes] += 1
            if self._seen[shapes] <= _WARM_UP or len(self._graphs) == MAX_GRAPHS:
                return self._step_on_own_stream(batch.to(self.device))
            self._graphs[shapes] = self._record(batch.to(self.device))
        recorded = self._graphs[shapes]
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
        with torch.cuda.graph(graph, self._pool, self._stream):
            loss = self._step(batch)
        return _Graph(graph, batch, loss)
