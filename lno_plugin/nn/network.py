"""The operator's equations: embed, encode, transform, decode."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from .conditioning import Conditioning
from .fast.products import ExactLinear
from .fast.tiling import Tiles
from .sizes import Sizes
from .stages import Stage
from .trunk import Trunk


class Network(nn.Module):
    """With S the trunk's scores of positions against tokens, and Y the branch's embedding of the
    observations, each stage computes

        Z ← transform(Z + softmax(S over the points)ᵀ (Y + h))
        h ← decode(h, softmax(S over the tokens) Z)

    and the head reads the last h. This stream h depends on a point's position and on the tokens,
    never on the point's own observed value, so any query has one too.

    `Tiles` hold the points' S, Y and h, and decide when each is computed.
    """

    def __init__(
        self,
        sizes: Sizes,
        trunk: Trunk,
        branch: nn.Module,
        stages: list[Stage],
        head: nn.Module,
        conditioning: Conditioning | None = None,
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.branch = branch
        self.stages = cast(Sequence[Stage], nn.ModuleList(stages))
        self.head = head
        self.embed_params = _optional_linear(sizes.param_channels, sizes.hidden_channels)
        self.embed_features = _optional_linear(sizes.query_channels, sizes.point_channels)
        self.conditioning = conditioning

    def forward(
        self, observed: Tiles, queries: Tiles | None, params: Tensor | None, features: Tensor | None
    ) -> Tensor:
        """The solution at the queries, or at the observed points."""
        latents = self.encode(observed, params)
        if queries is None:  # `encode` has decoded at the observed points already
            return observed.answer(self._read_out, features)
        return self.decode(queries, latents, features)

    def encode(self, observed: Tiles, params: Tensor | None) -> list[Tensor]:
        """Each stage's latent (batch, tokens, channels): all that a query needs of the sample."""
        observed.embed(self._embed)
        z = None if self.embed_params is None else self.embed_params(params)[:, None]
        places = self.trunk.token_places()
        latents: list[Tensor] = []
        modulations = self.conditioning(params) if self.conditioning else [None] * len(self.stages)
        pooled_y = observed.pool(self.stages[0].encode)  # the same in every stage
        for stage, steered in zip(self.stages, modulations, strict=True):
            pooled = (pooled_y + observed.pool(stage.encode)) if latents else pooled_y
            z, latent = stage.transform(pooled, z, places, steered)
            observed.advance(stage.decode, latent)
            latents.append(latent)
        return latents

    def decode(self, queries: Tiles, latents: Sequence[Tensor], features: Tensor | None) -> Tensor:
        """The solution at the queries, from the result of `encode`."""
        for stage, latent in zip(self.stages, latents, strict=True):
            queries.advance(stage.decode, latent)
        return queries.answer(self._read_out, features)

    def _embed(self, pos: Tensor, x: Tensor | None) -> Tensor:
        if x is None:
            return self.branch(pos)
        return self.branch(torch.cat([pos.expand(x.shape[0], -1, -1), x], dim=-1))

    def _read_out(self, h: Tensor, features: Tensor | None) -> Tensor:
        if self.embed_features is not None:
            h = h + self.embed_features(features)
        return self.head(h)


def _optional_linear(channels: int, width: int) -> nn.Module | None:
    return ExactLinear(channels, width, bias=False) if channels else None
