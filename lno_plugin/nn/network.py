"""Embed, encode, transform, decode: the operator's two passes over tiles of points."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from . import phca
from .fast.sharding import merge_across
from .fast.tiling import Points, Tiles
from .stages import Frame, Stage, add
from .trunks import Trunk


class Network(nn.Module):
    """Each point carries a stream h from stage to stage. It depends on the point's position and
    on the tokens, never on its own observed value, so any query has one too."""

    def __init__(
        self,
        trunk: Trunk,
        branch: nn.Module,
        stages: Sequence[Stage],
        head: nn.Module,
        embed_params: nn.Module | None = None,
        embed_features: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.branch = branch
        self.stages = cast(Sequence[Stage], nn.ModuleList(stages))
        self.head = head
        self.embed_params = embed_params
        self.embed_features = embed_features

    def encode(self, tiles: Tiles, params: Tensor | None, ranks: Any = None) -> Tensor:
        """Every stage's latent. Leaves what `decode` can use in `tiles`, if it fits."""
        pos, places = tiles.items[0].pos, self.trunk.token_places()
        z = None if self.embed_params is None else self.embed_params(params)[:, None]
        latents: tuple[Tensor, ...] = ()
        for stage in self.stages:
            pooled = self._pool(tiles, latents)
            pooled = pooled if ranks is None else merge_across(pooled, ranks)
            # The fused attention kernels have no second derivative.
            with sdpa_kernel(SDPBackend.MATH) if pos.requires_grad else nullcontext():
                z, latent = stage.transform(pooled.mean().to(pos.dtype), z, places)
            latents += (latent,)
        return torch.stack(latents, dim=1)

    def decode(self, tiles: Tiles, latent: Tensor, features: Tensor | None) -> Tensor:
        latents = latent.unbind(1)
        answers = [
            tiles.run(self, self._answer, tile, latents, tile_features)
            for tile, tile_features in zip(tiles.items, tiles.split(features), strict=True)
        ]
        return torch.cat(answers, dim=1)

    def frame(self, tile: Points) -> Frame:
        """The work that depends on positions alone."""
        if tile.frame is not None:
            return tile.frame
        scores = self.trunk(tile.pos)
        decoded = tile.answered or len(self.stages) > 1
        return Frame(
            phca.over_points(scores.encode, tile.log_weights) if tile.observed else None,
            phca.over_tokens(scores.decode) if decoded else None,
            scores.waves,
        )

    def _pool(self, tiles: Tiles, latents: tuple[Tensor, ...]) -> phca.Pooled:
        pooled = None
        for index, tile in enumerate(tiles.items):
            part, advanced = tiles.run(self, self._pool_tile, tile, latents)
            pooled = part if pooled is None else pooled.merge(part)
            if tiles.keep_streams:
                tiles.items[index] = advanced
        return cast(phca.Pooled, pooled)

    def _pool_tile(self, tile: Points, latents: tuple[Tensor, ...]) -> tuple[phca.Pooled, Points]:
        depth, frame = len(latents), self.frame(tile)
        h = self._stream(tile, frame, latents)
        values = self.branch(_observations(tile)) if tile.values is None else tile.values
        pooled = self.stages[depth].encode(frame, add(h, values))
        if depth + 1 == len(self.stages):
            frame, values = frame._replace(kernel=None), None
        return pooled, tile._replace(frame=frame, values=values, stream=h, depth=depth)

    def _answer(self, tile: Points, latents: tuple[Tensor, ...], features: Tensor | None) -> Tensor:
        tile = tile._replace(observed=False)
        h = cast(Tensor, self._stream(tile, self.frame(tile), latents))
        if self.embed_features is not None:
            h = h + self.embed_features(features)
        return self.head(h)

    def _stream(self, tile: Points, frame: Frame, latents: tuple[Tensor, ...]) -> Tensor | None:
        """The stream after one stage for each of `latents`, from wherever the tile has got to."""
        h = tile.stream
        for depth in range(tile.depth, len(latents)):
            h = self.stages[depth].decode(frame, latents[depth], h)
        return h


def _observations(tile: Points) -> Tensor:
    if tile.x is None:
        return tile.pos
    return torch.cat([tile.pos.expand(tile.x.shape[0], -1, -1), tile.x], dim=-1)
