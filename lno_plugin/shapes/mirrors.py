"""Mirror symmetries that the data declares, and the mirrored samples that they give for free."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.picking import pick
from ..data.samples import OBSERVED, QUERIED
from ..nn.shapes import SHAREABLE
from .interpolation import Space

MAX_IMAGES = 48  # a cube's
_AXES = "xyz"
_SAME_POINT = 1e-5


class Symmetries(NamedTuple):
    """The options `data.mirrors`, `data.vectors` and `data.odd`."""

    mirrors: Any
    vectors: Any
    odd: Any


def with_images(samples: Dataset, symmetries: Symmetries, space: Space) -> Dataset:
    """All samples as they are, then all in each of their mirror images."""
    if not symmetries.mirrors:
        return samples
    first = samples.item(0)
    motions = motions_of(symmetries.mirrors, len(space.periods))
    images = [_Image(motion, first, symmetries, space) for motion in motions]
    makers: list[Callable[[Samples], Samples]] = [lambda item: item, *images]

    def item(number: int) -> Samples:
        image, index = divmod(number, len(samples))
        return makers[image](samples.item(index))

    return replace(samples, count=len(makers) * len(samples), item=item)


class Mirror(NamedTuple):
    """One image's `motion`, as in `_Image`, and the matrix that changes the targets' channels."""

    motion: Tensor
    channels: Tensor

    def moved(self, points: Tensor) -> Tensor:
        """Coordinates before those in space, such as time, stay."""
        turn, shift = self.motion[:-1, :-1], self.motion[:-1, -1]
        others, in_space = points.double().tensor_split([-len(turn)], dim=-1)
        return torch.cat([others, _mapped(in_space, turn) + shift], dim=-1)

    def mapped(self, values: Tensor) -> Tensor:
        return _mapped(values, self.channels)

    def mapped_back(self, values: Tensor) -> Tensor:
        return _mapped(values, self.channels.T)


def mirrors_of(fields: dict[str, int], symmetries: Symmetries, dim: int) -> list[Mirror]:
    """For the target `fields` alone, in a space of `dim` axes."""

    def among_them(names: Any) -> list[Any]:
        return [name for name in _listed(names) if _channels(fields, _listed(name))]

    own = Symmetries(symmetries.mirrors, *map(among_them, symmetries[1:]))
    same = torch.eye(sum(fields.values()), dtype=torch.float64)
    item, space = Samples({"y": same[None]}, fields), Space([None] * dim)
    return [
        Mirror(motion, _Image(motion, item, own, space).channel_maps.get("y", same))
        for motion in motions_of(symmetries.mirrors, dim)
    ]


class _Image:
    """Moves a sample by `motion`, a (d + 1)² matrix on positions with a 1 appended."""

    def __init__(
        self, motion: Tensor, first: Samples, symmetries: Symmetries, space: Space
    ) -> None:
        self.turn, self.shift, self.space = motion[:-1, :-1], motion[:-1, -1], space
        self.is_flipped = bool(self.turn.det() < 0)
        self.channel_maps = _channel_maps(first, symmetries, self.turn, self.is_flipped)
        self._moved = lru_cache(maxsize=2)(self._move)  # so that a shared mesh stays shared
        self._order = lru_cache(maxsize=2)(self._order_of)

    def __call__(self, item: Samples) -> Samples:
        tensors = item.tensors
        image = item.updated(
            **{n: _mapped(tensors[n], matrix) for n, matrix in self.channel_maps.items()}
        )
        if "cell_normals" in tensors:
            turn = _turn_of(self.turn, len(_AXES), "the normals")
            image = image.updated(cell_normals=_mapped(tensors["cell_normals"], turn))
        if item.wall is not None:
            wall = self._move(torch.as_tensor(item.wall))
            image = replace(image, wall=(wall.flip(1) if self.is_flipped else wall).numpy())

        own = (
            {"pos": OBSERVED, "query": QUERIED}
            if "query" in tensors
            else {"pos": OBSERVED + QUERIED}
        )
        for name, names in own.items():
            weights = tensors.get("weights") if name == "pos" else None
            if (order := self._order(tensors[name], weights)) is None:
                image = image.updated(**{name: self._moved(tensors[name])})
            else:
                image = pick(image, tuple(set(names) - set(SHAREABLE)), order)
        return image

    def _move(self, points: Tensor) -> Tensor:
        return (points.double() @ self.turn.T + self.shift).to(points.dtype)

    def _order_of(self, points: Tensor, weights: Tensor | None) -> Tensor | None:
        """If the points are their own image: for each, the one that is moved onto it."""
        if not points.isfinite().all():
            return None
        moved = self._move(points.double())
        order = self.space.nearest(moved, points.double(), 1, None).flatten()
        gap = self.space.offsets(moved[:, order], points).abs().max()
        weighs_alike = weights is None or torch.allclose(weights[:, order], weights, 1e-4, 0)
        is_same = gap <= _SAME_POINT * (points - points[:, :1]).abs().max()
        return order if is_same and weighs_alike else None


def motions_of(mirrors: Any, dim: int) -> list[Tensor]:
    """Those of all images, in the order of `with_images`."""
    planes = [_plane(mirror, dim) for mirror in _listed(mirrors)]
    return _closure(planes)[1:] if planes else []


def _plane(mirror: Any, dim: int) -> Tensor:
    """[x, 0.5] is the plane x = 0.5, and [x, y] the plane x = y."""
    axes, motion = list(_AXES[:dim]), torch.eye(dim + 1, dtype=torch.float64)
    match mirror:
        case [axis, float() | int() as place] if axis in axes and np.isfinite(place):
            index = axes.index(axis)
            motion[index, index], motion[index, -1] = -1, 2 * place
        case [axis, other] if axis in axes and other in axes and axis != other:
            pair = [axes.index(axis), axes.index(other)]
            motion[pair] = motion[pair[::-1]]
        case _:
            raise ValueError(
                f"data.mirrors: expected planes on the axes {', '.join(axes)}, such as [[x,0.5]] "
                f"for x = 0.5 or [[x,y]] for x = y; got {mirror!r}"
            )
    return motion


def _closure(planes: list[Tensor]) -> list[Tensor]:
    """All that mirroring again and again can give, starting with no motion at all."""
    motions = [torch.eye(len(planes[0]), dtype=torch.float64)]
    for motion in motions:
        for plane in planes:
            if not any(torch.allclose(plane @ motion, known) for known in motions):
                motions.append(plane @ motion)
        if len(motions) > MAX_IMAGES:
            raise ValueError("data.mirrors: expected planes that all pass through one point")
    return motions


def _channel_maps(
    item: Samples, symmetries: Symmetries, turn: Tensor, is_flipped: bool
) -> dict[str, Tensor]:
    """For each tensor whose values change in the mirror, the matrix that changes its channels."""
    named = {"y": item.fields, "params": item.parameters} | item.input_fields
    named = {tensor: fields for tensor, fields in named.items() if tensor in item.tensors}
    known = [name for fields in named.values() for name in fields]
    if symmetries.vectors is None and any(item.tensors[t].shape[-1] > 1 for t in named):
        raise ValueError(
            f"data.vectors: expected those of {', '.join(known)} that are vectors, since "
            "data.mirrors turns them: [U], [[u,v]] for separate components, or [] for none"
        )

    def places(option: str, names: Any) -> list[tuple[str, list[int]]]:
        found = [(t, _channels(fields, _listed(names))) for t, fields in named.items()]
        if not (found := [(tensor, channels) for tensor, channels in found if channels]):
            raise ValueError(f"data.{option}: expected names among {', '.join(known)}, got {names}")
        return found

    maps = {t: torch.eye(item.tensors[t].shape[-1], dtype=torch.float64) for t in named}
    for vector in _listed(symmetries.vectors):
        for tensor, channels in places("vectors", vector):
            index = torch.tensor(channels)
            maps[tensor][index[:, None], index] = _turn_of(turn, len(channels), vector)
    for name in _listed(symmetries.odd):
        for tensor, channels in places("odd", name):
            maps[tensor][channels] *= -1 if is_flipped else 1
    return {t: matrix for t, matrix in maps.items() if (matrix.diagonal() != 1).any()}


def _channels(fields: dict[str, int], names: Sequence[str]) -> list[int]:
    """Those of the named fields, in that order; none unless all are there."""
    owners = [name for name, count in fields.items() for _ in range(count)]
    if not set(names) <= fields.keys():
        return []
    return [index for name in names for index, owner in enumerate(owners) if owner == name]


def _turn_of(turn: Tensor, components: int, name: Any) -> Tensor:
    """A plane's vectors may have three components, and a slab's two."""
    padded = torch.block_diag(turn, torch.eye(len(_AXES), dtype=turn.dtype))
    own = padded[:components, :components]
    if components > len(_AXES) or components < min(len(turn), 2) or own.det() == 0:
        raise ValueError(
            f"data.vectors: expected a component for each axis, got {components} in {name}"
        )
    return own


def _mapped(values: Tensor, matrix: Tensor) -> Tensor:
    """By picking, not by a product, in which one channel's NaN would spread to the others."""
    return values[..., matrix.abs().argmax(1)] * matrix.sum(1).to(values.dtype)


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
