"""The `train.*` options, and the rules that settle the automatic ones."""

from __future__ import annotations

import math
import statistics
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from ..data import Dataset
from ..surrogate import Surrogate
from ..tasks import Task

DEFAULT_MINUTES = 2.0
SAMPLES_PER_MINUTE = 15_000
GPU_MINUTE = 10
# Long runs take calmer steps: twice the batch, at half the rate.
LONG_MINUTES = 8
PEAK_LR = 2e-2
# Small steps learn most per second, as long as they keep the device busy.
MAX_BATCH_SIZE = {"cpu": 4, "cuda": 16}
POINTS_PER_STEP = {"cpu": 2**15, "cuda": 2**19}
# With a single answer for each sample, a small batch's gradient is mostly noise.
BATCHES_FOR_ONE_ANSWER = 8
# Weights forget over so many epochs, so that less data gets more decay.
DECAY_EPOCHS = 4
MAX_DECAY = 0.1
# A few random queries teach almost as much as all, and leave time for more steps.
MIN_QUERIES = {"cpu": 256, "cuda": 4096}
POINTS_PER_QUERY = 8
# In smaller steps, too little time goes into products for bfloat16 to be worth its casts.
BF16_FLOPS = 2**31


@dataclass(frozen=True)
class Settings:
    """See configs/train/default.yaml."""

    minutes: float | None
    epochs: int | None
    batch_size: Any
    queries: Any
    loss: str
    recipe: str
    lr: Any
    adamw_ratio: float
    weight_decay: Any
    precision: str
    device: str
    parallel: str
    checkpoint_seconds: float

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
        self._expect(
            "queries",
            "auto, all or a positive integer",
            self.queries in ("auto", "all") or _count(self.queries),
        )
        self._expect("loss", "l2 or l1", self.loss in ("l2", "l1"))
        self._expect("parallel", "samples or points", self.parallel in ("samples", "points"))
        self._expect("recipe", "muon or adamw", self.recipe in ("muon", "adamw"))
        self._expect("lr", "auto or a positive number", self.lr == "auto" or _positive(self.lr))
        for name in ("adamw_ratio", "checkpoint_seconds"):
            self._expect(name, "a positive number", _positive(getattr(self, name)))
        decay = self.weight_decay
        self._expect("weight_decay", "auto, or 0 or more", decay in ("auto", 0) or _positive(decay))
        self._expect("precision", "auto, fp32 or bf16", self.precision in ("auto", "fp32", "bf16"))
        choose_device(self.device)

    def _expect(self, name: str, expected: str, holds: bool) -> None:
        if not holds:
            raise ValueError(f"train.{name}: expected {expected}, got {getattr(self, name)!r}")

    @property
    def budget_minutes(self) -> float | None:
        return None if self.epochs else self.minutes or DEFAULT_MINUTES

    def resolve(self, train: Dataset, surrogate: Surrogate) -> Settings:
        """With nothing left automatic. By rule and not by timing, so that runs repeat."""
        device, points = choose_device(self.device), observed_points(train, surrogate.task)
        calm = 2 if self.cpu_minutes(train) >= LONG_MINUTES else 1
        filling = round(POINTS_PER_STEP[device] / points)
        largest = calm * MAX_BATCH_SIZE[device]
        if train.item(0).y.shape[1] == 1:
            largest *= BATCHES_FOR_ONE_ANSWER
        settled = self._filled(
            device=device,
            batch_size=max(min(filling, largest), 1),
            queries=max(MIN_QUERIES[device], points // POINTS_PER_QUERY),
            lr=PEAK_LR / calm,
        )
        anywhere = getattr(surrogate.model, "answers_anywhere", False)
        if not anywhere and "query" not in train[[0]].tensors:
            settled = replace(settled, queries="all")
        decay = settled.batch_size / (settled.lr * DECAY_EPOCHS * len(train))
        bf16 = self.precision == "auto" and has_fast_bf16(device)
        return replace(settled, minutes=self.budget_minutes)._filled(
            weight_decay=float(f"{min(decay, MAX_DECAY):.2g}"),
            precision="bf16" if bf16 and settled._flops(train, surrogate) >= BF16_FLOPS else "fp32",
        )

    def _filled(self, **values: Any) -> Settings:
        return replace(self, **{k: v for k, v in values.items() if getattr(self, k) == "auto"})

    def cpu_minutes(self, train: Dataset) -> float:
        """The budget in one unit, whatever it was given in."""
        if self.budget_minutes is None:
            return (self.epochs or 0) * len(train) / SAMPLES_PER_MINUTE
        return self.budget_minutes * (GPU_MINUTE if choose_device(self.device) == "cuda" else 1)

    @property
    def max_queries(self) -> int:
        return sys.maxsize if self.queries == "all" else self.queries

    def _flops(self, train: Dataset, surrogate: Surrogate) -> int:
        """In the matrix products of a step's forward pass."""
        indices = range(min(self.batch_size, len(train)))
        batch = surrogate.task.draw(train, indices, self.max_queries, np.random.default_rng(0))
        surrogate.to(self.device)
        with FlopCounterMode(display=False) as counter, torch.autocast(self.device, torch.bfloat16):
            surrogate.predict(batch)
        return counter.get_total_flops()


def observed_points(train: Dataset, task: Task) -> int:
    """In a typical training example."""
    rng = np.random.default_rng(0)
    drawn = [task.draw(train, [index % len(train)], 2, rng) for index in range(16)]
    return round(statistics.mean(batch.tensors["pos"].shape[1] for batch in drawn))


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
