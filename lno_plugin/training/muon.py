"""Muon (Jordan et al., 2024) for hidden matrices, and AdamW for all else, as one optimiser.

`torch.optim.Muon` takes one matrix at a time and always in bfloat16, which on a CPU costs more
than the rest of a step. Here, matrices of one shape are orthogonalised together.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ..nn.fast.private import has_fast_bf16

MOMENTUM = 0.95
MAX_GRADIENT_NORM = 1.0
_POLYNOMIAL = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """Clips the gradients, then steps. A group's `orthogonal` says which rule it follows."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"weight_decay": 0.0, "orthogonal": False})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        used = [[p for p in group["params"] if p.grad is not None] for group in self.param_groups]
        nn.utils.clip_grad_norm_(
            [p for each in used for p in each], MAX_GRADIENT_NORM, foreach=True
        )
        for group, parameters in zip(self.param_groups, used, strict=True):
            rule = self._orthogonal_step if group["orthogonal"] else self._adamw_step
            rule(parameters, group["lr"], group["weight_decay"])
        return loss

    def _orthogonal_step(self, matrices: list[Any], lr: float, weight_decay: float) -> None:
        alike = defaultdict(list)
        for matrix in matrices:
            alike[matrix.shape, matrix.dtype, matrix.device].append(matrix)
        for group in alike.values():
            gradients = torch.stack([matrix.grad for matrix in group])
            momenta = [self._state(m, "momentum_buffer").lerp_(m.grad, 1 - MOMENTUM) for m in group]
            ahead = gradients.lerp_(torch.stack(momenta), MOMENTUM)  # Nesterov's momentum
            updates = orthogonalise(ahead.flatten(2))
            updates *= lr * max(updates.shape[1] / updates.shape[2], 1) ** 0.5
            kept = 1 - lr * weight_decay
            for matrix, update in zip(group, updates.reshape(ahead.shape), strict=True):
                matrix.mul_(kept).sub_(update)

    def _adamw_step(self, parameters: list[Any], lr: float, weight_decay: float) -> None:
        for parameter in parameters:
            state = self.state[parameter]
            if "step" not in state or state["step"].device != parameter.device:
                state["step"] = state.get("step", torch.zeros(())).to(parameter.device)
        adamw(
            [*map(_as_real, parameters)],
            [_as_real(p.grad) for p in parameters],
            [_as_real(self._state(p, "exp_avg")) for p in parameters],
            [_as_real(self._state(p, "exp_avg_sq")) for p in parameters],
            [],
            [self.state[p]["step"] for p in parameters],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.95,
            lr=lr,
            weight_decay=weight_decay,
            eps=1e-10,
            maximize=False,
        )

    def _state(self, parameter: Tensor, name: str) -> Tensor:
        state = self.state[parameter]
        if name not in state:
            state[name] = torch.zeros_like(parameter)
        return state[name]


def orthogonalise(matrices: Tensor) -> Tensor:
    """Takes the singular values of (batch, rows, columns) to about 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    dtype = torch.bfloat16 if has_fast_bf16(matrices.device.type) else torch.float32
    x = matrices.to(dtype).contiguous()
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    a, b, c = _POLYNOMIAL
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


def _as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor
