"""All that depends on positions alone: how points meet the tokens."""

from typing import NamedTuple

from torch import Tensor, nn

from . import phca
from .layers import Rotation


class Waves(NamedTuple):
    """Of ω·p, each (batch or 1, points, channels)."""

    cos: Tensor
    sin: Tensor


class Scores(NamedTuple):
    """S, for either direction: (batch or 1, points, tokens)."""

    encode: Tensor
    decode: Tensor
    waves: Waves | None = None


class Coupling(NamedTuple):
    """The two softmaxes of S, which serve every stage. What nothing will read is None."""

    kernel: phca.Kernel | None  # over the points
    shares: Tensor | None  # over the tokens
    waves: Waves | None


class Places(NamedTuple):
    """Where the tokens are, as rotations."""

    waves: Rotation  # by ω·a, (tokens, 2 × channels)
    attention: Rotation  # (tokens, 1, head width)


class Trunk(nn.Module):
    """A variant's trunk has a `forward` from positions to `Scores`. If its tokens have places, it
    has its own `token_places` and `spread_over` too."""

    starts_nearly_right = False

    def couple(
        self, pos: Tensor, log_weights: Tensor | None, to_encode: bool, to_decode: bool
    ) -> Coupling:
        """The scores of these points, normalised for the directions that are asked for."""
        scores = self(pos)
        kernel = phca.over_points(scores.encode, log_weights) if to_encode else None
        shares = phca.over_tokens(scores.decode) if to_decode else None
        return Coupling(kernel, shares, scores.waves)

    def token_places(self) -> Places | None:
        """What the stages need to know of where the tokens are."""
        return None

    def spread_over(self, cloud: Tensor) -> None:
        """Start the tokens where the points (N, d) lie."""
