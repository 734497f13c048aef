"""The sizes of an LNO."""

from typing import NamedTuple

from .limits import check_counts, check_heads, check_limits


class Sizes(NamedTuple):
    """The arguments of `LNO` that shape its weights; it explains each."""

    in_channels: int
    out_channels: int
    pos_dim: int
    hidden_channels: int
    point_channels: int
    n_latents: int
    n_layers: int
    n_heads: int
    n_stages: int
    mlp_layers: int
    param_channels: int
    query_channels: int

    def check(self) -> None:
        """Refuse sizes that no variant can have."""
        check_counts(**self._asdict())
        width = max(self.hidden_channels, self.point_channels)
        layers = self.n_stages * (self.n_layers + 1) + self.mlp_layers
        # A block holds 8 squares of the width, and no other layer more; the rest is one size each.
        check_limits(layers, parameters=width * (8 * width * layers + 2 * sum(self)))
        check_heads(self.hidden_channels, self.n_heads)
