"""Training under `torchrun`. The ranks share out each batch, so any number of them take the
steps that one process would."""

import atexit
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ..data import Dataset, Samples
from ..data.picking import pick
from ..data.samples import OBSERVED, QUERIED
from ..nn.fast.sharding import sum_across


@dataclass(frozen=True)
class Ranks:
    """`by_points`: each of several takes some points of all samples, not all points of some."""

    rank: int = 0
    count: int = 1
    by_points: bool = False

    def share(self, batch: Samples) -> Samples:
        if self.count == 1:
            return batch
        if not self.by_points:
            # A rank that is left without a sample repeats one, at a weight of zero.
            return batch[self.rank % len(batch) :: self.count]
        sizes = {OBSERVED: batch.tensors["pos"].shape[1], QUERIED: batch.y.shape[1]}
        if sizes[OBSERVED] < self.count:
            raise ValueError(f"train.parallel=points: expected {self.count} points or more")
        for names, size in sizes.items():
            batch = pick(batch, names, torch.arange(size).tensor_split(self.count)[self.rank])
        return batch

    def weight(self, samples: int) -> float:
        """This rank's part in the gradient of a step with so many samples."""
        if self.by_points:
            return 1 / self.count
        return len(range(self.rank, samples, self.count)) / samples

    def sharing_tokens(self, model: Any) -> AbstractContextManager[None]:
        if not self.by_points:
            return nullcontext()
        if not hasattr(model, "sharded"):
            raise ValueError(f"train.parallel=points: expected LNO, got {type(model).__name__}")
        return model.sharded()

    def add_shards(self, value: Tensor | int) -> Tensor | int:
        """The sum over the ranks that hold points of the same samples."""
        if not self.by_points:
            return value
        return sum_across(torch.as_tensor(value))

    def join_norms(self, norms: Tensor, order: int) -> Tensor:
        """The norms over all points, from those over this rank's."""
        if not self.by_points:
            return norms
        slots = [norms if rank == self.rank else 0 * norms for rank in range(self.count)]
        return sum_across(torch.stack(slots)).norm(order, dim=0)

    def add_gradients(self, parameters: Sequence[nn.Parameter], weight: float) -> None:
        if self.count > 1:
            gradients = [p.grad for p in parameters if p.grad is not None]
            total = sum_across(torch.cat([g.flatten() for g in gradients]) * weight)
            for g, part in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
                g.copy_(part.view_as(g))

    def total(self, value: float) -> float:
        return self._reduced([value], dist.ReduceOp.SUM)[0] if self.count > 1 else value

    def largest(self, *values: float) -> Sequence[float]:
        return self._reduced(values, dist.ReduceOp.MAX) if self.count > 1 else values

    def _reduced(self, values: Sequence[float], operation: Any) -> list[float]:
        on_host = torch.tensor(values, dtype=torch.float64)  # so that no GPU has to be waited for
        dist.all_reduce(on_host, operation)
        return on_host.tolist()

    def joined[T](self, part: list[T]) -> list[T]:
        """All ranks' lists, one after the other."""
        parts = [part] * self.count
        if self.count > 1:
            dist.all_gather_object(parts, part)
        return [item for each in parts for item in each]

    def part_of(self, data: Dataset) -> Dataset:
        """This rank's stretch of the samples, which may be empty."""
        start, stop = (len(data) * rank // self.count for rank in (self.rank, self.rank + 1))
        return data.subset(range(start, stop))

    def from_first(self, text: str) -> str:
        """What rank 0 passed."""
        texts = [text]
        if self.count > 1:
            dist.broadcast_object_list(texts)
        return texts[0]


def join(device: str, by_points: bool) -> Ranks:
    """The ranks that `torchrun` started, or else this process alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Ranks()
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    if not dist.is_initialized():
        dist.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
    return Ranks(dist.get_rank(), dist.get_world_size(), by_points)
