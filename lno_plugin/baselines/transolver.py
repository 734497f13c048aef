"""Transolver (Wu et al., ICML 2024, arXiv 2402.02366)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..nn.fast.products import ExactLinear, Linear, attention, is_plain
from ..nn.limits import check_counts, check_heads, check_limits
from ..nn.shapes import check_real
from .inputs import GridFinder, masked_weights, mlp, point_features

# As in PhysicsNeMo, whose outputs this model is checked against.
_EMPTY_SLICE = 1e-2
_MAX_TEMPERATURE = 5.0


class Transolver(nn.Module):
    """Transformer layers on the points, with attention between a few learned slices of them.

    It has the calls of `LNO`, but answers only at its input points. The benchmark size is
    `hidden_channels=128, n_layers=8, n_heads=8, n_slices=64`.

    Args:
        n_slices: Tokens that each head softly sorts the points into.
        mlp_ratio: The feed-forward networks' width over `hidden_channels`.
        convolve: Project with 3 × 3 convolutions, not Linears: the form for grids of 1 to 3 axes.
        min_temperature: How sharp the slices may become. PhysicsNeMo stops at the 0.5 that they
            start from; the authors' code at 0.1 on grids, and nowhere on other meshes.
        n_references: If not 0, a position is given as its distances to so many lattice points
            along each axis, as the authors do for Darcy and Navier-Stokes with 8.
    """

    never_waits = True
    references: Tensor

    def __init__(
        self,
        *,
        in_channels: int,
        out_channels: int,
        pos_dim: int,
        param_channels: int = 0,
        query_channels: int = 0,
        hidden_channels: int = 32,
        n_layers: int = 3,
        n_heads: int = 1,
        n_slices: int = 32,
        mlp_ratio: int = 1,
        convolve: bool = False,
        min_temperature: float = 0.5,
        n_references: int = 0,
    ) -> None:
        super().__init__()
        width = hidden_channels
        check_counts(n_references=n_references)
        channels = (
            (n_references**pos_dim or pos_dim) + in_channels + param_channels + query_channels
        )
        check_counts(hidden_channels=width, n_layers=n_layers, n_heads=n_heads)
        check_counts(n_slices=n_slices, mlp_ratio=mlp_ratio)
        check_heads(width, n_heads)
        head_width, taps = width // n_heads, 3**pos_dim if convolve else 1
        per_layer = (2 * taps + 1 + 2 * mlp_ratio) * width**2 + head_width * (
            n_slices + 3 * head_width
        )
        ends = width * (2 * channels + 2 * width + out_channels)
        check_limits(n_layers, parameters=n_layers * per_layer + ends)
        self.grids = GridFinder("Transolver's grid form") if convolve else None
        lattice = torch.cartesian_prod(*[torch.linspace(0, 1, n_references)] * pos_dim)
        self.register_buffer("references", lattice.view(-1, pos_dim), persistent=False)
        self.embed = mlp(channels, 2 * width, width, 1)
        self.layers = nn.ModuleList(
            _Layer(width, n_heads, n_slices, mlp_ratio, pos_dim if convolve else 0, min_temperature)
            for _ in range(n_layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), ExactLinear(width, out_channels))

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
        features = point_features("Transolver", x, pos, query, params, query_features, mask)
        if len(self.references):
            place, others = features[..., : pos.shape[-1]], features[..., pos.shape[-1] :]
            distances = (place[:, :, None] - self.references).norm(dim=-1)
            features = torch.cat([distances, others], dim=-1)
        if self.grids is None:
            return self._solve(features, _shares(weights, mask))
        grid = self.grids.find(pos, mask)
        return self._solve(features[:, grid.nodes.argsort()], sides=grid.sides)[:, grid.nodes]

    def _solve(
        self, features: Tensor, shares: Tensor | None = None, sides: Sequence[int] = ()
    ) -> Tensor:
        h = self.embed(features)
        for layer in self.layers:
            h = layer(h, shares, sides)
        return self.head(h)


def _shares(weights: Tensor | None, mask: Tensor | None) -> Tensor | None:
    """How much each point counts in a slice, 1 on average: (batch or 1, 1, 1, points)."""
    if weights is None:
        return None if mask is None else mask[:, None, None]
    weights = masked_weights(weights, mask)
    return (weights / weights.mean(-1, keepdim=True))[:, None, None]


class _Layer(nn.Module):
    """Physics-Attention, then a feed-forward network."""

    def __init__(
        self, width: int, n_heads: int, n_slices: int, mlp_ratio: int, grid_dim: int, coldest: float
    ) -> None:
        super().__init__()
        self.coldest = coldest
        head_width = width // n_heads
        self.attention_norm = nn.LayerNorm(width)
        # Gives both what the points are sliced by and what the slices average.
        self.project: nn.Module = Linear(width, 2 * width)
        if grid_dim:
            convolution = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}[grid_dim]
            self.project = convolution(width, 2 * width, 3, padding=1)
        self.slices = Linear(head_width, n_slices)
        nn.init.orthogonal_(self.slices.weight)
        self.temperature = nn.Parameter(torch.full((n_heads, 1, 1), 0.5))
        self.qkv = Linear(head_width, 3 * head_width, bias=False)
        self.output = Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            Linear(width, mlp_ratio * width),
            nn.GELU(),
            Linear(mlp_ratio * width, width),
        )

    def forward(self, h: Tensor, shares: Tensor | None, sides: Sequence[int]) -> Tensor:
        keys, values = self._projected(self.attention_norm(h), sides)
        membership = self._scores(keys).softmax(-2)  # (batch, heads, slices, points)
        counted = membership if shares is None else membership * shares.to(membership.dtype)
        tokens = counted @ values / (counted.sum(-1, keepdim=True) + _EMPTY_SLICE)
        tokens = attention(*self.qkv(tokens).chunk(3, dim=-1))
        h = h + self.output((membership.mT @ tokens).transpose(1, 2).flatten(2))
        return h + self.mlp(h)

    def _scores(self, keys: Tensor) -> Tensor:
        sharpness = 1 / self.temperature.clamp(self.coldest, _MAX_TEMPERATURE)
        if not is_plain(self.slices):
            return self.slices(keys).mT * sharpness
        # The same, with the sharpness applied to the few weights and not to the many scores.
        return (self.slices.weight * sharpness) @ keys.mT + self.slices.bias[:, None] * sharpness

    def _projected(self, h: Tensor, sides: Sequence[int]) -> Tensor:
        """(2, batch, heads, points, head width)."""
        if sides:
            both = self.project(h.unflatten(1, sides).movedim(-1, 1)).flatten(2).mT
        else:
            both = self.project(h)
        return both.unflatten(-1, (2, len(self.temperature), -1)).permute(2, 0, 3, 1, 4)
