"""The `train.*` options, and the rules that settle the automatic ones."""

import math
import statistics
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ..data import Dataset, Samples
from ..nn.fast.private import has_fast_bf16
from ..surrogate import Surrogate
from ..tasks import Task
from .losses import LOSSES
from .optimiser import ADAMW_RATIO, MAX_DECAY, PEAK_LR, RECIPES
from .own_loss import Loss

DEFAULT_MINUTES = 2.0
SAMPLES_PER_MINUTE = 15_000
GPU_MINUTE = 10
# Long runs take less noisy steps: twice the batch at half the rate, and later at a quarter.
LONG_MINUTES, VERY_LONG_MINUTES = 8, 30
# Small steps learn most per second, as long as they keep the device busy.
MAX_BATCH_SIZE = {"cpu": 4, "cuda": 16}
POINTS_PER_STEP = {"cpu": 2**15, "cuda": 2**19}
# Samples on one mesh share the work on positions, so each further one takes less time.
# A budget in epochs gains nothing by that, and would lose half its steps.
BATCHES_ON_ONE_MESH = 2
# With a single answer for each sample, a small batch's gradient is mostly noise.
BATCHES_FOR_ONE_ANSWER = 8
# Weights forget over so many epochs, so that less data gets more decay.
DECAY_EPOCHS = 4
# A few random queries teach almost as much as all, and leave time for more steps.
MIN_QUERIES = {"cpu": 256, "cuda": 4096}
POINTS_PER_QUERY = 8
# Of a larger mesh, a step observes a drawn part, so that its cost stops growing.
MAX_POINTS = {"cpu": 2**14, "cuda": 2**19}
# A GPU's time goes into starting kernels, and one recording has to serve all its steps.
SLOW_EVERY = {"cpu": 8, "cuda": 1}
# Compiling takes up to a minute, and saves up to an eighth of each step.
COMPILED_MINUTES = 15
# In smaller steps, too little time goes into products for bfloat16 to be worth its casts.
BF16_FLOPS = 2**31


@dataclass(frozen=True)
class Settings:
    """How to train. "auto" is settled by a rule that reads the sizes of the data and the budget.

    Attributes:
        minutes: The budget in wall-clock minutes, validation included; 2 if there is no other.
        epochs: Or in passes over the training samples. Such runs repeat bit for bit.
        batch_size: Of all ranks together.
        queries: Random ones in a step, or "all".
        points: Observed ones of a sample in a step, drawn by weight; None for all.
        loss: "l2", "l1", "h1" (on grids), "standardised" (the paper's), or a function of the
            prediction and the `Batch`.
        recipe, lr, adamw_ratio, weight_decay: See `make_optimiser`.
        slow_every: A model's `slow_parameters` learn in one of so many steps.
        logs: Whether positive values that span decades are learnt on a logarithmic scale.
        kernel: Whether a Gaussian process may follow the network, where the data suits one.
        precision: "fp32" or "bf16".
        compile: Whether LNO's usual steps are compiled, where there is a compiler.
        cuda_graphs: Whether steps on a GPU may be recorded once and then replayed.
        device: "cpu" or "cuda".
        parallel: What the ranks of torchrun share out: "samples", or each sample's "points".
        checkpoint_seconds: The most work that a kill can cost.
    """

    minutes: float | None = None
    epochs: int | None = None
    batch_size: Any = "auto"
    queries: Any = "auto"
    points: Any = "auto"
    loss: str | Loss = "l2"
    recipe: str = "muon"
    lr: Any = "auto"
    adamw_ratio: float = ADAMW_RATIO
    weight_decay: Any = "auto"
    slow_every: Any = "auto"
    logs: bool = True
    kernel: bool = True
    precision: str = "auto"
    compile: Any = "auto"
    cuda_graphs: bool = False
    device: str = "auto"
    parallel: str = "samples"
    checkpoint_seconds: float = 30

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise ValueError("expected train.minutes or train.epochs, got both")
        self._expect(
            "minutes", "a positive number", self.minutes is None or _positive(self.minutes)
        )
        self._expect("epochs", "a positive integer", self.epochs is None or _count(self.epochs))
        for name in ("batch_size", "slow_every"):
            value = getattr(self, name)
            self._expect(name, "auto or a positive integer", value == "auto" or _count(value))
        self._expect(
            "queries",
            "auto, all or a positive integer",
            self.queries in ("auto", "all") or _count(self.queries),
        )
        self._expect(
            "loss",
            f"{', '.join(LOSSES)} or a function",
            callable(self.loss) or self.loss in [*LOSSES],
        )
        is_open = self.points in ("auto", None)
        self._expect("points", "auto, null or a positive integer", is_open or _count(self.points))
        if self.loss == "h1":
            self._expect("queries", "all, for train.loss=h1", self.queries in ("auto", "all"))
        if self.loss == "h1" or callable(self.loss):
            self._expect("parallel", "samples, for this loss", self.parallel == "samples")
        self._expect("parallel", "samples or points", self.parallel in ("samples", "points"))
        self._expect("recipe", "muon or adamw", self.recipe in RECIPES)
        self._expect("lr", "auto or a positive number", self.lr == "auto" or _positive(self.lr))
        for name in ("adamw_ratio", "checkpoint_seconds"):
            self._expect(name, "a positive number", _positive(getattr(self, name)))
        decay = self.weight_decay
        self._expect("weight_decay", "auto, or 0 or more", decay in ("auto", 0) or _positive(decay))
        self._expect("precision", "auto, fp32 or bf16", self.precision in ("auto", "fp32", "bf16"))
        for name in ("logs", "kernel", "cuda_graphs"):
            self._expect(name, "true or false", type(getattr(self, name)) is bool)
        self._expect("compile", "auto, true or false", self.compile in ("auto", True, False))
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
        answers_anywhere = getattr(surrogate.model, "answers_anywhere", False)
        most_points = self._most_points(points, device) if answers_anywhere else None
        points = min(points, most_points or points)
        minutes = self.cpu_minutes(train)
        is_long, is_very_long = minutes >= LONG_MINUTES, minutes >= VERY_LONG_MINUTES
        largest_batch = MAX_BATCH_SIZE[device] * (2 if is_long else 1)
        if train.item(0).y.shape[1] == 1:
            largest_batch *= BATCHES_FOR_ONE_ANSWER
        elif self.budget_minutes and is_on_one_mesh(train, surrogate.task):
            largest_batch *= BATCHES_ON_ONE_MESH
        # A wall is quickly encoded, so more of a step can go into the queries.
        fewest_queries = MIN_QUERIES[device] * (2 if surrogate.task.sees_walls else 1)
        fewest_queries *= 4 if surrogate.task.time_axes else 1  # each point has many times
        some_queries = max(fewest_queries, points // POINTS_PER_QUERY)
        settled = replace(self, minutes=self.budget_minutes, points=most_points)._filled(
            device=device,
            batch_size=max(min(round(POINTS_PER_STEP[device] / points), largest_batch), 1),
            queries="all" if self.loss == "h1" else some_queries,
            lr=PEAK_LR / (4 if is_very_long else 2 if is_long else 1),
            slow_every=SLOW_EVERY[device],
        )
        if not answers_anywhere and "query" not in train[[0]].tensors:
            settled = replace(settled, queries="all")
        decay = settled.batch_size / (settled.lr * DECAY_EPOCHS * len(train))
        # The derivatives that a loss of one's own may take would be too coarse in bfloat16.
        may_reduce = self.precision == "auto" and has_fast_bf16(device) and not callable(self.loss)
        pays_off = may_reduce and settled._flops(train, surrogate) >= BF16_FLOPS
        settled = replace(
            settled,
            cuda_graphs=settled._can_be_replayed(surrogate, points),
            compile=settled._is_worth_compiling(train, surrogate),
        )
        return settled._filled(
            weight_decay=float(f"{min(decay, MAX_DECAY):.2g}"),
            precision="bf16" if pays_off else "fp32",
        )

    def _can_be_replayed(self, surrogate: Surrogate, points: int) -> bool:
        """No part of such a step waits for the GPU, and none is large enough to be recomputed."""
        return (
            self.cuda_graphs
            and self.device == "cuda"
            and self.recipe == "muon"
            and self.slow_every == 1
            and self.loss in ("l2", "l1", "standardised")
            and getattr(surrogate.model, "never_waits", False)
            and points * self.batch_size <= POINTS_PER_STEP["cuda"]
            and not torch.distributed.is_initialized()
        )

    def _is_worth_compiling(self, train: Dataset, surrogate: Surrogate) -> bool:
        """Compiled code has no second derivatives, which a loss of one's own may take."""
        is_able = hasattr(surrogate.model, "compiled") and not callable(self.loss)
        if not is_able or self.parallel == "points":
            return False
        if self.compile != "auto":
            return bool(self.compile)
        if self.device != "cpu" or self.cpu_minutes(train) < COMPILED_MINUTES:
            return False
        if is_on_one_mesh(train, surrogate.task) and not self.points:
            return False  # with the many tokens that it gets, compiled steps are no faster
        batches = (self._batch(train, surrogate.task, seed) for seed in range(4))
        return len({batch.shapes for batch in batches}) == 1

    def _batch(self, train: Dataset, task: Task, seed: int = 0) -> Samples:
        rng = np.random.default_rng(seed)
        indices = rng.permutation(len(train))[: self.batch_size].tolist()
        return task.draw(train, indices, self.max_queries, rng, self.points)

    def _most_points(self, points: int, device: str) -> int | None:
        if self.points != "auto":
            return self.points
        wants_all = self.queries == "all" or self.loss == "h1"
        return None if wants_all or points <= MAX_POINTS[device] else MAX_POINTS[device]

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
        # It imports Triton, which `lno predict` should not wait for.
        from torch.utils.flop_counter import FlopCounterMode

        batch = self._batch(train, surrogate.task)
        surrogate.to(self.device)
        counter = FlopCounterMode(display=False)
        with counter, torch.no_grad(), torch.autocast(self.device, torch.bfloat16):
            surrogate.predict(batch)
        return counter.get_total_flops()


def observed_points(train: Dataset, task: Task) -> int:
    """In a typical training example."""
    rng = np.random.default_rng(0)
    drawn = [task.draw(train, [index % len(train)], 2, rng) for index in range(16)]
    return round(statistics.mean(batch.tensors["pos"].shape[1] for batch in drawn))


def is_on_one_mesh(train: Dataset, task: Task) -> bool:
    """Whether the steps all observe the same points, to judge by the first examples."""
    some = train[range(min(len(train), 8))]
    return len(some.tensors["pos"]) == 1 and not task.draws_points


def choose_device(name: str) -> str:
    available = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
    if name not in ("auto", *available):
        raise ValueError(f"device: expected auto or {' or '.join(available)} here, got {name!r}")
    return available[0] if name == "auto" else name


def _positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


def _count(value: Any) -> bool:
    return type(value) is int and value > 0
