"""One round of encode, transform, decode."""

from typing import cast

from torch import Tensor, nn

from . import phca
from .conditioning import Modulation
from .fast.products import Linear
from .layers import LatentBlock
from .trunk import Coupling, Places


class Stage(nn.Module):
    """The paper's stage. Softmax weights sum to 1, so the Linears next to the PhCA run on the few
    tokens: `to_tokens` is the branch's last, and `to_points` the output MLP's first."""

    def __init__(self, pooled_width: int, width: int, n_layers: int, n_heads: int) -> None:
        super().__init__()
        self.to_tokens = Linear(pooled_width, width)
        self.blocks = nn.ModuleList(LatentBlock(width, n_heads) for _ in range(n_layers))
        self.to_points = Linear(width, pooled_width)

    def encode(self, coupling: Coupling, values: Tensor) -> phca.Pooled:
        """The points' values, averaged into the tokens. It is linear and has no weights."""
        return phca.encode(cast(phca.Kernel, coupling.kernel), values)

    def transform(
        self, pooled: Tensor, z: Tensor | None, places: Places | None, steered: Modulation | None
    ) -> tuple[Tensor, Tensor]:
        """Update the tokens z; return them, and the latent that `decode` reads."""
        update = self.to_tokens(pooled).to(pooled.dtype)
        z = update if z is None else z + update
        turns = None if places is None else places.attention
        for index, block in enumerate(self.blocks):
            z = block(z if steered is None else steered.before_block(index, z), turns)
        latent = self.to_points(z)
        return z, latent if steered is None else steered.amplified(latent)

    def decode(self, coupling: Coupling, latent: Tensor, h: Tensor | None) -> Tensor:
        """The points' stream h after this stage."""
        return phca.decode(cast(Tensor, coupling.shares), latent)
