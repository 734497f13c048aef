"""DeepONet (Lu et al., Nature Machine Intelligence 2021, arXiv 1910.03193)."""

import torch
from torch import Tensor, nn

from ..nn import phca, spreading
from ..nn.limits import check_counts, check_limits
from ..nn.padding import log_weights, zero_padding
from ..nn.shapes import check_real
from .inputs import join, mlp


class DeepONet(nn.Module):
    """u(q) = Σₖ branchₖ(input) trunkₖ(q) + b, with the calls of `LNO`.

    The branch reads the input at fixed places. So that it can take any points, each of `n_places`
    gets a Gaussian average of the values observed near it, and of their offsets from it.
    `n_basis` is the number of terms in the sum.
    """

    answers_anywhere = True
    never_waits = True
    places: Tensor

    def __init__(
        self,
        *,
        in_channels: int,
        out_channels: int,
        pos_dim: int,
        param_channels: int = 0,
        query_channels: int = 0,
        hidden_channels: int = 128,
        n_layers: int = 4,
        n_basis: int = 128,
        n_places: int = 128,
    ) -> None:
        super().__init__()
        width = hidden_channels
        check_counts(hidden_channels=width, n_layers=n_layers, n_basis=n_basis, n_places=n_places)
        read = n_places * (pos_dim + in_channels) + param_channels
        ends = read + pos_dim + query_channels + n_basis * (out_channels + 1)
        check_limits(n_layers, parameters=width * (2 * max(n_layers - 1, 0) * width + ends))
        self.spacing = 2 / n_places ** (1 / pos_dim)
        self.register_buffer("places", spreading.in_box(n_places, pos_dim), persistent=False)
        self.branch = mlp(read, width, n_basis * out_channels, n_layers)
        self.trunk = mlp(pos_dim + query_channels, width, n_basis, n_layers)
        self.bias = nn.Parameter(torch.zeros(out_channels))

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
        read = self._at_places(x, 2 * pos - 1, mask, weights).flatten(1)
        if params is not None:
            read = torch.cat([read.expand(len(params), -1), params], dim=-1)
        basis = self.trunk(zero_padding(join(2 * query - 1, query_features), query_mask))
        coefficients = self.branch(read).unflatten(-1, (basis.shape[-1], -1))
        return (basis @ coefficients).to(self.bias.dtype) / basis.shape[-1] ** 0.5 + self.bias

    def _at_places(
        self, x: Tensor | None, pos: Tensor, mask: Tensor | None, weights: Tensor | None
    ) -> Tensor:
        pos = zero_padding(join(pos), mask)
        distances = torch.cdist(pos, self.places[None]) / self.spacing
        scores = -2 * distances.square().clamp_max(20)  # subnormal weights would be slow
        kernel = phca.over_points(scores, log_weights(weights, mask, pos))
        means = phca.encode(kernel, zero_padding(join(pos, x), mask)).mean()
        dim = pos.shape[-1]
        return torch.cat([(means[..., :dim] - self.places) / self.spacing, means[..., dim:]], -1)
