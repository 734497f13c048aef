"""PhysicsNeMo's Transolver and FLARE, where that is installed, behind the calls of LNO."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

from torch import Tensor, nn

TRANSOLVER = {"hidden_channels": 128, "n_layers": 8, "n_heads": 8, "n_slices": 64}


class PhysicsNeMo(nn.Module):
    def __init__(
        self,
        name: str,
        *,
        in_channels: int,
        out_channels: int,
        pos_dim: int,
        sizes: dict[str, int] = TRANSOLVER,
        grid: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__()
        self.model = getattr(import_module(f"physicsnemo.models.{name.lower()}"), name)(
            functional_dim=in_channels,
            out_dim=out_channels,
            embedding_dim=pos_dim,
            n_layers=sizes["n_layers"],
            n_hidden=sizes["hidden_channels"],
            n_head=sizes["n_heads"],
            slice_num=sizes["n_slices"],
            mlp_ratio=1,
            structured_shape=grid,
            use_te=False,
        )

    def forward(self, x: Tensor, pos: Tensor) -> Tensor:
        return self.model(x, pos.expand(len(x), -1, -1))


MODELS = {
    f"PhysicsNeMo {name}": partial(PhysicsNeMo, name)
    for name in ("Transolver", "FLARE")
    if find_spec("physicsnemo")
}
