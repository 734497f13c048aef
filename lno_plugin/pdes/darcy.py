"""Darcy flow: -∇·(a∇u) = f on the unit square, with given values on the boundary."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

Grid = NDArray[np.float64]

# A fixed number of modes makes one seed the same field at every resolution.
_MODES = 128
_HEAD_MODES = 6


def grid(resolution: int) -> Grid:
    """Node positions (resolution, resolution, 2), boundary included."""
    axis = np.linspace(0, 1, resolution)
    return np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)


def random_permeability(rng: np.random.Generator, resolution: int) -> Grid:
    """12 where a Gaussian field with covariance (-Δ + 9)⁻² (Neumann) is positive, 3 elsewhere."""
    k = np.arange(_MODES)
    amplitudes = rng.standard_normal((_MODES, _MODES)) / (np.pi**2 * (k[:, None] ** 2 + k**2) + 9)
    amplitudes[0, 0] = 0  # zero mean, so that both materials occur
    cosines = np.cos(np.pi * np.outer(np.linspace(0, 1, resolution), k)) * np.where(k, 2**0.5, 1)
    return np.where(cosines @ amplitudes @ cosines.T > 0, 12.0, 3.0)


def random_head(rng: np.random.Generator, resolution: int) -> Grid:
    """A smooth field with mean 0, whose values on the boundary drive a flow."""
    k = np.arange(_HEAD_MODES)
    amplitudes = rng.standard_normal((_HEAD_MODES, _HEAD_MODES)) / (1 + k[:, None] ** 2 + k**2)
    cosines = np.cos(np.pi * np.outer(np.linspace(0, 1, resolution), k))
    return cosines @ amplitudes @ cosines.T


def solve(a: Grid, f: Grid | float = 1.0, boundary: Grid | float = 0.0) -> Grid:
    """Five-point finite differences, of second order where `a` is smooth. Only the outermost
    values of `boundary` are read."""
    n = len(a) - 2
    down = (a[1:, 1:-1] + a[:-1, 1:-1]) / 2
    right = (a[1:-1, 1:] + a[1:-1, :-1]) / 2
    bands = np.zeros((n + 1, n, n))
    bands[0] = down[1:] + down[:-1] + right[:, 1:] + right[:, :-1]
    bands[1, :, :-1] = -right[:, 1:-1]
    bands[n, :-1] = -down[1:-1]
    load = np.broadcast_to(f, a.shape)[1:-1, 1:-1] / (n + 1) ** 2
    u = np.full(a.shape, boundary)
    load[0] += down[0] * u[0, 1:-1]
    load[-1] += down[-1] * u[-1, 1:-1]
    load[:, 0] += right[:, 0] * u[1:-1, 0]
    load[:, -1] += right[:, -1] * u[1:-1, -1]
    interior = solveh_banded(bands.reshape(n + 1, -1), load.ravel(), lower=True)
    u[1:-1, 1:-1] = interior.reshape(n, n)
    return u
