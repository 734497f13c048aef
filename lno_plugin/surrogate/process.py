"""Gaussian process regression, from a few features of a sample to all its values."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

FITTING_STEPS = 40
_RATE = 0.3
_MODES_FITTED = 96
_MAX_EXPONENT = 20
# As shares of the kernel's size. The first is taken that leaves double precision enough digits.
_LEAST_NOISES = 1e-12, 1e-9, 1e-6, 1e-3, 1.0
_LEAST_ERROR = 1e-6  # about the rounding of single precision


class Field(NamedTuple):
    """What is to be predicted, with a row for each sample."""

    values: Tensor
    sizes: Tensor  # what each sample's error is relative to


class Kernel(NamedTuple):
    """k(a, b) = (Matérn 5/2 of the distance + constant) × (1 + a·b) × the amplitudes at a and b,
    with a scale for each feature in each factor.

    The product holds functions that are linear in some features, such as loads, with slopes that
    vary smoothly with others, such as stiffnesses. The amplitude lets answers shrink or grow by
    orders of magnitude. The fields from `rates` on are logarithms.
    """

    bends: Tensor  # each feature z becomes (exp(bend × z) - 1) / bend, which can undo a logarithm
    gains: Tensor  # the amplitude is exp(gains·z): a power of each feature that is a logarithm
    rates: Tensor  # one over the Matérn kernel's lengths
    slopes: Tensor
    constant: Tensor
    noise: Tensor

    @classmethod
    def fit(cls, features: Tensor, fields: Sequence[Field]) -> Self:
        """The kernel with which each sample is best predicted from all the others.

        That is in the geometric mean over the fields, so one that is mere noise has little say.
        """
        leading = [(_leading_scores(field.values), field.sizes) for field in fields]
        spread = features.var(0).sum().sqrt().clamp_min(1).item()
        zeros = features.new_zeros(features.shape[1])
        start = zeros, zeros, zeros - math.log(2 * spread), zeros - 1, zeros[0], zeros[0] - 16
        kernel = cls(*(value.clone().requires_grad_() for value in start))

        groups: list[dict[str, Any]] = [
            {"params": kernel[2:]},
            {"params": kernel[:2], "share": 0.1},
        ]
        optimiser = torch.optim.Adam(groups, betas=(0.8, 0.95))
        for step in range(FITTING_STEPS):
            for group in optimiser.param_groups:
                group["lr"] = _RATE * group.get("share", 1) * min(1, 2 - 2 * step / FITTING_STEPS)
            with torch.enable_grad():
                inverse = torch.cholesky_inverse(kernel.factor(features))
                misses = inverse / inverse.diagonal()[:, None]
                errors = [
                    ((misses @ scores).norm(dim=1) / sizes).mean() for scores, sizes in leading
                ]
                optimiser.zero_grad()
                (torch.stack(errors) + _LEAST_ERROR).log().mean().backward()
            optimiser.step()
        return cls(*(value.detach() for value in kernel))

    def between(self, a: Tensor, b: Tensor) -> Tensor:
        """(rows of a, rows of b)."""
        amplitudes = self._amplitude(a)[:, None] * self._amplitude(b)
        a, b = self._bent(a), self._bent(b)
        far_a, far_b = a * self.rates.exp(), b * self.rates.exp()
        squares = far_a.square().sum(1, keepdim=True) + far_b.square().sum(1) - 2 * far_a @ far_b.T
        r = (5 * squares.clamp_min(1e-30)).sqrt()
        matern = (1 + r + r * r / 3) * (-r).exp()
        linear = (a * (2 * self.slopes).exp()) @ b.T
        return (matern + self.constant.exp()) * (1 + linear) * amplitudes

    def of_itself(self, a: Tensor) -> Tensor:
        """The diagonal of `between(a, a)`."""
        linear = (self._bent(a) * self.slopes.exp()).square().sum(1)
        return (1 + self.constant.exp()) * (1 + linear) * self._amplitude(a).square()

    def factor(self, known: Tensor) -> Tensor:
        """The Cholesky factor of the known samples' covariance, noise included."""
        covariance = self.between(known, known)
        unit = covariance.diagonal().mean() * torch.eye(len(known)).to(known)
        for least in _LEAST_NOISES:
            noisy = covariance + (self.noise.exp() + least) * unit
            factor, has_failed = torch.linalg.cholesky_ex(noisy)
            if not has_failed:
                break
        return factor

    def _amplitude(self, features: Tensor) -> Tensor:
        return (features @ self.gains).clamp_max(_MAX_EXPONENT).exp()

    def _bent(self, features: Tensor) -> Tensor:
        bends = self.bends.where(self.bends.abs() > 1e-4, 1e-4 + self.bends - self.bends.detach())
        return ((bends * features).clamp_max(_MAX_EXPONENT).exp() - 1) / bends


class Estimate(NamedTuple):
    """What a process makes of new samples."""

    weights: Tensor  # (samples, known samples): the answer is this mix of the known values
    variance: Tensor  # (samples,), in the kernel's own unit


def whitening(kernel: Kernel, known: Tensor) -> Tensor:
    """W, for which WᵀW is the inverse of the known samples' covariance."""
    identity = torch.eye(len(known)).to(known)
    return torch.linalg.solve_triangular(kernel.factor(known), identity, upper=False)


def estimate(kernel: Kernel, known: Tensor, white: Tensor, features: Tensor) -> Estimate:
    """For new samples' features; `white` is the known samples' `whitening`."""
    whitened = kernel.between(features, known) @ white.T
    return Estimate(whitened @ white, kernel.of_itself(features) - whitened.square().sum(1))


def leaving_one_out(white: Tensor) -> Estimate:
    """Each known sample, as estimated from all the others."""
    inverse = white.T @ white
    variance = 1 / inverse.diagonal()
    return Estimate(torch.eye(len(white)).to(white) - variance[:, None] * inverse, variance)


def _leading_scores(values: Tensor) -> Tensor:
    """Short rows that have nearly the same lengths and angles as these."""
    rows = values.flatten(1).double()
    squares, vectors = torch.linalg.eigh(rows @ rows.T)
    return (vectors * squares.clamp_min(0).sqrt())[:, -_MODES_FITTED:]
