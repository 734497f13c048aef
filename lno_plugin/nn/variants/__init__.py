"""The values of `LNO(architecture=...)`. A new one is a file here and a line in `VARIANTS`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..box import Interval
from ..network import Network
from ..sizes import Sizes
from . import paper, rotary


class Variant(NamedTuple):
    """One way to fill in the parts of a `Network`."""

    build: Callable[[Sizes], Network]  # refuses sizes that it cannot have
    interval: Interval  # what `bounds` are mapped onto, on each axis
    narrowing: int = 1  # `hidden_channels` over the default `point_channels`
    sizes: Mapping[str, int] = {}  # what configs get in place of the defaults of `LNO`
    build_periodic: Callable[[Sizes, Sequence[bool]], Network] | None = None


VARIANTS = {
    "rotary": Variant(rotary.build, interval=(-1, 1), narrowing=2, build_periodic=rotary.build),
    "paper": Variant(paper.build, interval=(0, 1), sizes=paper.DARCY_SIZES),
    "paper_untied": Variant(paper.build_untied, interval=(0, 1), sizes=paper.DARCY_SIZES),
}
DEFAULT = "rotary"


def find(name: str) -> Variant:
    """The variant of that name."""
    if name not in VARIANTS:
        *others, last = VARIANTS
        raise ValueError(f"architecture: expected {', '.join(others)} or {last}, got {name!r}")
    return VARIANTS[name]
