"""While the trunk is not learning, one step's work on a shared mesh serves the next step too."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import private
from .tiling import Points


class LastMesh:
    """Keeps the couplings of the latest observed points, with all that they were computed from."""

    def __init__(self) -> None:
        self._source: list[Tensor] = []
        self._coupled: Points | None = None

    def coupled(
        self, points: Points, trunk: nn.Module, couple: Callable[[Points], Points]
    ) -> Points:
        """`couple(points)`, from memory if possible; or the points, if nothing may be kept."""
        if not _may_be_kept(points, trunk):
            return points
        modes = torch.tensor([torch.is_autocast_enabled("cpu"), points.answered])
        given = [t for t in (modes, points.pos, points.log_weights) if t is not None]
        source = [*given, *trunk.parameters(), *trunk.buffers()]
        if self._coupled is None or not _are_same(source, self._source):
            self._coupled = couple(points)
            self._source = [tensor.clone() for tensor in source]
        return self._coupled

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the model starts without it."""
        return LastMesh, ()


def _may_be_kept(points: Points, trunk: nn.Module) -> bool:
    """On a GPU, comparing would mean waiting."""
    if torch.compiler.is_compiling() or private.is_transforming():
        return False
    inputs = [t for t in (points.pos, points.log_weights) if t is not None]
    return (
        trunk.training
        and not torch.is_inference_mode_enabled()
        and all(len(tensor) == 1 and tensor.is_cpu for tensor in inputs)
        and not any(tensor.requires_grad for tensor in (*inputs, *trunk.parameters()))
        and not any(map(private.may_have_hooks, trunk.modules()))
    )


def _are_same(these: list[Tensor], those: list[Tensor]) -> bool:
    return len(these) == len(those) and all(
        a.dtype == b.dtype and torch.equal(a, b) for a, b in zip(these, those, strict=True)
    )
