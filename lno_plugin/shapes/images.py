"""A wall's mirror images. Turning its features is far quicker than finding theirs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .facets import Quadrature
from .view import Shape

_SAME_POINT = 1e-6  # as a share of the points' extent; mirroring there and back rounds them


def images_of(shape: Shape, motions: Sequence[Tensor]) -> list[Image]:
    """One for each motion, as in `mirrors`. The view must have no stretch, as that is lopsided."""
    found = _Found(shape)
    return [Image(found, motion) for motion in motions]


class _Found:
    """What a shape gives. Each kind of features is found again only if the points are others."""

    def __init__(self, shape: Shape) -> None:
        self.view, self.points = shape.view, shape.points()
        self.features, self.wall_features = _kept(shape.features), _kept(shape.wall_features)


def _kept(find: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    asked = answer = torch.empty(0)

    def features(points: Tensor) -> Tensor:
        nonlocal asked, answer
        if asked.shape != points.shape or not _are_same(asked, points):
            asked, answer = points, find(points)
        return answer

    return features


def _are_same(these: Tensor, those: Tensor) -> bool:
    if not len(these):
        return True
    extent = (these - these[0]).abs().max()
    return bool((these - those).abs().max() <= _SAME_POINT * extent)


class Image:
    """Gives what a `Shape` of the mirrored wall would."""

    def __init__(self, original: _Found, motion: Tensor) -> None:
        self.view, self._original, self._motion = original.view, original, motion
        self._turn = motion[self.view.axes][:, self.view.axes]
        self._shift = motion[self.view.axes, -1]

    def points(self) -> Quadrature:
        points, weights, normals = self._original.points
        turned = self._turned_products if self.view.lengths else self._turned
        return Quadrature(self._moved(points), weights, turned(normals))

    def features(self, points: Tensor) -> Tensor:
        features, dim = self._original.features(self._moved_back(points)), len(self._turn)
        if not self.view.lengths:
            normals, bends = features.unflatten(1, (-1, dim + 1)).split(dim, dim=-1)
            return torch.cat([self._turned(normals), bends], dim=-1).flatten(1)
        widths = [1, dim, len(self.view.lengths) - 1, dim, dim]
        distance, feet, fading, *directions = features.split(widths, dim=1)
        return torch.cat([distance, self._moved(feet), fading, *map(self._turned, directions)], 1)

    def wall_features(self, points: Tensor) -> Tensor:
        features, dim = self._original.wall_features(self._moved_back(points)), len(self._turn)
        n_products = dim * (dim + 1) // 2
        by_width = features.unflatten(1, (-1, n_products + dim))
        directions, bends = by_width.split([n_products, dim], dim=-1)
        return torch.cat([self._turned_products(directions), self._turned(bends)], -1).flatten(1)

    def _turned(self, vectors: Tensor) -> Tensor:
        return vectors @ self._turn.T

    def _moved(self, points: Tensor) -> Tensor:
        return self._turned(points) + self._shift

    def _moved_back(self, points: Tensor) -> Tensor:
        """In all coordinates, and not only those that vary."""
        return (points.double() - self._motion[:-1, -1]) @ self._motion[:-1, :-1]

    def _turned_products(self, packed: Tensor) -> Tensor:
        rows, columns = torch.triu_indices(*self._turn.shape)
        whole = packed.new_empty(*packed.shape[:-1], *self._turn.shape)
        whole[..., rows, columns] = whole[..., columns, rows] = packed
        return (self._turn @ whole @ self._turn.T)[..., rows, columns]
