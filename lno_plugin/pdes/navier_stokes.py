"""Incompressible flow on the unit torus, in vorticity form: w_t + u·∇w = ν Δw + f."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .spectral import integrate

# A fixed number of modes makes one seed the same field at every resolution from 32 up.
_MAX_MODE = 10


def random_vorticity(rng: np.random.Generator, resolution: int) -> Tensor:
    """A Gaussian field on i / resolution with covariance 7³ (-Δ + 49)^-2.5, up to mode 10."""
    k = np.arange(-_MAX_MODE, _MAX_MODE + 1)
    deviation = 7**1.5 * (4 * np.pi**2 * (k[:, None] ** 2 + k**2) + 49) ** -1.25
    deviation[_MAX_MODE, _MAX_MODE] = 0
    real, imaginary = rng.standard_normal((2, len(k), len(k))) * deviation
    waves = np.exp(2j * np.pi * np.outer(np.arange(resolution) / resolution, k))
    return torch.from_numpy(2**0.5 * (waves @ (real + 1j * imaginary) @ waves.T).real)


def diagonal_forcing(resolution: int) -> Tensor:
    """0.1 (sin + cos)(2π (x + y))."""
    axis = torch.arange(resolution, dtype=torch.float64) / resolution
    phase = 2 * torch.pi * (axis[:, None] + axis)
    return 0.1 * (phase.sin() + phase.cos())


def solve(
    w: Tensor, times: Sequence[float], viscosity: float, max_step: float, forcing: Tensor
) -> Tensor:
    """From vorticities (..., x, y) to (..., times, x, y), pseudo-spectrally."""
    n = w.shape[-1]
    kx = 2 * torch.pi * torch.fft.fftfreq(n, 1 / n, dtype=w.dtype)[:, None]
    ky = 2 * torch.pi * torch.fft.rfftfreq(n, 1 / n, dtype=w.dtype)
    k2 = kx**2 + ky**2
    kept = torch.maximum(kx.abs(), ky) < 2 * torch.pi * n / 3  # the top third would alias
    # u = (ψ_y, -ψ_x) with -Δψ = w.
    velocity = [1j * k * kept / k2.where(k2 > 0, 1) for k in (ky, -kx)]
    # With ∇·u = 0, the curl of u·∇u needs only the two products uv and v² - u².
    of_uv, of_squares = (kx**2 - ky**2) * kept, kx * ky * kept
    source = torch.fft.rfft2(forcing)

    def tendency(spectrum: Tensor) -> Tensor:
        u, v = (torch.fft.irfft2(part * spectrum, (n, n)) for part in velocity)
        return source + of_uv * torch.fft.rfft2(u * v) + of_squares * torch.fft.rfft2(v * v - u * u)

    spectra = integrate(torch.fft.rfft2(w), -viscosity * k2, tendency, times, max_step)
    return torch.stack([torch.fft.irfft2(spectrum, (n, n)) for spectrum in spectra], dim=-3)
