"""How work on many points is cut up: tiles that stay in cache, and what backward recomputes.

None of it changes a result beyond rounding.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

from ..stages import Frame
from . import private

T = TypeVar("T")

# Both count tensor elements. A GPU needs large tiles to stay busy, and has memory to spare.
TILE_ELEMENTS = {"cpu": 2**20, "accelerator": 2**26}
KEPT_ELEMENTS = {"cpu": 2**27, "accelerator": 2**30}
MIN_TILE_SIZE = 256


class Points(NamedTuple):
    """Observed points, queries, or both. Every tensor is (batch or 1, points, channels)."""

    pos: Tensor
    observed: bool
    answered: bool
    log_weights: Tensor | None = None
    x: Tensor | None = None
    # Kept from earlier work, if there is room:
    frame: Frame | None = None
    values: Tensor | None = None  # the branch's embedding
    stream: Tensor | None = None  # as it enters stage number `depth`
    depth: int = 0


class Footprint(NamedTuple):
    """Tensor elements for each point of each sample."""

    width: int  # one activation
    streams: int  # the frame, and the streams of all stages
    activations: int  # all that backward needs


class Tiles:
    """A batch's points in tiles of at most `size`, and how much of the work on them is kept.

    `frames` are those of an earlier tiling of the same points, which is then followed.
    """

    def __init__(
        self,
        points: Points,
        batch: int,
        footprint: Footprint,
        size: int | None,
        frames: list[Frame] | None = None,
    ) -> None:
        self.batch, self.count, self.keep_streams, self.recompute = batch, 1, True, False
        # An exported program is one graph for any number of points.
        if not torch.compiler.is_exporting():
            self._plan(points.pos, footprint, size)
        self.count = len(frames) if frames else self.count
        self.items = [Points(*tile) for tile in zip(*map(self.split, points), strict=True)]
        for index, frame in enumerate(frames or []):
            self.items[index] = self.items[index]._replace(frame=frame)

    def _plan(self, pos: Tensor, footprint: Footprint, size: int | None) -> None:
        kind, n_points = "cpu" if pos.is_cpu else "accelerator", max(pos.shape[1], 1)
        size = size or max(TILE_ELEMENTS[kind] // (self.batch * footprint.width), MIN_TILE_SIZE)
        if n_points > size:
            self.count = len(range(0, n_points, size))
        rows = self.batch * n_points
        # Streams that are not kept between stages are replayed from positions and latents.
        self.keep_streams = footprint.streams * rows <= KEPT_ELEMENTS[kind]
        self.recompute = (
            footprint.activations * rows > KEPT_ELEMENTS[kind]
            and torch.is_grad_enabled()
            and not private.is_transforming()
        )

    def split(self, whole: Any) -> list[Any]:
        """Each tile's share of a per-point tensor."""
        if self.count > 1 and isinstance(whole, Tensor):
            return list(whole.split(-(-whole.shape[1] // self.count), dim=1))
        return [whole] * self.count

    def run(self, network: nn.Module, function: Callable[..., T], *arguments: Any) -> T:
        """A network's work on one tile; its activations are dropped if all tiles' are too many."""
        if not self.recompute:
            return function(*arguments)
        if not torch.compiler.is_compiling():
            function = _with_present_weights(network, function)
        return checkpoint(function, *arguments, use_reentrant=False)


def _with_present_weights(network: nn.Module, function: Callable[..., T]) -> Callable[..., T]:
    """By the time that backward recomputes, a caller's `functional_call` has taken back the
    weights that it lent to the network."""
    work = _Work(network, function)
    weights = dict(work.named_parameters()) | dict(work.named_buffers())
    return lambda *arguments: functional_call(work, weights, arguments)


class _Work(nn.Module):
    def __init__(self, network: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.forward = network, function
