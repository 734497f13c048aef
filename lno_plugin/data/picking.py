"""Some of a batch's observed points, or of its queries."""

import numpy as np
import torch
from torch import Tensor

from .samples import QUERIED, Samples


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
    """With at most `count` of its queries, at random; padding is taken last."""
    total = batch.y.shape[1]
    if total <= count:
        return batch
    if (real := batch.output_mask) is None:
        index = torch.from_numpy(rng.choice(total, count, replace=False, shuffle=False))
    else:
        index = (torch.from_numpy(rng.random(real.shape)) + real).topk(count, sorted=False).indices
    return pick(with_queries(batch), QUERIED, index)
