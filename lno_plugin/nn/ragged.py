"""Flat rows that belong to samples of any sizes, as dense padded batches."""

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

    def unpad(self, dense: Tensor) -> Tensor:
        """The real rows of (group, longest, ...), sample by sample."""
        return dense.flatten(0, 1) if self.mask is None else dense[self.mask]


class Ragged:
    """Finds each sample's rows. `owner` gives each row's sample, in any order."""

    def __init__(self, owner: Tensor, count: int = 0) -> None:
        self.sizes = owner.bincount(minlength=count)
        self._order = owner.argsort(stable=True)
        self._starts = self.sizes.cumsum(0) - self.sizes

    def whole(self) -> Group:
        """All samples, padded to the largest."""
        return self._group(torch.arange(len(self.sizes), device=self.sizes.device))

    def groups(self) -> list[Group]:
        """The samples that have rows, with those of like size together: cost follows the total."""
        sizes, samples = self.sizes.sort(descending=True, stable=True)
        lengths: list[int] = []
        longest = real = 0
        for size in sizes[sizes > 0].tolist():
            allowed_rows = (1 + PADDING_SHARE) * (real + size) + FREE_ROWS
            if lengths and (lengths[-1] + 1) * longest <= allowed_rows:
                lengths[-1] += 1
                real += size
            else:
                lengths.append(1)
                longest = real = size
        return [self._group(group) for group in samples[: sum(lengths)].split(lengths)]

    def _group(self, samples: Tensor) -> Group:
        sizes = self.sizes[samples, None]
        slots = torch.arange(int(sizes.max()), device=sizes.device)
        rows = self._order[(self._starts[samples, None] + slots).clamp_max(len(self._order) - 1)]
        mask = slots < sizes
        return Group(samples, rows, None if mask.all() else mask)


def gather(parts: list[Tensor], places: list[Tensor], count: int) -> Tensor:
    """`count` rows, with each part's at its places and zeros elsewhere."""
    rows = torch.cat(parts)
    return rows.new_zeros(count, *rows.shape[1:]).index_copy(0, torch.cat(places), rows)
