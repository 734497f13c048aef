"""Walls, and what a model is shown of them."""

import numpy as np
import pytest
import pyvista
import torch
from torch_geometric.data import Data

from lno_plugin.data import Samples
from lno_plugin.data.picking import with_fewer_points
from lno_plugin.shapes import ShapeView, Stretch
from lno_plugin.shapes.facets import area_vectors, in_plane, subdivided, wound_outwards
from lno_plugin.shapes.nearest import Nearest
from lno_pyg import WallFeatures


def facets_of(mesh):
    mesh = mesh.triangulate()
    return torch.tensor(np.asarray(mesh.points, float)[mesh.regular_faces])


def ring(count, radius=1.0):
    angles = torch.linspace(0, 2 * torch.pi, count + 1, dtype=torch.float64)
    corners = radius * torch.stack([angles.cos(), angles.sin()], dim=1)
    return torch.stack([corners[:-1], corners[1:]], dim=1)


def test_the_nearest_point_of_a_box_of_twelve_triangles_is_exact():
    pieces = subdivided(facets_of(pyvista.Box()), 0.2, seen=lambda points: points)
    assert area_vectors(pieces).norm(dim=1).sum().item() == pytest.approx(24)
    points = 1.5 * torch.randn(2000, 3, dtype=torch.float64)
    outside = points[points.abs().amax(1) > 1]
    close = torch.lerp(outside.clamp(-1, 1), outside, 0.05)
    torch.testing.assert_close(Nearest(pieces)(close)[0], close.clamp(-1, 1))
    assert (Nearest(pieces)(outside)[0] - outside.clamp(-1, 1)).norm(dim=1).max() < 0.2


def test_a_slab_is_sliced_into_its_outline_whatever_its_thickness_and_caps():
    slab = facets_of(pyvista.Box(bounds=(0, 2, 0, 1, -3, 7), level=2))
    segments = in_plane(slab, [0, 1])
    assert area_vectors(segments).norm(dim=1).sum().item() == pytest.approx(6)


def test_features_hold_the_distance_and_its_derivative():
    view = ShapeView([0, 1], spacing=0.05, lengths=[0.1, 0.3, 1.0])
    points = torch.tensor([[1.5, 0.0], [0.0, -0.75]], dtype=torch.float64, requires_grad=True)
    distance = 0.1 * view.of(ring(2000)).features(points)[:, 0].sinh()
    assert distance.tolist() == pytest.approx([0.5, 0.25], abs=1e-5)
    (slope,) = torch.autograd.grad(distance.sum(), points)
    assert slope.flatten().tolist() == pytest.approx([1, 0, 0, 1], abs=2e-3)


def test_a_surface_is_seen_alike_however_it_is_cut_and_wound():
    coarse = pyvista.Box(bounds=(-2, 2, -1, 1, -0.05, 0.05))
    walls = facets_of(coarse), facets_of(coarse.triangulate().subdivide(5)).flip(1)
    view, top = ShapeView([0, 1, 2], spacing=0.2, lengths=[]), torch.rand(200, 3)
    top = top * torch.tensor([3.8, 1.8, 0]) + torch.tensor([-1.9, -0.9, 0.05])
    one, other = (view.of(wall) for wall in walls)
    assert (one.features(top) - other.features(top)).square().mean().sqrt() < 0.02
    assert one.features(top)[:, 2].min() > 0.95  # the plate's other side does not cancel the normal
    for points, weights, _ in (one.points(), other.points()):
        assert weights.sum().item() == pytest.approx(17.2)
        assert (weights @ points[:, 0].square()).item() == pytest.approx(24, rel=0.01)


def test_only_a_far_field_is_drawn_in():
    assert Stretch.fit(torch.rand(4000, 2) * torch.tensor([20, 1])) is None
    graded = ring(4000)[:, 0] * 100 ** torch.rand(4000, 1)
    stretch = Stretch.fit(graded)
    assert stretch.radius == pytest.approx(100**0.25, rel=0.1)
    assert stretch(graded).norm(dim=1).max() / stretch(graded).norm(dim=1).min() < 20


def test_walls_in_another_unit_are_refused():
    with pytest.raises(ValueError, match="check their unit"):
        ShapeView([0, 1, 2], spacing=0.2, lengths=[]).of(1000 * facets_of(pyvista.Box()))


def test_points_that_are_drawn_by_weight_keep_the_weighted_mean():
    pos = torch.linspace(0, 1, 100_000).view(1, -1, 1)
    tensors = {"pos": pos, "y": pos, "weights": pos[..., 0] ** 3, "mask": pos[..., 0] <= 0.5}
    fewer = with_fewer_points(Samples(tensors), 200, np.random.default_rng(0))
    assert fewer.tensors["weights"].tolist() == [[1] * 200]
    assert fewer.tensors["pos"].mean().item() == pytest.approx(0.4, abs=1e-3)
    assert fewer.output_pos is pos


def test_graphs_get_the_features_after_their_own_inputs():
    plane = pyvista.Plane(i_resolution=20, j_resolution=20).triangulate()
    pos, face = torch.tensor(plane.points), torch.tensor(plane.regular_faces).T
    graph = Data(x=torch.ones(len(pos), 2), pos=pos, face=face)
    transform = WallFeatures.fit([graph])
    x = transform(graph).x
    distance = transform.view.lengths[0] * x[:, 2].sinh()
    torch.testing.assert_close(distance, 0.5 - pos.abs().amax(1))
    assert torch.equal(x[:, :2], graph.x)


def test_a_sliced_slab_and_half_a_body_get_outward_normals():
    slab = facets_of(pyvista.Box(level=2)).flip(1)
    half = facets_of(pyvista.Sphere().clip("y")).flip(1)
    for facets in (wound_outwards(in_plane(slab, [0, 1])), wound_outwards(half)):
        assert ((area_vectors(facets) * facets.mean(1)).sum(1) >= 0).all()


@pytest.mark.parametrize("kept", [0, 2**23])
def test_the_features_of_a_moving_wall_have_true_derivatives(monkeypatch, kept):
    monkeypatch.setattr("lno_plugin.shapes.view._PAIRS_KEPT", kept)
    view, angles = ShapeView([0, 1], 0.05, [], is_smooth=True), torch.arange(60).double() / 9.55

    def features(stretch):
        points = torch.stack([stretch * angles.cos(), angles.sin()], dim=1)
        wall = torch.stack([points, points.roll(-1, dims=0)], dim=1)
        return view.of(wall).features(wall.mean(1)).square().sum(0)

    stretch = torch.tensor(1.3).double()
    slopes = (features(stretch + 0.01) - features(stretch - 0.01)) / 0.02
    found = torch.autograd.functional.jacobian(features, stretch)
    torch.testing.assert_close(found, slopes, rtol=0.02, atol=1e-3)


def test_the_features_at_a_corner_do_not_jump_as_the_wall_moves():
    view, body = ShapeView([0, 1, 2], 0.2, [], is_smooth=True), facets_of(pyvista.Icosphere(nsub=1))

    def features(scale):
        wall = scale * body * torch.tensor([1, 0.7, 0.5])
        return view.of(wall).features(wall[:, 0])

    torch.testing.assert_close(features(1 + 1e-9), features(1), rtol=0, atol=1e-4)


def test_a_points_features_on_a_large_wall_do_not_depend_on_the_others():
    wall = facets_of(pyvista.Sphere().scale((3, 1, 1)))
    shape, points = ShapeView([0, 1, 2], 0.1, []).of(wall), wall.mean(1)
    alone = torch.cat([shape.features(point[None]) for point in points[::100]])
    torch.testing.assert_close(shape.features(points)[::100], alone, rtol=0, atol=1e-4)
