"""The features of a wall's mirror images are turned, and have to equal those found anew."""

from dataclasses import asdict

import numpy as np
import pytest
import pyvista
import torch

from lno_plugin.data import Dataset, Samples
from lno_plugin.shapes import ShapeView, Space
from lno_plugin.shapes.images import images_of
from lno_plugin.shapes.mirrors import Symmetries, motions_of, with_images
from lno_plugin.shapes.view import Shape
from lno_plugin.tasks import Steady

from .test_shapes import facets_of, ring

# The planes lie between the lattice's boxes, so that these are mirrored too.
SPACING, MIRRORS = 0.25, [["x", 0.5], ["y", 0.5], ["x", "y"]]


def sample(dim, is_surface):
    body = ring(31) if dim == 2 else facets_of(pyvista.Icosphere(nsub=1))
    wall = body @ (torch.eye(dim) + 0.2 * torch.randn(dim, dim)).double() + torch.rand(dim)
    pos = torch.cat([wall[:20].mean(1), wall[:20].mean(1) if is_surface else torch.randn(20, dim)])
    tensors = {"pos": pos[None], "y": torch.randn(1, 40, 1), "on_wall": torch.arange(40)[None] < 20}
    return Samples(tensors, {"y": 1}, wall=wall.numpy())


def both_ways(dim, lengths, **options):
    view = ShapeView(list(range(dim)), SPACING, lengths)
    task = Steady(asdict(view), has_wall_fields=bool(lengths), **options)
    samples = Dataset.of([sample(dim, is_surface=not lengths) for _ in range(2)])
    images = with_images(samples, Symmetries(MIRRORS, [], []), Space([None] * dim))
    return task.examples_of_images(images, motions_of(MIRRORS, dim)), task.examples(images)


def in_one_order(case):
    tensors = case.tensors
    if "query" not in tensors:
        return tensors
    order = np.lexsort(tensors["pos"][0].numpy().T.round(4))
    return tensors | {name: tensors[name][:, order] for name in ("pos", "x", "weights")}


@pytest.mark.parametrize("asks_anywhere", [True, False])
@pytest.mark.parametrize("lengths", [[], [0.1, 0.3, 1.0]], ids=["surface", "volume"])
@pytest.mark.parametrize("dim", [2, 3])
def test_turned_features_are_those_of_the_mirrored_wall(dim, lengths, asks_anywhere):
    turned, anew = both_ways(dim, lengths, asks_anywhere=asks_anywhere)
    assert len(turned) == 16
    for ours, expected in zip(turned, anew, strict=True):
        torch.testing.assert_close(in_one_order(ours), in_one_order(expected), atol=1e-4, rtol=0)


def test_they_are_found_once_for_each_sample(monkeypatch):
    calls, features = [], Shape.features
    monkeypatch.setattr(Shape, "features", lambda *given: calls.append(1) or features(*given))
    _, anew = both_ways(2, [])
    assert len(calls) == 2 + len(anew)


def test_other_points_are_told_apart_far_from_the_origin():
    shape = ShapeView([0, 1], SPACING, [0.1, 0.3, 1.0]).of(1e7 + ring(31))
    [image] = images_of(shape, [torch.eye(3, dtype=torch.float64)])
    for points in 1e7 + torch.rand(2, 9, 2, dtype=torch.float64):
        torch.testing.assert_close(image.features(points), shape.features(points))
