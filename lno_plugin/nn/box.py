"""The box that positions lie in: one that is given, or one that settles on the first points."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch import Tensor

from .fast.private import UncastModule
from .shapes import check_real

Bounds = Sequence[Sequence[float]] | Literal["auto"]
Interval = tuple[float, float]
# Positions (..., d) and their mask; None for no positions, and for no padding.
Cloud = tuple[Tensor | None, Tensor | None]

# An axis this much shorter than the longest is constant up to rounding.
_FLAT = 1e-12


class GivenBox:
    """Maps `bounds`, one (low, high) pair per axis, onto the interval `target`."""

    def __init__(self, bounds: Any, pos_dim: int, target: Interval) -> None:
        try:
            pairs = [(0, 1)] * pos_dim if bounds is None else bounds
            self.bounds = [[float(low), float(high)] for low, high in pairs]
        except TypeError, ValueError:
            self.bounds = []
        extents = [high - low for low, high in self.bounds]
        if len(extents) != pos_dim or not all(0 < extent < math.inf for extent in extents):
            raise ValueError(
                f"bounds: expected {pos_dim} pairs (low, high), one per axis, with low < high; "
                f"got {bounds!r}"
            )
        self.target = target

    def __call__(self, pos: Tensor) -> Tensor:
        # Python floats, not buffers: casting the model must not round a far-away origin.
        start, stop = self.target
        axes = [
            (axis - low) * ((stop - start) / (high - low)) + start
            for axis, (low, high) in zip(pos.unbind(-1), self.bounds, strict=True)
        ]
        return torch.stack(axes, dim=-1)

    def across(self, shares: Tensor) -> Tensor:
        """The positions that lie these shares (..., d) of the way across the box."""
        axes = [
            low + (high - low) * share
            for share, (low, high) in zip(shares.unbind(-1), self.bounds, strict=True)
        ]
        return torch.stack(axes, dim=-1)

    def settle(self, *clouds: Cloud, ranks: Any = None) -> None:
        """A given box has nothing to settle."""


class SettlingBox(UncastModule):
    """Has the calls of `GivenBox`, for the box around the first points that it is shown.

    That box is in buffers, so it is saved with the weights, and DDP gives every rank the first
    rank's. A state dict without them was trained on the unit box.
    """

    bounds = "auto"
    low: Tensor  # (2, d): a float32 and its rounding error, as not every device has float64
    extent: Tensor
    settled: Tensor

    def __init__(self, pos_dim: int, target: Interval, is_period: bool = False) -> None:
        super().__init__()
        self.target, self.is_period = target, is_period
        for name, value in _unit_box(pos_dim).items():
            self.register_buffer(name, value)
        self.reset_parameters()
        self.register_state_dict_pre_hook(_before_saving)
        self.register_load_state_dict_pre_hook(_before_loading)
        self.register_load_state_dict_post_hook(_after_loading)

    def reset_parameters(self) -> None:
        """Forget the box: the next points settle it anew."""
        self.low.zero_()
        self.extent.fill_(1)
        self.settled.fill_(False)
        self.is_settled = False  # kept here too, as reading a buffer would stall a GPU

    def forward(self, pos: Tensor) -> Tensor:
        start, stop = self.target
        return (pos - self.low[0] - self.low[1]) / self.extent * (stop - start) + start

    def across(self, shares: Tensor) -> Tensor:
        """As in `GivenBox`. Such positions say nothing of units, so the box stays as it is."""
        self.is_settled = True
        return shares * self.extent + self.low[1] + self.low[0]

    def settle(self, *clouds: Cloud, ranks: Any = None) -> None:
        """Unless it has settled, become the box around these points, and those of other `ranks`."""
        if self.is_settled:
            return
        if not self.settled:
            if self.is_period:
                raise ValueError("periodic: expected bounds, since points do not tell their period")
            self._enclose(_extremes(clouds, len(self.extent), ranks))
        self.is_settled = bool(self.settled)

    def _enclose(self, extremes: Tensor) -> None:
        low, high = extremes.cpu().double()
        extent = high - low
        rounding = 4 * torch.finfo(extremes.dtype).eps * low.abs()
        varies = extent > rounding.clamp_min(_FLAT * extent.max())
        if not varies.any():  # a lone point, or none, has no scale
            return
        extent = torch.where(varies, extent, extent[varies].max())
        low = (low + high - extent) / 2
        self.low.copy_(torch.stack([low, low - low.float()]))
        self.extent.copy_(extent)
        self.settled.fill_(True)


def make_box(
    bounds: Bounds | None, pos_dim: int, target: Interval, is_period: bool = False
) -> GivenBox | SettlingBox:
    """The map onto `target` from `bounds`: pairs (low, high), "auto", or None for the unit box."""
    if isinstance(bounds, str) and bounds == "auto":
        return SettlingBox(pos_dim, target, is_period)
    return GivenBox(bounds, pos_dim, target)


def _extremes(clouds: Sequence[Cloud], pos_dim: int, ranks: Any) -> Tensor:
    """(2, d): the least and the greatest coordinates of the real, finite points."""
    pos = torch.cat([_rows(pos, mask, pos_dim) for pos, mask in clouds if pos is not None])
    pos = pos[pos.isfinite().all(-1)]
    infinity = pos.new_full((1, pos_dim), math.inf)  # what a rank without points gives
    low, high = torch.cat([pos, infinity]).amin(0), torch.cat([pos, -infinity]).amax(0)
    if ranks is not None:
        dist.all_reduce(low, dist.ReduceOp.MIN, ranks)
        dist.all_reduce(high, dist.ReduceOp.MAX, ranks)
    return torch.stack([low, high])


def _rows(pos: Tensor, mask: Tensor | None, pos_dim: int) -> Tensor:
    check_real(pos=pos)
    if pos.shape[-1] != pos_dim:
        raise ValueError(f"expected positions with {pos_dim=} coordinates, got {(*pos.shape,)}")
    pos = pos.detach().to(torch.promote_types(pos.dtype, torch.float32))
    return pos.reshape(-1, pos_dim) if mask is None else pos.expand(*mask.shape, -1)[mask]


def _unit_box(pos_dim: int) -> dict[str, Tensor]:
    return {
        "low": torch.zeros(2, pos_dim, dtype=torch.float32),
        "extent": torch.ones(pos_dim, dtype=torch.float32),
        "settled": torch.tensor(True),
    }


def _before_saving(box: SettlingBox, *_: Any) -> None:
    if box.is_settled:
        box.settled.fill_(True)


def _before_loading(box: SettlingBox, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if f"{prefix}settled" not in state:
        state |= {prefix + name: value for name, value in _unit_box(len(box.extent)).items()}


def _after_loading(box: SettlingBox, _: Any) -> None:
    box.is_settled = bool(box.settled)
