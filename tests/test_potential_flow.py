import numpy as np
import pytest
import pyvista as pv
from scipy.special import elliprd

from lno_plugin.pdes import problems
from lno_plugin.pdes.potential_flow import mesh_sphere, pressure, random_body

DIRECTIONS, _ = mesh_sphere(np.random.default_rng(0), 500)
ELLIPSOIDS = [(1.4, 1, 0.7), (0.7, 1.4, 1), (1, 0.7, 1.4)]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def ellipsoid_error(axes, **options):
    """On an ellipsoid, the flow is the tangential part of a faster uniform stream (Lamb)."""
    a, b, c = axes
    stream = 1 / (1 - a * b * c * elliprd(b**2, c**2, a**2) / 3)
    normals = DIRECTIONS / axes
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    exact = 1 - stream**2 * (1 - normals[:, :1] ** 2)
    return relative_error(pressure(lambda d: d * axes, DIRECTIONS, **options), exact)


def test_a_sphere_of_any_size_and_place_has_the_exact_pressure():
    exact = 1 - 9 / 4 * (1 - DIRECTIONS[:, :1] ** 2)
    assert relative_error(pressure(lambda d: 3 * d + [5, -2, 1], DIRECTIONS), exact) < 1e-4


@pytest.mark.parametrize("axes", ELLIPSOIDS)
def test_a_triaxial_ellipsoid_has_the_exact_pressure(axes):
    assert ellipsoid_error(axes) < 2e-3


def test_the_order_of_convergence_in_the_panels_width():
    coarse = sum(ellipsoid_error(axes, panels=100) for axes in ELLIPSOIDS)
    fine = sum(ellipsoid_error(axes, panels=1600) for axes in ELLIPSOIDS)
    order = np.log(coarse / fine) / np.log(4)
    assert order > 1.4


def test_the_pressure_at_a_point_does_not_depend_on_the_other_points():
    body = random_body(np.random.default_rng(0))
    among_few, among_many = pressure(body, DIRECTIONS[::20]), pressure(body, DIRECTIONS)[::20]
    np.testing.assert_allclose(among_few, among_many, atol=1e-6)


def test_samples_are_closed_wound_outwards_and_feel_no_force():
    samples = problems.potential_flow(2000).solve([np.random.default_rng(i) for i in range(3)])
    assert len({len(sample["pos"]) for sample in samples}) == 3
    for sample in samples:
        a, b, c = sample["pos"][sample["triangles"].T]
        areas = np.cross(b - a, c - a) / 2
        assert ((areas * a).sum(1) > 0).all()
        np.testing.assert_allclose(areas.sum(0), 0, atol=1e-12)
        forces = sample["y"][sample["triangles"]].mean(1) * areas
        assert np.linalg.norm(forces.sum(0)) < 1e-3 * abs(forces).sum()  # d'Alembert's paradox


def test_generate_writes_each_surface_with_its_pressure(lno):
    sizes = ["data.resolution=50", "data.n_train=1", "data.n_val=1", "data.n_test=1"]
    lno("generate", "data=potential_flow", *sizes, "out=bodies")
    mesh = pv.read("bodies/potential_flow_0000.vtu")
    (first,) = problems.potential_flow(50).solve([np.random.default_rng([0, 0, 0])])
    np.testing.assert_allclose(mesh.points, first["pos"], atol=1e-6)
    np.testing.assert_allclose(mesh["y"], first["y"][:, 0], atol=1e-6)
    np.testing.assert_array_equal(mesh.cells_dict[pv.CellType.TRIANGLE], first["triangles"])
