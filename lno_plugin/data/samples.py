"""The one type that carries grids, meshes and padded clouds from the reader to the loss."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

# The mask that says which entries of each per-point tensor are real.
MASK_OF = {
    "x": "mask",
    "pos": "mask",
    "weights": "mask",
    "query": "query_mask",
    "query_features": "query_mask",
    "y": "query_mask",
}


@dataclass(frozen=True)
class Samples:
    """Any number of samples.

    Attributes:
        tensors: The model's arguments by name, and the targets `y`. Samples come first; a first
            axis of length 1 is shared by all of them.
        fields: The channels of `y` that each named target takes up, in order.
        shape: How the output points were laid out in their source, such as a grid's sides.
    """

    tensors: dict[str, Tensor]
    fields: dict[str, int] = field(default_factory=dict)
    shape: tuple[int, ...] = (-1,)

    def __len__(self) -> int:
        return max(map(len, self.tensors.values()))

    def __getitem__(self, index: Tensor | slice | list[int]) -> Samples:
        picked = {name: t if len(t) == 1 else t[index] for name, t in self.tensors.items()}
        return replace(self, tensors=picked)

    def batches(self, size: int) -> Iterator[Samples]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def to(self, device: torch.device | str) -> Samples:
        return replace(self, tensors={name: t.to(device) for name, t in self.tensors.items()})

    @property
    def inputs(self) -> dict[str, Tensor | None]:
        return {"x": None} | {name: t for name, t in self.tensors.items() if name != "y"}

    @property
    def y(self) -> Tensor:
        return self.tensors["y"]

    @property
    def output_pos(self) -> Tensor:
        return self.tensors.get("query", self.tensors["pos"])

    @property
    def n_points(self) -> int:
        """Observed points or queries, whichever are more."""
        return max(self.tensors["pos"].shape[1], self.output_pos.shape[1])

    @property
    def channels(self) -> dict[str, int]:
        """The sizes that a model for these samples is built with."""
        sizes = {
            "in_channels": "x",
            "out_channels": "y",
            "pos_dim": "pos",
            "param_channels": "params",
            "query_channels": "query_features",
        }
        return {
            size: self.tensors[name].shape[-1] if name in self.tensors else 0
            for size, name in sizes.items()
        }

    def real(self, name: str) -> Tensor | None:
        """Where the named tensor is not padding, (samples or 1, points); None for everywhere."""
        mask_name = MASK_OF.get(name, "")
        mask = self.tensors.get(mask_name)
        if mask_name == "query_mask" and "query" not in self.tensors and "mask" in self.tensors:
            mask = self.tensors["mask"] if mask is None else mask & self.tensors["mask"]
        if mask is None:
            return None
        count = len(self.tensors[name])
        return mask.any(0, keepdim=True) if count == 1 else mask.expand(count, -1)

    def values(self, name: str) -> Tensor:
        """The named tensor's real entries, (entries, channels)."""
        tensor, real = self.tensors[name], self.real(name)
        return tensor.flatten(0, -2) if real is None else tensor[real]
