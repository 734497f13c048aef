"""Burgers' equation: u_t + u u_x = ν u_xx, periodic."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import ive
from torch import Tensor

from .spectral import integrate

_MODES = 16  # the kernel's spectrum is below rounding from here on


def random_state(rng: np.random.Generator, points: int) -> Tensor:
    """A Gaussian process on x = i / points with mean 0 and kernel exp(-2 sin²(π Δx))."""
    k = np.arange(_MODES)
    deviation = np.sqrt(ive(k, 1) * np.where(k, 2, 1))
    phase = 2 * np.pi * np.outer(np.arange(points) / points, k)
    a, b = rng.standard_normal((2, _MODES)) * deviation
    return torch.from_numpy(np.cos(phase) @ a + np.sin(phase) @ b)


def solve(
    u: Tensor,
    times: Sequence[float],
    viscosity: float | Tensor,
    max_step: float,
    length: float = 1.0,
) -> Tensor:
    """From states (..., points) to (..., times, points), pseudo-spectrally."""
    n = u.shape[-1]
    modes = torch.arange(n // 2 + 1, dtype=u.dtype)
    k = 2 * torch.pi * modes / length
    half_slope = -0.5j * k * (modes < n / 3)  # the top third would alias

    def advection(spectrum: Tensor) -> Tensor:
        return half_slope * torch.fft.rfft(torch.fft.irfft(spectrum, n).square())

    spectra = integrate(torch.fft.rfft(u), -viscosity * k**2, advection, times, max_step)
    return torch.stack([torch.fft.irfft(spectrum, n) for spectrum in spectra], dim=-2)
