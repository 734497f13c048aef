"""The two recipes: `muon`, with AdamW for what is no hidden matrix, and the paper's `adamw`."""

import math
from typing import Any

import torch
from pytorch_optimizer import Muon
from pytorch_optimizer.optimizer.utils.matrix import zero_power_via_newton_schulz_5
from torch import Tensor, nn

from .settings import has_fast_bf16

WARM_UP = 0.05
# Narrower matrices are input and output layers, which orthogonal updates do not suit.
MIN_HIDDEN_WIDTH = 16


class PortableMuon(Muon):
    """The library always orthogonalises in bfloat16, which many CPUs only emulate."""

    @staticmethod
    def _orthogonalize(group: dict[str, Any], updates: list[Tensor]) -> list[Tensor]:
        dtype = torch.bfloat16 if has_fast_bf16(updates[0].device.type) else torch.float32
        matrices = torch.stack(updates).flatten(2)
        return list(zero_power_via_newton_schulz_5(matrices, dtype=dtype).to(matrices.dtype))


class Joint(torch.optim.Optimizer):
    """Optimisers of different parameters, as one."""

    def __init__(self, parts: list[torch.optim.Optimizer]) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self.parts = parts
        for part in parts:
            part.state = self.state

    def step(self, closure: Any = None) -> Any:
        loss = closure and closure()
        for part in self.parts:
            part.step()
        return loss


def make_optimiser(
    model: nn.Module,
    lr: float,
    weight_decay: float,
    recipe: str = "muon",
    adamw_ratio: float = 0.25,
) -> torch.optim.Optimizer:
    if recipe == "adamw":
        return torch.optim.AdamW(
            model.parameters(), lr, (0.9, 0.99), weight_decay=weight_decay, fused=True
        )
    hidden = dict.fromkeys(
        layer.weight
        for layer in model.modules()
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d)
        and min(layer.weight.shape[:2]) >= MIN_HIDDEN_WIDTH
    )
    parts: list[torch.optim.Optimizer] = []
    if hidden:
        group = {"params": list(hidden), "use_muon": True}
        parts.append(PortableMuon([group], lr, weight_decay=weight_decay))
    if rest := [p for p in model.parameters() if p not in hidden]:
        parts.append(torch.optim.AdamW(rest, lr * adamw_ratio, (0.9, 0.95), 1e-10, 0, fused=True))
    return Joint(parts)


def schedule(progress: float, recipe: str = "muon") -> float:
    """The share of the peak learning rate when `progress` of the budget is spent."""
    if recipe == "adamw":  # one cycle: 20 % of warm-up, from 1e-4 of the peak and down to 1e-8
        floor, phase = (
            (1e-4, 1 - progress / 0.2) if progress < 0.2 else (1e-8, (progress - 0.2) / 0.8)
        )
        return floor + (1 - floor) * (1 + math.cos(math.pi * phase)) / 2
    rising, falling = (progress + 1e-3) / WARM_UP, (1 - progress) / (1 - WARM_UP)
    return max(min(rising, falling, 1), 0)
