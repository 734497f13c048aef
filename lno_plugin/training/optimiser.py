"""The two recipes, for any model and any loop: our `muon`, and the paper's `adamw`."""

import math

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from .muon import Muon

RECIPES = ("muon", "adamw")
PEAK_LR = 2e-2
MAX_DECAY = 0.1
ADAMW_RATIO = 0.25
WARM_UP = 0.05
# Narrower matrices are input and output layers, which orthogonal updates do not suit.
MIN_HIDDEN_WIDTH = 16
# The paper's one cycle: its warm-up, and the shares of the peak that it starts from and ends at.
_CYCLE_WARM_UP, _CYCLE_START, _CYCLE_END = 0.2, 1e-4, 1e-8
_CYCLE_MAX_GRADIENT_NORM = 1000.0


def make_optimiser(
    model: nn.Module,
    lr: float = PEAK_LR,
    weight_decay: float = MAX_DECAY,
    recipe: str = "muon",
    adamw_ratio: float = ADAMW_RATIO,
) -> torch.optim.Optimizer:
    """The optimiser of `lno train`; use it with `make_scheduler` or `schedule`.

    Args:
        lr: The peak rate. 0.02 suits LNO for a few minutes; halve it for longer runs.
        weight_decay: With "muon", of the hidden matrices only.
        recipe: "muon" clips the gradients to norm 1, then gives hidden matrices orthogonal
            updates and all else AdamW's. "adamw" is the paper's optimiser.
        adamw_ratio: With "muon", the share of `lr` for all that is no hidden matrix.
    """
    if recipe not in RECIPES:
        raise ValueError(f"recipe: expected muon or adamw, got {recipe!r}")
    if recipe == "adamw":
        return torch.optim.AdamW(
            model.parameters(), lr, (0.9, 0.99), weight_decay=weight_decay, fused=True
        )
    hidden = dict.fromkeys(
        layer.weight
        for layer in model.modules()
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d)
        and isinstance(layer.weight, nn.Parameter)
        and min(layer.weight.shape[:2]) >= MIN_HIDDEN_WIDTH
    )
    groups = [
        {"params": list(hidden), "lr": lr, "weight_decay": weight_decay, "orthogonal": True},
        {"params": [p for p in model.parameters() if p not in hidden], "lr": lr * adamw_ratio},
    ]
    return Muon(group for group in groups if group["params"])


def schedule(progress: float, recipe: str = "muon") -> float:
    """The share of the peak learning rate when `progress`, from 0 to 1, of the budget is spent.

    "muon" warms up for 5 % and then falls in a straight line to zero; "adamw" is one cosine cycle.
    """
    if recipe == "adamw":
        floor = _CYCLE_START if progress < _CYCLE_WARM_UP else _CYCLE_END
        return floor + (1 - floor) * _cycle(progress)
    rising, falling = (progress + 1e-3) / WARM_UP, (1 - progress) / (1 - WARM_UP)
    return max(min(rising, falling, 1), 0)


def make_scheduler(optimiser: torch.optim.Optimizer, steps: int, recipe: str = "muon") -> LambdaLR:
    """`schedule`, for a loop that calls the scheduler's `step` so many times.

    That may be after every batch or, as in neuraloperator's Trainer, after every epoch.
    """
    return LambdaLR(optimiser, lambda step: schedule(min((step + 0.5) / steps, 1), recipe))


def follow_the_cycle(optimiser: torch.optim.Optimizer, progress: float) -> None:
    """The rest of the paper's recipe: a loose clip, and momentum that falls as the rate rises."""
    for group in optimiser.param_groups:
        group["betas"] = 0.95 - 0.1 * _cycle(progress), group["betas"][1]
        nn.utils.clip_grad_norm_(group["params"], _CYCLE_MAX_GRADIENT_NORM, foreach=True)


def _cycle(progress: float) -> float:
    """0 at the start, 1 at the end of the warm-up, and 0 again at the end."""
    if progress < _CYCLE_WARM_UP:
        from_peak = 1 - progress / _CYCLE_WARM_UP
    else:
        from_peak = (progress - _CYCLE_WARM_UP) / (1 - _CYCLE_WARM_UP)
    return (1 + math.cos(math.pi * from_peak)) / 2
