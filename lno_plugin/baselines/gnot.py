"""GNOT (Hao et al., ICML 2023, arXiv 2302.14376)."""

import torch
from torch import Tensor, nn

from ..nn.fast.products import ExactLinear, Linear
from ..nn.limits import check_counts, check_heads, check_limits
from ..nn.padding import zero_padding
from ..nn.shapes import check_real
from .inputs import join, masked_weights, mlp


class GNOT(nn.Module):
    """A Transformer on the queries with normalised linear attention: across to the observed
    points, then among the queries. Position gates its feed-forward experts.

    It has the calls of `LNO`, but an answer depends on which other queries are asked.

    Args:
        n_experts: Feed-forward networks in each layer; more suit domains with unlike regions.
    """

    answers_anywhere = True
    never_waits = True

    def __init__(
        self,
        *,
        in_channels: int,
        out_channels: int,
        pos_dim: int,
        param_channels: int = 0,
        query_channels: int = 0,
        hidden_channels: int = 32,
        n_layers: int = 2,
        n_heads: int = 2,
        n_experts: int = 1,
    ) -> None:
        super().__init__()
        width = hidden_channels
        check_counts(hidden_channels=width, n_layers=n_layers, n_heads=n_heads, n_experts=n_experts)
        check_heads(width, n_heads)
        channels = 2 * pos_dim + in_channels + param_channels + query_channels + out_channels
        squares = 8 * n_layers * (1 + n_experts) + 5
        check_limits(n_layers * n_experts, parameters=width * (squares * width + channels))
        self.embed_points = mlp(pos_dim + in_channels, width, width, 2)
        self.embed_queries = mlp(pos_dim + param_channels + query_channels, width, width, 2)
        self.blocks = nn.ModuleList(
            _Block(width, n_heads, n_experts, pos_dim) for _ in range(n_layers)
        )
        self.head = nn.Sequential(Linear(width, width), nn.GELU(), ExactLinear(width, out_channels))

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor,
        query: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
        params: Tensor | None = None,
        query_features: Tensor | None = None,
        query_mask: Tensor | None = None,
    ) -> Tensor:
        check_real(
            x=x, pos=pos, query=query, weights=weights, params=params, query_features=query_features
        )
        if query is None:
            query, query_mask = pos, mask
        points = self.embed_points(zero_padding(join(2 * pos - 1, x), mask))
        per_sample = None if params is None else params[:, None]
        known = zero_padding(join(2 * query - 1, per_sample, query_features), query_mask)
        counts = mask if weights is None else masked_weights(weights, mask)
        h = self.embed_queries(known)
        for block in self.blocks:
            h = block(h, known[..., : query.shape[-1]], points, counts, query_mask)
        return self.head(h)


class _Block(nn.Module):
    def __init__(self, width: int, n_heads: int, n_experts: int, pos_dim: int) -> None:
        super().__init__()
        self.across, self.among = _Attention(width, n_heads), _Attention(width, n_heads)
        self.first, self.second = (_Experts(width, n_experts, pos_dim) for _ in range(2))

    def forward(
        self, h: Tensor, query: Tensor, points: Tensor, counts: Tensor | None, real: Tensor | None
    ) -> Tensor:
        h = h + self.across(h, points, counts)
        h = h + self.first(h, query)
        h = h + self.among(h, h, real)
        return h + self.second(h, query)


class _Attention(nn.Module):
    """q̃ + Σ (q̃·k̃) v / Σ q̃·k̃, where q̃ and k̃ are softmaxes over each head's channels."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.q = nn.Sequential(nn.LayerNorm(width), Linear(width, width))
        self.kv = nn.Sequential(nn.LayerNorm(width), Linear(width, 2 * width))
        self.output = Linear(width, width)

    def forward(self, h: Tensor, source: Tensor, counts: Tensor | None) -> Tensor:
        q, k, v = (
            part.unflatten(-1, (self.n_heads, -1)).transpose(1, 2)
            for part in (self.q(h), *self.kv(source).chunk(2, dim=-1))
        )
        q, k = q.softmax(-1), k.softmax(-1)
        if counts is not None:
            k = k * torch.atleast_2d(counts)[:, None, :, None].to(k.dtype)
        attended = q + q @ (k.mT @ v) / (q @ k.sum(2)[..., None])
        return self.output(attended.transpose(1, 2).flatten(2))


class _Experts(nn.Module):
    def __init__(self, width: int, n_experts: int, pos_dim: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.experts = nn.ModuleList(
            mlp(width, 2 * width, width, 1, Linear) for _ in range(n_experts)
        )
        self.gate = mlp(pos_dim, width, n_experts, 1) if n_experts > 1 else None

    def forward(self, h: Tensor, query: Tensor) -> Tensor:
        h = self.norm(h)
        if self.gate is None:
            return self.experts[0](h)
        opinions = torch.stack([expert(h) for expert in self.experts], dim=-1)
        return (opinions * self.gate(query).softmax(-1)[..., None, :]).sum(-1)
