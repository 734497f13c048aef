"""Batches of readings, parted so that work on the sensors' positions is done once."""

from collections.abc import Callable, Iterator
from itertools import groupby

import torch
from torch import Tensor

from ..data import Samples

_POSITIONS = ("pos", "mask", "query", "query_mask")


def by_layout(batch: Samples) -> Iterator[Samples]:
    """Runs of samples that share their sensors and their queries. No sensor is padding."""
    own = [t for name, t in batch.tensors.items() if name in _POSITIONS and len(t) > 1]
    # Positions that are differentiated by must each take part.
    is_traced = any(t.requires_grad for t in own)

    def layout(index: int) -> object:
        return index if is_traced else [t[index].numpy().tobytes() for t in own]

    for _, run in groupby(range(len(batch)), layout):
        part = batch[list(run)]
        part = part.updated(**{n: t[:1] for n, t in part.tensors.items() if n in _POSITIONS})
        if (mask := part.tensors.get("mask")) is not None:
            real = {name: part.tensors[name][:, mask[0]] for name in ("pos", "x")}
            part = part.updated(
                **real, query=part.output_pos, query_mask=part.output_mask, mask=None
            )
        yield part


def for_each_layout(predictor: Callable[[Samples], Tensor], batch: Samples) -> Tensor:
    return torch.cat([predictor(part) for part in by_layout(batch)])
