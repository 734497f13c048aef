"""The `train.*` options, and the rules that settle the automatic ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..data import Dataset

DEFAULT_MINUTES = 2.0
# Small steps learn most per second, as long as they keep the device busy.
MAX_BATCH_SIZE = {"cpu": 4, "cuda": 16}
POINTS_PER_STEP = {"cpu": 2**13, "cuda": 2**17}
# Points in a step × parameters. In smaller steps, too little time goes into products for
# bfloat16 to be worth its casts.
MIN_WORK_FOR_BF16 = 2**31


@dataclass(frozen=True)
class Settings:
    """See configs/train/default.yaml."""

    minutes: float | None
    epochs: int | None
    batch_size: Any
    queries: int
    recipe: str
    lr: float
    weight_decay: float
    precision: str
    device: str

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise ValueError("expected train.minutes or train.epochs, got both")
        self._expect(
            "minutes", "a positive number", self.minutes is None or _positive(self.minutes)
        )
        self._expect("epochs", "a positive integer", self.epochs is None or _count(self.epochs))
        self._expect(
            "batch_size",
            "auto or a positive integer",
            self.batch_size == "auto" or _count(self.batch_size),
        )
        self._expect("queries", "a positive integer", _count(self.queries))
        self._expect("recipe", "muon or adamw", self.recipe in ("muon", "adamw"))
        self._expect("lr", "a positive number", _positive(self.lr))
        self._expect(
            "weight_decay", "0 or more", self.weight_decay == 0 or _positive(self.weight_decay)
        )
        self._expect("precision", "auto, fp32 or bf16", self.precision in ("auto", "fp32", "bf16"))
        choose_device(self.device)

    def _expect(self, name: str, expected: str, holds: bool) -> None:
        if not holds:
            raise ValueError(f"train.{name}: expected {expected}, got {getattr(self, name)!r}")

    def resolve(self, train: Dataset, n_parameters: int) -> Settings:
        """With nothing left automatic. By rule and not by timing, so that runs repeat."""
        device = choose_device(self.device)
        some = train[range(min(len(train), 4))]
        queries = min(some.y.shape[1], self.queries) if "query" in some.tensors else 0
        points = max(some.tensors["pos"].shape[1], queries)
        batch_size, precision = self.batch_size, self.precision
        if batch_size == "auto":
            filling = round(POINTS_PER_STEP[device] / points)
            batch_size = max(min(filling, MAX_BATCH_SIZE[device]), 1)
        if precision == "auto":
            work = batch_size * points * n_parameters
            precision = "bf16" if has_fast_bf16(device) and work >= MIN_WORK_FOR_BF16 else "fp32"
        minutes = None if self.epochs else self.minutes or DEFAULT_MINUTES
        return replace(
            self, minutes=minutes, batch_size=batch_size, precision=precision, device=device
        )


def choose_device(name: str) -> str:
    available = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
    if name not in ("auto", *available):
        raise ValueError(f"device: expected auto or {' or '.join(available)} here, got {name!r}")
    return available[0] if name == "auto" else name


def has_fast_bf16(device: str) -> bool:
    """Without instructions of its own, bfloat16 is many times slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


def _count(value: Any) -> bool:
    return type(value) is int and value > 0
