"""Embed, encode, transform, decode: the operator's two passes over tiles of points."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from .phca import Pooled
from .stages import Stage, Stream
from .tiling import Points, Tiles


class Network(nn.Module):
    def __init__(
        self,
        trunk: nn.Module,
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

    def encode(self, tiles: Tiles, params: Tensor | None) -> Tensor:
        """Every stage's latent. Leaves the streams in `tiles`, if they fit, for `decode`."""
        pos = tiles.items[0].pos
        z = pos.new_zeros(tiles.batch, 1, 1)
        if self.embed_params is not None:
            z = self.embed_params(params)[:, None]
        latents: tuple[Tensor, ...] = ()
        for stage in self.stages:
            pooled = self._pool(tiles, latents).to(z.dtype)
            # The fused attention kernels have no second derivative.
            with sdpa_kernel(SDPBackend.MATH) if pos.requires_grad else nullcontext():
                z, latent = stage.transform(pooled, z)
            latents += (latent,)
        return torch.stack(latents, dim=1)

    def decode(self, tiles: Tiles, latent: Tensor, features: Tensor | None) -> Tensor:
        latents = latent.unbind(1)
        answers = [
            tiles.run(self._answer, tile, latents, tile_features)
            for tile, tile_features in zip(tiles.items, tiles.split(features), strict=True)
        ]
        return torch.cat(answers, dim=1)

    def first_stream(self, tiles: Tiles) -> Stream:
        """The work that depends on positions alone."""
        streams = [tiles.run(self._stream, tile, ()) for tile in tiles.items]
        return tuple(torch.cat(parts, dim=1) for parts in zip(*streams, strict=True))

    def _pool(self, tiles: Tiles, latents: tuple[Tensor, ...]) -> Tensor:
        pooled = None
        for index, tile in enumerate(tiles.items):
            part, advanced = tiles.run(self._pool_tile, tile, latents)
            pooled = part if pooled is None else pooled.merge(part)
            if tiles.keep_streams:
                tiles.items[index] = advanced
        return cast(Pooled, pooled).mean()

    def _pool_tile(self, tile: Points, latents: tuple[Tensor, ...]) -> tuple[Pooled, Points]:
        depth = len(latents)
        stream = self._stream(tile, latents)
        values = self.branch(_observations(tile)) if tile.values is None else tile.values
        pooled = self.stages[depth].encode(stream, values, tile.log_weights)
        needed_again = depth + 1 < len(self.stages)
        return pooled, tile._replace(
            stream=stream, depth=depth, values=values if needed_again else None
        )

    def _answer(self, tile: Points, latents: tuple[Tensor, ...], features: Tensor | None) -> Tensor:
        h = self.stages[-1].decode(self._stream(tile, latents[:-1]), latents[-1])
        if self.embed_features is not None:
            h = h + self.embed_features(features)
        return self.head(h)

    def _stream(self, tile: Points, latents: tuple[Tensor, ...]) -> Stream:
        """The stream after one stage for each of `latents`, from wherever the tile has got to."""
        stream = tile.stream or self.stages[0].enter(self.trunk(tile.pos), tile.pos)
        for depth in range(tile.depth, len(latents)):
            h = self.stages[depth].decode(stream, latents[depth])
            stream = self.stages[depth + 1].enter(h, tile.pos)
        return stream


def _observations(tile: Points) -> Tensor:
    if tile.x is None:
        return tile.pos
    return torch.cat([tile.pos.expand(len(tile.x), -1, -1), tile.x], dim=-1)
