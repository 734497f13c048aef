"""How work on many points is cut up: tiles that stay in cache, what is kept from stage to stage,
and what backward recomputes."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from ..phca import Pooled
from ..sizes import Sizes
from ..trunk import Coupling, Trunk
from . import private
from .recomputing import recomputed
from .room import room_on
from .sharding import merge_across

# Each stage's `decode`, with the latent that it reads.
Steps = tuple[tuple[Callable[..., Tensor], Tensor], ...]

MIN_TILE_SIZE = 256


class Points(NamedTuple):
    """Observed points, queries, or both. Every tensor is (batch or 1, points, channels)."""

    pos: Tensor
    observed: bool
    answered: bool
    log_weights: Tensor | None = None
    x: Tensor | None = None
    couplings: list[Coupling] | None = None  # of an earlier tiling, which is then followed


class Footprint(NamedTuple):
    """What a model takes up for each point of each sample, in tensor elements."""

    width: int  # one activation
    streams: int  # the coupling, and the streams of all stages
    activations: int  # all that backward needs
    n_stages: int

    @classmethod
    def of(cls, sizes: Sizes, width: int) -> Footprint:
        """For a model that decodes `width` channels at each point."""
        streams = sizes.n_stages * (width + sizes.n_latents)
        activations = 6 * width * (sizes.n_stages + sizes.mlp_layers + 1)
        return cls(width, streams, activations, sizes.n_stages)


class _Keep(NamedTuple):
    """What a tile keeps of one stage's work, for later ones."""

    to_decode: bool  # its stream, and the coupling but for its kernel
    to_encode: bool  # the kernel too


class _Tile(NamedTuple):
    """Backward keeps the tile whose work it will repeat, so a tile must not refer to its `Tiles`:
    they hold the results, which would then never be freed."""

    trunk: Trunk
    pos: Tensor
    log_weights: Tensor | None
    x: Tensor | None
    # Kept from earlier work, if there is room:
    coupling: Coupling | None
    h: Tensor | None = None
    depth: int = 0  # the steps that h has taken

    def couple(self, to_encode: bool, to_decode: bool) -> Coupling:
        if self.coupling is not None:
            return self.coupling
        return self.trunk.couple(self.pos, self.log_weights, to_encode, to_decode)

    def stream(self, coupling: Coupling, steps: Steps) -> Tensor | None:
        h = self.h
        for decode, latent in steps[self.depth :]:
            h = decode(coupling, latent, h)
        return h

    def pool(self, steps: Steps, branch: Any, encode: Any, keep: _Keep) -> tuple[Pooled, _Tile]:
        """Pools Y in the first stage and h in later ones. Also gives the tile to go on with."""
        coupling = self.couple(to_encode=True, to_decode=len(steps) > 0 or keep.to_decode)
        h = self.stream(coupling, steps)
        pooled = encode(coupling, branch(self.pos, self.x) if h is None else h)
        if not keep.to_decode:
            return pooled, self
        if not keep.to_encode:
            coupling = coupling._replace(kernel=None)
        return pooled, self._replace(coupling=coupling, h=h, depth=len(steps))

    def answer(self, steps: Steps, read_out: Any, features: Tensor | None) -> Tensor:
        coupling = self.couple(to_encode=False, to_decode=True)
        return read_out(self.stream(coupling, steps), features)


class Tiles:
    """A batch's points in one pass through a `Network`, in tiles of at most `size`.

    `embed` and `advance` only note what is to be done at each point. `pool` and `answer` do it,
    one tile at a time, from wherever that tile's kept results leave off.
    """

    def __init__(
        self,
        network: nn.Module,
        points: Points,
        batch: int,
        footprint: Footprint,
        size: int | None,
        ranks: Any = None,
    ) -> None:
        self._points, self._ranks, self._n_stages = points, ranks, footprint.n_stages
        self._steps: Steps = ()
        self._count, self._keeps, self._recomputes = 1, True, False
        # An exported program is one graph for any number of points.
        if not torch.compiler.is_exporting():
            self._plan(points.pos, batch, footprint, size)
        self._run: Any = partial(recomputed, network) if self._recomputes else _run_plainly
        if points.couplings:
            self._count = len(points.couplings)
        parts = map(self._split, (points.pos, points.log_weights, points.x))
        couplings = points.couplings or self._split(None)
        trunk = cast(Trunk, network.trunk)
        self._tiles = [_Tile(trunk, *tile) for tile in zip(*parts, couplings, strict=True)]

    def coupled(self) -> Points:
        """The points with all work on their positions done, if there is room to keep it."""
        if not self._keeps:
            return self._points
        to_decode = self._points.answered or self._n_stages > 1
        couplings = [tile.couple(self._points.observed, to_decode) for tile in self._tiles]
        return self._points._replace(couplings=couplings)

    def embed(self, branch: Callable[[Tensor, Tensor | None], Tensor]) -> None:
        """Y = branch(pos, x)."""
        self._branch = branch

    def advance(self, decode: Callable[..., Tensor], latent: Tensor) -> None:
        """h ← decode(coupling, latent, h)."""
        self._steps += ((decode, latent),)

    def pool(self, encode: Callable[[Coupling, Tensor], Pooled]) -> Tensor:
        """The mean of encode(coupling, Y) over all points, those of other ranks included. After
        an `advance`, that of encode(coupling, h)."""
        is_last = len(self._steps) + 1 == self._n_stages
        keep = _Keep(
            to_decode=self._keeps and (self._points.answered or not is_last),
            to_encode=self._keeps and not is_last,
        )
        cases = [(tile, self._steps, self._branch, encode, keep) for tile in self._tiles]
        # Merged as they come, for the reason that `_joined` gives.
        results = iter(self._run(_Tile.pool, cases))
        pooled, first = next(results)
        self._tiles = [first]
        for part, tile in results:
            pooled = pooled.merge(part)
            self._tiles.append(tile)
        if self._ranks is not None:
            pooled = merge_across(pooled, self._ranks)
        return pooled.mean().to(self._points.pos.dtype)

    def answer(self, read_out: Callable[..., Tensor], features: Tensor | None) -> Tensor:
        """read_out(h, features) at all points."""
        pairs = zip(self._tiles, self._split(features), strict=True)
        cases = [(tile, self._steps, read_out, tile_features) for tile, tile_features in pairs]
        answers = iter(self._run(_Tile.answer, cases))
        return next(answers) if self._count == 1 else _joined(answers, self._points.pos.shape[1])

    def _plan(self, pos: Tensor, batch: int, footprint: Footprint, size: int | None) -> None:
        room, n_points = room_on(pos.device), max(pos.shape[1], 1)
        size = size or max(room.tile // (batch * footprint.width), MIN_TILE_SIZE)
        if n_points > size:
            self._count = len(range(0, n_points, size))
        rows = batch * n_points
        # Streams that are not kept between stages are replayed from positions and latents.
        self._keeps = footprint.streams * rows <= room.kept
        self._recomputes = (
            footprint.activations * rows > room.kept
            and torch.is_grad_enabled()
            and not private.is_transforming()
        )

    def _split(self, whole: Tensor | None) -> list[Any]:
        if self._count == 1 or whole is None:
            return [whole] * self._count
        size = (whole.shape[1] + self._count - 1) // self._count
        return list(whole.split(size, dim=1))


def _joined(parts: Iterator[Tensor], n_points: int) -> Tensor:
    """Each is copied as it comes, unless autograd needs it. Small parts that were kept would
    settle between the tiles' freed activations, and the heap would grow with every tile."""
    first = next(parts)
    if first.requires_grad or torch.compiler.is_compiling() or private.is_transforming():
        return torch.cat([first, *parts], dim=1)
    whole = first.new_empty(len(first), n_points, first.shape[2])
    for place, part in zip(whole.split(first.shape[1], dim=1), chain([first], parts), strict=True):
        place.copy_(part)
    return whole


def _run_plainly(work: Callable[..., Any], cases: list[tuple]) -> Iterator[Any]:
    return (work(*case) for case in cases)
