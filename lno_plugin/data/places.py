"""Fields that exist only on the wall, or only in the volume."""

from collections.abc import Mapping

import torch
from torch import Tensor

WALL, VOLUME = "wall", "volume"


def in_places(
    values: Tensor,
    on_wall: Tensor,
    fields: Mapping[str, int],
    places: Mapping[str, str],
    elsewhere: float = torch.nan,
) -> Tensor:
    """`values` (samples, points, channels) where each field exists, and `elsewhere` in the rest.

    `on_wall` is (samples, points). A field that `places` does not name exists everywhere.
    """
    exists = {WALL: on_wall[..., None] != 0, VOLUME: on_wall[..., None] == 0}
    parts = zip(fields, values.split([*fields.values()], dim=-1), strict=True)
    return torch.cat(
        [
            own.where(exists[places[name]], elsewhere) if name in places else own
            for name, own in parts
        ],
        dim=-1,
    )
