"""Potential flow at unit speed along x round a smooth body, by a doublet panel method.

A body is a function from directions to the points of its surface. The flow is solved on panels
that depend on the body alone, so the pressure at a point is the same in every mesh of the body.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import gmres
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

Array = NDArray[Any]
OnSphere = Callable[[Array], Array]  # unit vectors (n, 3) to values (n, channels)

_PANELS = 1600
_PANELS_PER_BELL = 4
_STEP = 1e-4  # of central differences, in radians


def random_body(rng: np.random.Generator) -> OnSphere:
    """A stretched sphere with three low waves on it. It never folds over itself."""
    stretch = np.exp(rng.uniform(-0.35, 0.35, 3))
    heights, phases = rng.uniform(0.03, 0.12, 3), rng.uniform(0, 2 * np.pi, 3)
    wave_vectors = rng.uniform(2, 4, (3, 1)) * _unit(rng.normal(size=(3, 3)))

    def body(directions: Array) -> Array:
        radius = 1 + np.cos(directions @ wave_vectors.T + phases) @ heights
        return radius[:, None] * directions * stretch

    return body


def mesh_sphere(rng: np.random.Generator, count: int) -> tuple[Array, Array]:
    """Directions (count, 3) on a randomly turned spiral, and triangles wound outwards.

    `body(directions)` are the points of a body's mesh with the same triangles.
    """
    directions = Rotation.from_quat(rng.normal(size=4)).apply(_spiral(count))
    triangles = ConvexHull(directions).simplices
    is_inward = np.linalg.det(directions[triangles]) < 0
    triangles[is_inward] = triangles[is_inward, ::-1]
    return directions, triangles


def pressure(body: OnSphere, directions: Array, panels: int = _PANELS) -> Array:
    """The pressure coefficient 1 − |∇Φ|² (n, 1) at the points `body(directions)`."""
    potential = _smooth(_solve(body, panels))
    tangents, slopes = _derivatives(body, directions), _derivatives(potential, directions)
    # The flow is tangential, so it is the shortest vector with these slopes along the tangents.
    velocity = np.linalg.pinv(tangents) @ slopes
    return 1 - (velocity**2).sum(1)


def _solve(body: OnSphere, panels: int) -> Array:
    """The potential Φ at the panels' centres, which lie in the directions of the spiral.

    Green's identity gives Φ(p) = pₓ + ∫ (Φ(q) − Φ(p)) n(q)·(p − q) / (4π |p − q|³) dS(q).
    With Φ(p) subtracted the integrand is bounded, so a panel can act as a point doublet.
    """
    directions = _spiral(panels)
    centres, tangents = body(directions), _derivatives(body, directions)
    # Each panel covers the same solid angle, 4π / panels, whose 4π cancels that of the integrand.
    doublets = np.cross(tangents[:, 0], tangents[:, 1]) / panels

    distance = cdist(centres, centres)
    np.fill_diagonal(distance, np.inf)
    influence = (centres @ doublets.T - (centres * doublets).sum(1)) / distance**3
    system = np.diag(1 + influence.sum(1)) - influence
    potential, failed = gmres(system, centres[:, 0], rtol=1e-8)
    if failed:
        raise ValueError("the panel method did not converge; expected a smooth, closed body")
    return potential


def _smooth(values: Array) -> OnSphere:
    """The sum of bells that best fits values on the spiral."""
    weights = _fitting_matrix(len(values)) @ values[:, None]
    return lambda directions: _bells(directions, len(weights)) @ weights


@cache
def _fitting_matrix(panels: int) -> Array:
    return np.linalg.pinv(_bells(_spiral(panels), panels // _PANELS_PER_BELL))


def _bells(directions: Array, count: int) -> Array:
    """Gaussians (n, count) spread over the sphere, a few of their spacings wide."""
    spacing = np.sqrt(4 * np.pi / count)
    return np.exp(-cdist(directions, _spiral(count), "sqeuclidean") / (3 * spacing) ** 2)


def _derivatives(function: OnSphere, directions: Array) -> Array:
    """Derivatives (n, 2, channels) along two unit tangents whose cross product points outwards."""
    farthest_axis = np.eye(3)[abs(directions).argmin(1)]
    first = _unit(np.cross(farthest_axis, directions))
    second = np.cross(directions, first)
    differences = [
        function(_unit(directions + step)) - function(_unit(directions - step))
        for step in (_STEP * first, _STEP * second)
    ]
    return np.stack(differences, axis=1) / (2 * _STEP)


def _spiral(count: int) -> Array:
    """Fibonacci's lattice: directions (count, 3) that share the sphere evenly.

    It is irregular at its poles. They lie on the x axis, where the flow stagnates and errors in
    the velocity hardly reach the pressure.
    """
    index = np.arange(count)
    x, angle = 1 - (2 * index + 1) / count, np.pi * (3 - np.sqrt(5)) * index
    radius = np.sqrt(1 - x**2)
    return np.stack([x, radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
