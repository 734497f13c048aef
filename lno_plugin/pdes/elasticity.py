"""Plane stress in the unit square with a hole, by quadratic finite elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon
from numpy.typing import NDArray
from scipy.spatial import Delaunay, KDTree

from ..support.extras import require

Array = NDArray[Any]

POISSON_RATIO = 0.3  # Young's modulus is 1
_SMOOTHING_PASSES = 3


def random_hole(rng: np.random.Generator, spacing: float) -> Array:
    """The corners of a star-shaped polygon that stays clear of the plate's sides."""
    centre, size = rng.uniform(0.42, 0.58, 2), rng.uniform(0.12, 0.22)
    k, angle = np.arange(2, 5), np.linspace(0, 2 * np.pi, 721)
    waves = rng.uniform(0, 0.35, 3) / k * np.cos(np.outer(angle, k) + rng.uniform(0, 2 * np.pi, 3))
    radius = size * (1 + waves.sum(1))
    outline = centre + radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    length = np.append(0, np.linalg.norm(np.diff(outline, axis=0), axis=1).cumsum())
    # The stress peaks at the hole, so its edge is meshed more finely.
    stops = np.linspace(0, length[-1], round(length[-1] / (0.6 * spacing)), endpoint=False)
    return np.stack([np.interp(stops, length, axis) for axis in outline.T], axis=-1)


def mesh_plate(hole: Array, spacing: float) -> tuple[Array, Array]:
    """Points (n, 2) and triangles (m, 3)."""
    axis = np.linspace(0, 1, round(1 / spacing) + 1)
    lattice = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    on_side = ((lattice == 0) | (lattice == 1)).any(1)
    inside = Polygon(hole).contains_points
    free = ~on_side & ~inside(lattice) & (KDTree(hole).query(lattice)[0] > 0.6 * spacing)
    fixed = np.concatenate([hole, lattice[on_side]])
    points = np.concatenate([fixed, lattice[free]])

    def triangulate() -> Array:
        triangles = Delaunay(points).simplices
        return triangles[~inside(points[triangles].mean(1))]

    for _ in range(_SMOOTHING_PASSES):
        triangles = triangulate()
        total = np.zeros_like(points)
        np.add.at(total, triangles, points[triangles].mean(1, keepdims=True))
        points[len(fixed) :] = (total / np.bincount(triangles.ravel())[:, None])[len(fixed) :]
    triangles = triangulate()

    # The triangulation is unconstrained: make sure that its boundary is the one we asked for.
    edges = np.sort(triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
    edges, uses = np.unique(edges, axis=0, return_counts=True)
    if (uses == 1).sum() != len(fixed) or edges[uses == 1].max() >= len(fixed):
        raise ValueError(f"the hole cannot be meshed at a spacing of {spacing:.3g}; refine it")
    return points, triangles


def solve(
    points: Array,
    triangles: Array,
    is_held: Callable[[Array], Array],
    displacement: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """The displacement (n, 2) and the stresses xx, yy, xy (n, 3) at the points.

    The boundary is moved by `displacement(p)` where `is_held(p)`, for p (2, ...); the rest is free.
    """
    fem = require("skfem", "fem")
    laws = require("skfem.models.elasticity", "fem")
    lame = POISSON_RATIO / (1 - POISSON_RATIO**2), 1 / (2 + 2 * POISSON_RATIO)
    mesh = fem.MeshTri(np.ascontiguousarray(points.T), np.ascontiguousarray(triangles.T))
    basis = fem.Basis(mesh, fem.ElementVector(fem.ElementTriP2()), intorder=2)

    u = basis.zeros()
    for axis, dofs in enumerate(basis.split_indices()):
        u[dofs] = displacement(basis.doflocs[:, dofs])[axis]
    held = basis.get_dofs(mesh.facets_satisfying(is_held, boundaries_only=True))
    u = fem.solve(*fem.condense(laws.linear_elasticity(*lame).assemble(basis), x=u, D=held))

    stress = laws.linear_stress(*lame)(laws.sym_grad(basis.interpolate(u)))
    nodal = basis.with_element(fem.ElementTriP1())
    stresses = [nodal.project(stress[i, j]) for i, j in ((0, 0), (1, 1), (0, 1))]
    return u[basis.nodal_dofs].T, np.stack(stresses, axis=-1)


def pull(points: Array, triangles: Array) -> tuple[Array, Array]:
    """The displacement and von Mises stress with the bottom clamped and the top raised by 1."""
    u, stress = solve(
        points,
        triangles,
        is_held=lambda p: (p[1] == 0) | (p[1] == 1),
        displacement=lambda p: np.stack([0 * p[1], p[1]]),
    )
    xx, yy, xy = stress.T
    return u, np.sqrt(xx**2 - xx * yy + yy**2 + 3 * xy**2)
