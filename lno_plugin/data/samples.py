"""The one type that carries grids, meshes and padded clouds from the reader to the loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..nn.shapes import SHAREABLE


class Kind(NamedTuple):
    """What one of the samples' tensors is.

    Attributes:
        points: The positions that it has an entry for each of, if any.
        size: The model size that counts its channels, if any.
    """

    points: Literal["pos", "query"] | None
    size: str | None = None


KINDS = {
    "x": Kind("pos", "in_channels"),
    "y": Kind("query", "out_channels"),
    "pos": Kind("pos", "pos_dim"),
    "params": Kind(None, "param_channels"),
    "query_features": Kind("query", "query_channels"),
    "query": Kind("query"),
    "weights": Kind("pos"),
    "mask": Kind("pos"),
    "query_mask": Kind("query"),
    # Only where some fields exist on the wall alone, or off it. Elsewhere their `y` is NaN.
    "on_wall": Kind("query"),
    # Inputs that vary in time, (samples, points, frames, channels). A task makes `x` of them.
    "forcing": Kind("pos"),
    # In a rollout's examples: the latest frame at the queries, which saves interpolating it.
    "latest": Kind("query"),
    # For quantities, as a mesh's cells give them: each point's size in each of the layout's
    # `measured` regions, and on a boundary its mean normal, which points out of the domain.
    "cell_sizes": Kind("query"),
    "cell_normals": Kind("query"),
    # What a `Gauge` makes of those sizes: each point's share in each quantity.
    "shares": Kind("query"),
}
MEASURES = ("cell_sizes", "cell_normals", "shares")
# The tensors that no model takes.
_BOOKKEEPING = ("y", "forcing", "on_wall", "latest", *MEASURES)
OBSERVED = tuple(name for name, kind in KINDS.items() if kind.points == "pos")
QUERIED = tuple(name for name, kind in KINDS.items() if kind.points == "query")
SIZE_OF = {name: kind.size for name, kind in KINDS.items() if kind.size}
# The mask that says which of each set of positions are real.
MASK_OF = {"pos": "mask", "query": "query_mask"}


@dataclass(frozen=True)
class Samples:
    """Any number of samples.

    Attributes:
        tensors: The model's arguments by name, and the targets `y`. Samples come first; a first
            axis of length 1 is shared by all of them.
        fields: The channels of `y` that each named target takes up, in order.
        parameters: Likewise for `params`.
        input_fields: Likewise for each of `x`, `forcing` and `query_features`, as they were read.
        shape: How the output points were laid out in their source, such as a grid's sides.
        times: For trajectories, whose `y` is (samples, points, frames, channels).
        counted: Whether those only number the frames, since the source gave no times.
        history: The leading frames that belong to an earlier split: inputs, but never targets.
        origin: The file that the sample came from, for messages.
        mesh_file: The file that has the cells between the output points, if any.
        note: Where in their file the points are, in words.
        wall: Of a single sample: facets (F, corners, coordinates), segments or triangles.
        name: What the sample is called, if it had a file or group of its own.
        group: What it has in common with related samples, if anything.
        is_wall: Whether a new input is nothing but its wall, as an STL file is.
    """

    tensors: dict[str, Tensor]
    fields: dict[str, int] = field(default_factory=dict)
    shape: tuple[int, ...] = (-1,)
    times: tuple[float, ...] = ()
    origin: str = ""
    name: str = ""
    history: int = 0
    parameters: dict[str, int] = field(default_factory=dict)
    counted: bool = False
    mesh_file: str = ""
    note: str = ""
    wall: Any = None
    input_fields: dict[str, dict[str, int]] = field(default_factory=dict)
    group: str = ""
    is_wall: bool = False

    def __len__(self) -> int:
        return max(map(len, self.tensors.values()))

    def __getitem__(self, index: Tensor | slice | list[int]) -> Samples:
        picked = {name: t if len(t) == 1 else t[index] for name, t in self.tensors.items()}
        return replace(self, tensors=picked)

    def updated(self, **tensors: Tensor | None) -> Samples:
        """With these tensors in place of its own; None removes one."""
        merged = self.tensors | tensors
        return replace(self, tensors={name: t for name, t in merged.items() if t is not None})

    def to(self, device: torch.device | str) -> Samples:
        # Waiting for a copy to a GPU would drain its queue; a copy back has to be waited for.
        ahead = torch.device(device).type != "cpu"
        moved = {name: t.to(device, non_blocking=ahead) for name, t in self.tensors.items()}
        return replace(self, tensors=moved)

    @property
    def inputs(self) -> dict[str, Tensor | None]:
        """The model's arguments."""
        return {"x": None} | self.updated(**dict.fromkeys(_BOOKKEEPING)).tensors

    @property
    def y(self) -> Tensor:
        return self.tensors["y"]

    @property
    def output_pos(self) -> Tensor:
        return self.tensors["query" if "query" in self.tensors else "pos"]

    @property
    def n_points(self) -> int:
        """Observed points or queries, whichever are more."""
        return max(self.tensors[name].shape[1] for name in ("pos", "query") if name in self.tensors)

    @property
    def shapes(self) -> frozenset[tuple[str, torch.Size, torch.dtype]]:
        """The same for batches that one compiled or recorded step can serve."""
        return frozenset((name, t.shape, t.dtype) for name, t in self.tensors.items())

    @property
    def channels(self) -> dict[str, int]:
        """The sizes that a model for these samples is built with."""
        return {
            size: self.tensors[name].shape[-1] if name in self.tensors else 0
            for name, size in SIZE_OF.items()
        }

    @property
    def output_mask(self) -> Tensor | None:
        """Without queries, the answer is padded wherever the observed points are."""
        mask = self.tensors.get("query_mask")
        if "query" in self.tensors or "mask" not in self.tensors:
            return mask
        return self.tensors["mask"] if mask is None else mask & self.tensors["mask"]

    def zero_padding(self, output: Tensor) -> Tensor:
        """Also where a target has no value, if the targets are there to tell."""
        if self.tensors.keys() >= {"y", "on_wall"}:
            output = output.where(~self.y.isnan(), 0)
        mask = self.output_mask
        return output if mask is None else output.where(spread_mask(mask, output), 0)

    def real(self, name: str) -> Tensor | None:
        """Where the named tensor is not padding, (samples or 1, points); None for everywhere."""
        mask = self.output_mask if name in QUERIED else self.tensors.get("mask")
        if mask is None or KINDS[name].points is None:
            return None
        count = len(self.tensors[name])
        return mask.any(0, keepdim=True) if count == 1 else mask.expand(count, -1)

    def values(self, name: str) -> Tensor:
        """The named tensor's real entries, (entries, channels)."""
        tensor, real = self.tensors[name], self.real(name)
        return (tensor if real is None else tensor[real]).flatten(0, -2)


def collate(items: Sequence[Samples]) -> Samples:
    """Single samples as one batch: padded if they differ in size, with shared tensors kept so."""
    first = items[0]
    if len(items) == 1:
        return first
    masks = {}
    for name, mask in MASK_OF.items():
        sizes = [item.tensors[name].shape[1] for item in items if name in item.tensors]
        if len(set(sizes)) > 1 or any(mask in item.tensors for item in items):
            masks[mask] = [
                item.tensors.get(mask, _all_real(item.tensors.get(name, item.tensors["pos"])))
                for item in items
            ]
    parts = {
        name: [item.tensors[name] for item in items] for name in first.tensors.keys() - masks.keys()
    }
    tensors = {
        name: ts[0] if name in SHAREABLE and all(t is ts[0] for t in ts) else _stack(ts)
        for name, ts in (parts | masks).items()
    }
    same_shape = all(item.shape == first.shape for item in items)
    return replace(first, tensors=tensors, shape=first.shape if same_shape else (-1,))


def channel_names(sizes: Mapping[str, int]) -> list[str]:
    """`U:0`, `U:1` and so on for an array of several channels, and the plain name for one."""
    return [
        f"{name}:{c}" if size > 1 else name for name, size in sizes.items() for c in range(size)
    ]


def _all_real(pos: Tensor) -> Tensor:
    return pos.new_ones(pos.shape[:2], dtype=torch.bool)


def _stack(tensors: list[Tensor]) -> Tensor:
    if all(tensor.shape == tensors[0].shape for tensor in tensors):
        return torch.cat(tensors)
    dtype = reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    return pad_sequence([tensor[0].to(dtype) for tensor in tensors], batch_first=True)


def spread_mask(real: Tensor, like: Tensor) -> Tensor:
    """A mask (samples, points) with axes added, to broadcast against `like`."""
    return real.reshape(*real.shape, *[1] * (like.ndim - 2))
