"""Flat rows that belong to samples of any sizes, as dense padded batches.

Shapes depend on the samples' sizes, so the host has to read those. `count_rows` does that, and
nothing else here waits for a device.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

# A group may pad by this share, plus so many rows as cost about what another call would.
PADDING_SHARE = 0.25
FREE_ROWS = 2048


class Group(NamedTuple):
    """Samples that are padded to one length."""

    samples: Tensor  # (group,), which samples
    rows: Tensor  # (group, longest), their rows; padding repeats some real row
    mask: Tensor | None  # (group, longest), or None if the samples are of one size

    def pad(self, flat: Tensor | None) -> Any:
        """(group, longest, ...) from (rows, ...); None stays None."""
        if flat is None:
            return None
        return flat.index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)


class Ragged:
    """Finds each sample's rows. `owner` gives each row's sample, in any order, and `sizes`, on the
    host, how many rows each sample has."""

    def __init__(self, owner: Tensor, sizes: Tensor) -> None:
        self.sizes = sizes
        owners, self._order = owner.sort(stable=True)
        bounds = torch.searchsorted(owners, torch.arange(len(sizes) + 1, device=owner.device))
        self._starts, self._sizes_on_device = bounds[:-1], bounds.diff()

    def whole(self) -> Group:
        """All samples, padded to the largest."""
        return self._group(torch.arange(len(self.sizes), device=self._order.device), self.sizes)

    def groups(self) -> list[Group]:
        """The samples that have rows, with those of like size together: cost follows the total."""
        sizes = self.sizes[self.sizes > 0].sort(descending=True).values
        samples = self._sizes_on_device.argsort(descending=True, stable=True)[: len(sizes)]
        lengths = _group_lengths(sizes.tolist())
        return list(map(self._group, samples.split(lengths), sizes.split(lengths), strict=True))

    def _group(self, samples: Tensor, sizes: Tensor) -> Group:
        slots = torch.arange(int(sizes.max()), device=samples.device)
        rows = self._order[(self._starts[samples, None] + slots).clamp_max(len(self._order) - 1)]
        if sizes.min() == sizes.max():
            return Group(samples, rows, None)
        return Group(samples, rows, slots < self._sizes_on_device[samples, None])


def count_rows(*owners: Tensor, samples: int = 0) -> list[Tensor]:
    """For each of `owners`, the rows that it gives each sample, of `samples` or more.

    The counts are on the host, which waits for the device once for all of them.
    """
    on_host = torch.cat(owners).cpu()
    if len(on_host) and on_host.min() < 0:
        raise ValueError(f"expected a batch vector of graph indices, got {on_host.min()} in it")
    return [part.bincount(minlength=samples) for part in on_host.split([len(o) for o in owners])]


def gather(parts: list[Tensor], places: list[Tensor], count: int) -> Tensor:
    """`count` rows, with each part's added at its places: padding that is zero adds nothing."""
    rows = torch.cat(parts)
    return rows.new_zeros(count, *rows.shape[1:]).index_add_(0, torch.cat(places), rows)


def _group_lengths(sizes: list[int]) -> list[int]:
    """How many of the samples, largest first, go into each group."""
    lengths: list[int] = []
    longest = real = 0
    for size in sizes:
        allowed_rows = (1 + PADDING_SHARE) * (real + size) + FREE_ROWS
        if lengths and (lengths[-1] + 1) * longest <= allowed_rows:
            lengths[-1] += 1
            real += size
        else:
            lengths.append(1)
            longest = real = size
    return lengths
