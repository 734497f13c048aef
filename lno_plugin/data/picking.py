"""Some of a batch's observed points, or of its queries."""

import numpy as np
import torch
from torch import Tensor

from .samples import MASK_OF, OBSERVED, QUERIED, Samples


def pick(batch: Samples, names: tuple[str, ...], index: Tensor) -> Samples:
    """`index` is (points,), or (samples, points) for each sample's own."""

    def picked(tensor: Tensor) -> Tensor:
        if index.ndim == 1:
            return tensor.index_select(1, index)
        return tensor[torch.arange(len(tensor))[:, None], index]

    return batch.updated(**{n: picked(t) for n, t in batch.tensors.items() if n in names})


def with_queries(batch: Samples) -> Samples:
    return batch.updated(query=batch.output_pos, query_mask=batch.output_mask)


def thinned(batch: Samples, count: int, rng: np.random.Generator) -> Samples:
    """With at most `count` of its queries, at random; padding is taken last.

    The wall's are few beside the volume's, so they are taken first, up to half of them all.
    """
    total = batch.y.shape[1]
    if total <= count:
        return batch
    real, on_wall = batch.output_mask, batch.tensors.get("on_wall")
    if on_wall is not None:
        ranks = torch.from_numpy(rng.random(batch.y.shape[:2]))
        ranks = ranks if real is None else ranks + real
        first = torch.zeros_like(ranks).scatter(1, (ranks * on_wall).topk(count // 2).indices, 1)
        index = (ranks + first * on_wall).topk(count, sorted=False).indices
    elif real is None:
        index = torch.from_numpy(rng.choice(total, count, replace=False, shuffle=False))
    else:
        index = (torch.from_numpy(rng.random(real.shape)) + real).topk(count, sorted=False).indices
    return pick(with_queries(batch), QUERIED, index)


def with_fewer_points(item: Samples, count: int, rng: np.random.Generator) -> Samples:
    """One sample with at most `count` observed points, drawn by weight, which then count alike."""
    total = item.tensors["pos"].shape[1]
    if total <= count:
        return item
    weights, real = item.tensors.get("weights"), item.tensors.get("mask")
    if weights is None and real is None:
        index = torch.from_numpy(rng.choice(total, count, replace=False, shuffle=False))
        return pick(with_queries(item), OBSERVED, index)
    chances = torch.ones(1, total) if weights is None else weights
    chances = chances if real is None else chances.where(real, 0)
    ends = chances[0].cumsum(0, dtype=torch.float64)
    # One draw from each of `count` equal parts of the whole weight.
    draws = torch.from_numpy((np.arange(count) + rng.random(count)) / count) * ends[-1]
    index = torch.searchsorted(ends, draws, right=True).clamp_max(total - 1)
    fewer = pick(with_queries(item), OBSERVED, index)
    return fewer if weights is None else fewer.updated(weights=weights.new_ones(1, count))


def padded_to_usual_sizes(batch: Samples, always: bool) -> Samples:
    """With up to a quarter more padding, so that batches of any sizes come in a few shapes.

    Unless `always`, points that have no padding yet get none.
    """
    has_queries = "query" in batch.tensors
    sets = {"pos": OBSERVED, "query": QUERIED} if has_queries else {"pos": OBSERVED + QUERIED}
    for points, names in sets.items():
        mask, count = MASK_OF[points], batch.tensors[points].shape[1]
        if mask not in batch.tensors:
            if not (always and points == "pos"):
                continue
            batch = batch.updated(**{mask: torch.ones(len(batch), count, dtype=torch.bool)})
        step = 2 ** max(count.bit_length() - 3, 0)
        index = torch.arange(-(-count // step) * step)
        batch = pick(batch, names, index.clamp_max(count - 1))
        batch = batch.updated(**{mask: batch.tensors[mask] & (index < count)})
    return batch
