"""How work on many points is cut up: tiles that stay in cache, and what backward recomputes.

None of it changes a result beyond rounding.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .stages import Stream

T = TypeVar("T")

# Both count tensor elements. A GPU needs large tiles to stay busy, and has memory to spare.
TILE_ELEMENTS = {"cpu": 2**20, "accelerator": 2**26}
KEPT_ELEMENTS = {"cpu": 2**27, "accelerator": 2**30}
MIN_TILE_SIZE = 256


class Points(NamedTuple):
    """Observed points or queries. Every tensor is (batch or 1, points, channels)."""

    pos: Tensor
    x: Tensor | None = None
    log_weights: Tensor | None = None
    values: Tensor | None = None  # the branch's embedding, if kept
    stream: Stream | None = None  # if kept, as it enters stage number `depth`
    depth: int = 0


class Footprint(NamedTuple):
    """Tensor elements for each point of each sample."""

    width: int  # one activation
    streams: int  # the streams of all stages
    activations: int  # all that backward needs


class Tiles:
    """A batch's points in tiles of at most `size`, and how much of the work on them is kept."""

    def __init__(self, points: Points, batch: int, footprint: Footprint, size: int | None) -> None:
        n_points = max(points.pos.shape[1], 1)
        kind = "cpu" if points.pos.device.type == "cpu" else "accelerator"
        size = size or max(TILE_ELEMENTS[kind] // (batch * footprint.width), MIN_TILE_SIZE)
        affordable = KEPT_ELEMENTS[kind] // (batch * n_points)

        self.batch = batch
        self.count = -(-n_points // size)
        self.items = [Points(*fields) for fields in self.split(points)]
        # Streams that are not kept between stages are replayed from positions and latents.
        self.keep_streams = footprint.streams <= affordable
        self.recompute = (
            footprint.activations > affordable
            and torch.is_grad_enabled()
            and not torch._C._are_functorch_transforms_active()  # they refuse checkpoints
        )

    def split(self, whole: Any) -> list[Any]:
        """Each tile's share of a per-point tensor, or of a tuple of them."""
        if self.count > 1 and isinstance(whole, Tensor):
            return list(whole.split(-(-whole.shape[1] // self.count), dim=1))
        if self.count > 1 and isinstance(whole, tuple):
            return list(zip(*map(self.split, whole), strict=True))
        return [whole] * self.count

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Work on one tile; its activations are dropped if all tiles' would be too many."""
        if self.recompute:
            return checkpoint(function, *arguments, use_reentrant=False, preserve_rng_state=False)
        return function(*arguments)
