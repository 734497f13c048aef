"""Many samples of any sizes, in memory or mapped from disk."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..nn.shapes import SHAREABLE
from ..support.paths import cache_folder
from .samples import Samples, collate

MEMORY_BYTES = 2**31
POINTS_PER_BATCH = 2**16


@dataclass(frozen=True)
class Dataset:
    """`item(i)` is sample i alone; `finish` is applied to every batch."""

    count: int
    item: Callable[[int], Samples]
    finish: Callable[[Samples], Samples] = lambda batch: batch

    @classmethod
    def of(cls, items: Sequence[Samples]) -> Dataset:
        return cls(len(items), items.__getitem__)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Samples]:
        return map(self.item, range(self.count))

    def __getitem__(self, indices: Iterable[int]) -> Samples:
        """A batch, padded to its largest sample."""
        return self.finish(collate([self.item(index) for index in indices]))

    def subset(self, indices: Sequence[int]) -> Dataset:
        return replace(self, count=len(indices), item=lambda i: self.item(indices[i]))

    def map(self, function: Callable[[Samples], Samples]) -> Dataset:
        return replace(self, item=lambda i: function(self.item(i)))

    def batches(self) -> Iterator[Samples]:
        return (self.finish(collate(items)) for items in self.groups())

    def groups(self) -> Iterator[list[Samples]]:
        """All samples in order, in groups of a bounded size and of one set of times."""
        group: list[Samples] = []
        longest = 0
        for item in self:
            size = item.n_points * max(len(item.times), 1)
            full = (len(group) + 1) * max(longest, size) > POINTS_PER_BATCH
            if group and (full or item.times != group[0].times):
                yield group
                group, longest = [], 0
            group.append(item)
            longest = max(longest, size)
        yield group


class _Stored(NamedTuple):
    offset: int
    shape: torch.Size
    dtype: torch.dtype


def store(chunks: Iterable[Samples]) -> Dataset:
    """Keeps the first `MEMORY_BYTES` in memory, and the rest in a temporary file that is mapped.

    Either way a source is parsed once. A mesh that every sample repeats is kept once.
    """
    items: list[Samples] = []
    stored: list[tuple[Samples, str, _Stored]] = []
    size, file = 0, None
    for item in (chunk[i : i + 1] for chunk in chunks for i in range(len(chunk))):
        if items and item.wall is not None and np.array_equal(item.wall, items[0].wall):
            item = replace(item, wall=items[0].wall)
        for name, tensor in item.tensors.items():
            first = items[0].tensors.get(name) if items and name in SHAREABLE else None
            if first is not None and _same(first, tensor):
                item.tensors[name] = first
            elif (size := size + tensor.nbytes) > MEMORY_BYTES and items:
                file = file or tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
                stored.append((item, name, _append(file, tensor)))
                item.tensors[name] = torch.empty(0)
        items.append(item)

    if file:
        with file:  # the mapping outlives it
            file.flush()
            mapped = torch.from_numpy(np.memmap(file, np.uint8, mode="r+"))
        for item, name, (offset, shape, dtype) in stored:
            end = offset + shape.numel() * dtype.itemsize
            item.tensors[name] = mapped[offset:end].view(dtype).view(shape)
    return Dataset.of(items)


def _same(a: Tensor, b: Tensor) -> bool:
    """Through NumPy, since torch's threads would go on spinning on the cores that read files."""
    return a.shape == b.shape and (a.data_ptr() == b.data_ptr() or np.array_equal(a, b))


def _append(file: IO[bytes], tensor: Tensor) -> _Stored:
    file.write(bytes(-file.tell() % 8))
    offset = file.tell()
    file.write(tensor.contiguous().numpy().data)
    return _Stored(offset, tensor.shape, tensor.dtype)
