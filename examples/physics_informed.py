"""Learns the solution operator of -u'' = f, u(0) = u(1) = 0, from the equation alone."""

import torch

from lno_plugin import derivative, train

POINTS = torch.linspace(0, 1, 32)[:, None]
WAVENUMBERS = torch.pi * torch.arange(1, 4)
WAVES = torch.sin(POINTS * WAVENUMBERS).T


def residual(u, batch):
    curvature = derivative(derivative(u, batch.query), batch.query)
    return (curvature + batch.x).square().mean() + 100 * u[:, [0, -1]].square().mean()


def error(epochs=20):
    """Against exact solutions. In training, `y` is zero: it only gives the answer's shape."""
    amplitudes, new = torch.randn(1100, 3, generator=torch.Generator().manual_seed(0)).split(1000)
    sources = {"pos": POINTS, "x": amplitudes @ WAVES, "y": torch.zeros(1000, 32)}
    exact = {"pos": POINTS, "x": new @ WAVES, "y": new / WAVENUMBERS**2 @ WAVES}
    options = {"model_options": {"n_latents": 4}, "batch_size": 16, "lr": 5e-3}
    run = train(sources, test=exact, loss=residual, epochs=epochs, **options)
    return run.metrics["test"]["rel_l2"]


if __name__ == "__main__":
    print(f"Relative L2 error against the exact solutions: {error():.2%}")
