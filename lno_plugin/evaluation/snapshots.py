"""Training examples on one mesh, stacked, and their POD."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..baselines.inputs import UnsuitableError
from ..data import Dataset, Samples

MAX_VALUES = 2**27  # of the training samples that are held; later ones are left out
MAX_RANK = 512
_ROUNDING = 8  # modes smaller than so many roundings of the largest are left out


class Snapshots(NamedTuple):
    """Training examples on one mesh, stacked."""

    pos: Tensor
    query: Tensor
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, examples: Dataset) -> Snapshots:
        first = examples[[0]]
        names = sorted(first.tensors.keys() & {"x", "params", "y"})
        count = MAX_VALUES // sum(first.tensors[name].numel() for name in names)
        snapshots = cls(first.tensors["pos"], first.output_pos, {})
        batches = list(examples.subset(range(min(len(examples), max(count, 2)))).batches())
        for batch in batches:
            snapshots.check(batch)
        return snapshots._replace(
            tensors={
                name: torch.cat([b.tensors[name] for b in batches]).nan_to_num() for name in names
            }
        )

    def check(self, batch: Samples) -> None:
        pairs = (self.pos, batch.tensors["pos"]), (self.query, batch.output_pos)
        if batch.tensors.keys() & {"mask", "query_mask"} or not all(
            own.shape[1:] == other.shape[1:] and (own == other).all() for own, other in pairs
        ):
            raise UnsuitableError("it needs all samples on one mesh")

    def features(self, tensors: dict[str, Tensor]) -> Tensor:
        """Inputs and parameters as rows, in which every channel counts the same."""
        parts = []
        for name in sorted(self.tensors.keys() - {"y"}):
            known = self.tensors[name]
            spread, mean = torch.std_mean(known.flatten(0, -2), dim=0, correction=0)
            scaled = (tensors[name] - mean) / spread.where(spread > 0, torch.inf)
            parts.append(scaled.flatten(1).float() / known.shape[1:-1].numel() ** 0.5)
        if not parts:
            raise UnsuitableError("it needs inputs or parameters")
        return torch.cat(parts, dim=1)


def pod(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Scores of unit variance and modes, whose product is close to the centred `rows`."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        left, sizes, right = torch.svd_lowrank(rows, min(MAX_RANK, *rows.shape))
    is_real = sizes >= _ROUNDING * torch.finfo(rows.dtype).eps * sizes[0]
    left, sizes, right = left[:, is_real], sizes[is_real], right[:, is_real]
    return left * len(rows) ** 0.5, sizes[:, None] * right.T / len(rows) ** 0.5
