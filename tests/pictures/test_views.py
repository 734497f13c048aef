"""Most fields here are the coordinates themselves, so each pixel tells which place it shows."""

import numpy as np
import pytest
import pyvista

from lno_plugin.io import Layout
from lno_plugin.pdes.potential_flow import mesh_sphere
from lno_plugin.reports.pictures import clouds, curves
from lno_plugin.reports.pictures.cells import Cells
from lno_plugin.reports.pictures.scene import Scene

SIDE = 100
norm = np.linalg.norm


def lattice(*lines):
    return np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines))


def circle(count, radius=1.0):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.c_[np.cos(angles), np.sin(angles)]


def loop(points):
    return np.stack([points, np.roll(points, 1, axis=0)], axis=1)


def views_of(points, values=None, leading=(), **known):
    values = points if values is None else values
    return Scene(points, values, "xyz", SIDE, **known).views(leading)


def centres(view):
    """Of the pixels, as (rows, columns, 2)."""
    (left, bottom), (right, top) = view.frame.window
    rows, columns = ((np.arange(count) + 0.5) / count for count in view.shape)
    return np.stack(np.meshgrid(left + (right - left) * columns, bottom + (top - bottom) * rows), 2)


def places(view, count):
    return np.stack([view.image(column) for column in range(count)], axis=-1)


def cells_of(mesh, folder, on_cells, values=None):
    mesh.save(folder / "mesh.vtu")
    points = np.array(mesh.cell_centers().points if on_cells else mesh.points, float)
    cells = Cells.read(str(folder / "mesh.vtu"), Layout(cells=on_cells), points)
    return points, cells.holding(points if values is None else values, np.ones(len(points), bool))


def box_mesh(*sides):
    return pyvista.ImageData(dimensions=np.add(sides, 1)).cast_to_unstructured_grid()


RINGS = np.concatenate([circle(60, r) for r in 0.4 + np.geomspace(1e-3, 1.2, 30)])
SCATTERED = np.random.default_rng(0).uniform(-1.5, 1.5, (60_000, 2))


@pytest.mark.parametrize(
    "points",
    [RINGS, lattice(*[np.linspace(-1.5, 1.5, 40)] * 2), SCATTERED[:4000], SCATTERED],
    ids=["boundary layer", "lattice", "scattered", "thinned"],
)
def test_a_cloud_is_filled_with_its_values_and_no_triangle_covers_its_hole(points):
    points = points[norm(points, axis=1) > 0.4]
    corners = points[clouds.plane_triangles(points, np.array([[-2, -2], [2, 2]]))]
    assert norm(corners.mean(1), axis=1).min() > 0.39

    [view] = views_of(points)
    shown, radius = places(view, 2), norm(centres(view), axis=-1)
    assert np.isnan(shown[radius < 0.38]).all()
    ring = (radius > 0.6) & (radius < 1.2)
    np.testing.assert_allclose(shown[ring], centres(view)[ring], atol=1e-5)


def test_a_step_stays_empty_up_to_its_corner_and_long_cells_are_no_holes():
    points = lattice(np.linspace(0, 8, 33), np.linspace(0, 2, 81))
    [view] = views_of(points[(points[:, 0] >= 3) | (points[:, 1] >= 1)])
    x, y = centres(view).transpose(2, 0, 1)
    is_empty = np.isnan(view.image(0))
    assert not is_empty[(x > 3) | (y > 1)].any()
    assert is_empty[(x < 2.7) & (y < 0.95)].all()
    assert view.shape == (SIDE / 4, SIDE)


@pytest.mark.parametrize("is_slab", [False, True])
def test_a_wall_cuts_out_a_body_that_is_too_small_for_the_points_to_tell(is_slab):
    points, wall = lattice(*[np.linspace(-1, 1, 6)] * 2), loop(circle(40, 0.25))
    assert not np.isnan(views_of(points)[0].image(0)).any()
    if is_slab:
        low, high = (np.insert(wall, 2, z, axis=2) for z in (-1, 1))
        wall = np.concatenate([np.hstack([low, high[:, :1]]), np.hstack([high, low[:, 1:]])])
        points = np.insert(points, 2, 0, axis=1)
    [view] = views_of(points, wall=wall)
    radius, is_empty = norm(centres(view), axis=-1), np.isnan(view.image(0))
    assert is_empty[radius < 0.24].all()
    assert not is_empty[radius > 0.26].any()


def test_a_wall_with_points_on_both_sides_hides_none():
    [view] = views_of(lattice(*[np.linspace(-1, 1, 21)] * 2), wall=loop(circle(40, 0.6)))
    assert not np.isnan(view.image(0)).any()


def test_cells_keep_their_own_values_and_a_missing_one_stays_empty(tmp_path):
    mesh = box_mesh(5, 4, 1).remove_cells([7])
    points, cells = cells_of(mesh, tmp_path, on_cells=True)
    [view] = views_of(points, cells=cells)
    expected = np.floor(centres(view)) + 0.5
    expected[(expected == [2.5, 1.5]).all(-1)] = np.nan
    np.testing.assert_array_equal(places(view, 2), expected)


def test_a_file_with_other_points_gives_no_cells(tmp_path):
    points, _ = cells_of(box_mesh(3, 3, 0), tmp_path, on_cells=False)
    for file, own in ("mesh.vtu", points[::-1]), ("mesh.vtu", points[1:]), ("gone.vtu", points):
        assert Cells.read(str(tmp_path / file), Layout(), own) is None


def test_the_zoom_finds_a_small_feature_and_leaves_a_broad_one_alone():
    points = lattice(*[np.linspace(-10, 10, 201)] * 2)
    spot = np.exp(-(norm(points - [4, -3], axis=1) ** 2))
    values, triangles = np.c_[spot, np.sin(points[:, 0])], clouds.grid_triangles(201, 201)
    near, whole = (views_of(points, values, [i], triangles=triangles)[0].frame for i in (0, 1))
    np.testing.assert_allclose(near.window, [[2.3, -4.7], [5.7, -1.3]], atol=0.3)
    np.testing.assert_array_equal(whole.window, [[-10, -10], [10, 10]])
    assert (near.caption, whole.caption) == ("detail", "")


def test_a_small_body_is_shown_whole_and_close_whatever_the_field():
    points = np.concatenate([circle(60, r) for r in np.geomspace(0.5, 40, 40)])
    [view] = views_of(points, leading=[0, 1], wall=loop(circle(60, 0.5)))
    assert (abs(view.frame.window) > 1).all()
    assert (abs(view.frame.window) < 3).all()


@pytest.mark.parametrize("known", ["nothing", "wall", "cells"])
def test_a_surface_is_opaque_and_shaded_from_three_sides_at_one_scale(known, tmp_path):
    directions, triangles = mesh_sphere(np.random.default_rng(0), 1500)
    radii = np.array([2, 1, 1.5])
    points, options = directions * radii, {}
    if known == "wall":
        options = {"wall": points[triangles]}
    elif known == "cells":
        mesh = pyvista.PolyData.from_regular_faces(points, triangles).cast_to_unstructured_grid()
        options = {"cells": cells_of(mesh, tmp_path, on_cells=False)[1]}
    views = views_of(points, **options)

    assert [view.frame.caption for view in views] == ["from −y", "from +z", "from −x"]
    assert [np.sign(np.diff(view.frame.window[:, 0])) for view in views] == [1, 1, -1]
    scales = [np.ptp(view.frame.window, axis=0) / view.frame.size for view in views]
    np.testing.assert_allclose(scales, scales[0][0])
    for view, normal, end in zip(views, (1, 2, 0), (-1, 1, -1), strict=True):
        squared = np.square(centres(view) / np.delete(radii, normal)).sum(-1)
        depth, middle = view.image(normal), squared < 0.8
        front = end * radii[normal] * np.sqrt(1 - squared[middle])
        np.testing.assert_allclose(depth[middle], front, atol=0.04)
        assert np.isnan(depth[squared > 1]).all()
        normals = places(view, 3)[middle] / radii**2
        facing = end * normals[:, normal] / norm(normals, axis=1)
        upwards = np.delete(normals, normal, axis=1)[:, 1] / norm(normals, axis=1)
        lit = 0.45 + 0.55 * (0.94 * facing + 0.35 * upwards).clip(0)
        np.testing.assert_allclose(view.brightness[middle], lit, atol=0.08)


def test_a_tube_is_shown_from_behind_and_not_from_its_end():
    points = np.concatenate([np.insert(circle(40), 2, z, axis=1) for z in np.linspace(0, 8, 30)])
    front, back, _ = views_of(points * [1.5, 1, 1])
    assert (front.frame.caption, back.frame.caption) == ("from −y", "from +y")
    assert np.nanmax(front.image(1)) < 0 < np.nanmin(back.image(1))


@pytest.mark.parametrize("known", ["nothing", "lattice", "cells"])
def test_slices_of_a_volume_show_the_values_on_their_planes_and_spare_a_body(known, tmp_path):
    mesh, middle = box_mesh(24, 20, 20), np.array([8, 10, 10])
    mesh = mesh.remove_cells(norm(mesh.cell_centers().points - middle, axis=1) < 5.5)
    points, cells = cells_of(mesh, tmp_path, on_cells=False)
    if known == "nothing":
        points = np.random.default_rng(0).uniform(0, [24, 20, 20], (40_000, 3))
        points = points[norm(points - middle, axis=1) > 5.5]
    wall = np.array([[middle - 5, middle, middle + 5]], float)
    views = views_of(points, cells=cells if known == "cells" else None, wall=wall)

    for view, normal in zip(views, (1, 2, 0), strict=True):
        name, level = view.frame.caption.split(" = ")
        assert (name, float(level)) == ("xyz"[normal], pytest.approx(middle[normal], abs=0.01))
        expected, shown = np.insert(centres(view), normal, float(level), axis=2), places(view, 3)
        radius = norm(expected - middle, axis=-1)
        assert np.isnan(shown[radius < 4]).all()
        shell = (radius > 6.8) & (radius < 7.2)
        np.testing.assert_allclose(shown[shell], expected[shell], atol=0.01)


def airfoil(count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    x = (1 + np.cos(angles)) / 2
    half = 0.6 * (0.2969 * x**0.5 - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1036 * x**4)
    return np.c_[x, 0.16 * x * (1 - x) + np.sign(np.sin(angles)) * half]


@pytest.mark.parametrize("count", [60, 161, 400])
def test_an_airfoil_in_any_order_is_one_closed_curve_over_its_chord(count):
    order = np.random.default_rng(0).permutation(count)
    graph, outline = views_of(airfoil(count)[order], order[:, None].astype(float))
    assert {*np.diff(graph.values[:, 0]) % count} in ({1}, {count - 1})
    assert len(graph.values) == count + 1
    np.testing.assert_array_equal(graph.along, airfoil(count)[graph.values[:, 0].astype(int), 0])
    assert graph.frame.labels[0] == "x"
    assert outline.frame.size[1] < 0.25


def test_two_bodies_are_not_joined_and_uneven_points_leave_no_gap():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    points = np.concatenate([np.c_[np.cos(angles), np.sin(angles)], circle(50, 0.3) + 3])
    paths = sorted(curves.paths(points), key=len)
    assert [{*path} for path in paths] == [{*range(500, 550)}, {*range(500)}]


def test_an_open_line_is_drawn_over_its_length():
    arc = circle(200, 2)[:101]
    graph, _ = views_of(arc[np.random.default_rng(0).permutation(101)])
    np.testing.assert_allclose(graph.along, np.linspace(0, 2 * np.pi, 101), atol=1e-3)


def test_a_rough_loop_is_followed_point_by_point():
    rng = np.random.default_rng(0)
    points, order = circle(200) + rng.normal(0, 0.003, (200, 2)), rng.permutation(200)
    [path] = curves.paths(points[order])
    assert {*np.diff(order[path]) % 200} in ({1}, {199})


def test_a_few_lines_of_points_fill_a_plane_and_a_thin_wing_is_a_surface():
    assert clouds.dimension(lattice(np.arange(3.0), np.arange(200.0))) == 2
    assert clouds.dimension(lattice(np.linspace(0, 1, 10), np.linspace(0, 1, 100))[1:]) == 2
    wing = np.concatenate([np.insert(airfoil(100), 2, z, axis=1) for z in np.linspace(0, 4, 60)])
    assert clouds.dimension(wing) == 2
