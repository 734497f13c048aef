"""One round of encode, transform, decode: the published stage and the default one."""

from typing import NamedTuple, cast

from torch import Tensor, nn

from . import phca
from .fast.products import Linear
from .layers import LatentBlock, Residual
from .trunks import Places


class Frame(NamedTuple):
    """How some points meet the tokens, in every stage. What nothing will read is None."""

    kernel: phca.Kernel | None
    shares: Tensor | None
    waves: Tensor | None


class Stage(nn.Module):
    """The paper's stage. Softmax weights sum to 1, so the Linears next to the PhCA run on the few
    tokens: `to_tokens` is the branch's last, and `to_points` the output MLP's first."""

    def __init__(self, pooled_width: int, width: int, n_layers: int, n_heads: int) -> None:
        super().__init__()
        self.to_tokens = Linear(pooled_width, width)
        self.blocks = nn.ModuleList(LatentBlock(width, n_heads) for _ in range(n_layers))
        self.to_points = Linear(width, pooled_width)

    def encode(self, frame: Frame, values: Tensor) -> phca.Pooled:
        return phca.encode(cast(phca.Kernel, frame.kernel), values)

    def transform(
        self, pooled: Tensor, z: Tensor | None, places: Places | None
    ) -> tuple[Tensor, Tensor]:
        """Update the tokens z; return them, and the latent that `decode` reads."""
        z = add(z, self.to_tokens(pooled).to(pooled.dtype))
        for block in self.blocks:
            z = block(z, places and places.attention)
        return z, self.to_points(z)

    def decode(self, frame: Frame, latent: Tensor, h: Tensor | None) -> Tensor:
        """The points' stream h after this stage."""
        return phca.decode(cast(Tensor, frame.shares), latent)


class RotaryStage(Stage):
    """Each channel is pooled against its plane wave, with the phase counted from the token's place.

    So a token holds a local spectrum of the field and not only its mean, in terms that are the same
    for every token. Decoding sums those waves again.
    """

    def __init__(self, channels: int, width: int, n_layers: int, n_heads: int) -> None:
        super().__init__(2 * channels, width, n_layers, n_heads)
        self.mlp = Residual(channels, 1)

    def encode(self, frame: Frame, values: Tensor) -> phca.Pooled:
        return super().encode(frame, (values[:, :, None] * cast(Tensor, frame.waves)).flatten(2))

    def transform(
        self, pooled: Tensor, z: Tensor | None, places: Places | None
    ) -> tuple[Tensor, Tensor]:
        phases = cast(Places, places).waves
        z, latent = super().transform(phases.turn(pooled, -1), z, places)
        return z, phases.turn(latent)

    def decode(self, frame: Frame, latent: Tensor, h: Tensor | None) -> Tensor:
        amplitudes = super().decode(frame, latent, h).unflatten(-1, (2, -1))
        cosines, sines = (amplitudes * cast(Tensor, frame.waves)).unbind(2)
        return self.mlp(add(h, cosines + sines))


def add(earlier: Tensor | None, update: Tensor) -> Tensor:
    return update if earlier is None else earlier + update
