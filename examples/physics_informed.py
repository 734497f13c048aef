"""Learns the solution operator of -u'' = f, u(0) = u(1) = 0, from the equation alone.

    python examples/physics_informed.py

No solution is shown to the model. It sees f at 32 sensors, and the loss is the equation's
residual at random queries.
"""

import torch
from torch import Tensor

from lno_plugin import LNO

SENSORS = torch.linspace(0, 1, 32)[:, None]
WAVENUMBERS = torch.pi * torch.arange(1, 4)


def sine_series(amplitudes: Tensor, points: Tensor) -> Tensor:
    return torch.sin(points * WAVENUMBERS) @ amplitudes[..., None]


def solve(model: LNO, amplitudes: Tensor, query: Tensor) -> Tensor:
    """The factor makes the boundary values exact."""
    return query * (1 - query) * model(sine_series(amplitudes, SENSORS), SENSORS, query)


def derivative(u: Tensor, query: Tensor) -> Tensor:
    # Each output depends on its own query only, so one backward pass gives all derivatives.
    return torch.autograd.grad(u.sum(), query, create_graph=True)[0]


def train(steps: int = 1000) -> float:
    """The relative L2 error against exact solutions, for sources that were not trained on."""
    torch.manual_seed(0)
    model = LNO(in_channels=1, out_channels=1, pos_dim=1, n_latents=4, n_stages=1)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        amplitudes = torch.randn(16, len(WAVENUMBERS))
        query = torch.rand(16, 32, 1, requires_grad=True)  # per sample, as the derivatives are
        curvature = derivative(derivative(solve(model, amplitudes, query), query), query)
        loss = (curvature + sine_series(amplitudes, query)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()

    amplitudes, query = torch.randn(100, len(WAVENUMBERS)), torch.linspace(0, 1, 200)[:, None]
    exact = sine_series(amplitudes / WAVENUMBERS**2, query)
    return ((solve(model, amplitudes, query) - exact).norm() / exact.norm()).item()


if __name__ == "__main__":
    print(f"Relative L2 error against the exact solutions: {train():.2%}")
