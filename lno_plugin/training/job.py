"""Everything that a trainer needs, so that all trainers follow one recipe."""

import math
import sys
from collections.abc import Iterator
from copy import deepcopy
from time import perf_counter

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ..data import Dataset, Samples
from ..surrogate import Surrogate
from .metrics import Errors, RelativeLoss
from .optimiser import make_optimiser, schedule
from .settings import Settings

VALIDATIONS = 10
MAX_GRADIENT_NORM = 1.0


class Batches:
    """The training examples in an order that follows from the seed and the epoch.

    Queries are independent of each other, so a step needs only a random share of many.
    """

    def __init__(self, examples: Dataset, size: int, queries: int, seed: int) -> None:
        self.examples, self.size, self.queries, self.seed = examples, size, queries, seed
        self.served = 0

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def __iter__(self) -> Iterator[Samples]:
        rng = np.random.default_rng([self.seed, self.served // len(self)])
        order = rng.permutation(len(self.examples)).tolist()
        for start in range(0, len(order), self.size):
            self.served += 1  # not after the loop, which a trainer need not run to its end
            yield self._thinned(self.examples[order[start : start + self.size]], rng)

    def _thinned(self, batch: Samples, rng: np.random.Generator) -> Samples:
        if "query" not in batch.tensors or batch.y.shape[1] <= self.queries:
            return batch
        kept = torch.from_numpy(rng.choice(batch.y.shape[1], self.queries, replace=False))
        names = batch.tensors.keys() & {"query", "query_features", "query_mask", "y"}
        return batch.updated(**{name: batch.tensors[name][:, kept] for name in names})


class Job:
    """A trainer loops over `batches` until `done`. For each it takes the gradient of
    `loss(predict(batch), batch)`, then calls `before_update`, `optimiser.step` and `after_update`.

    The job follows the budget, shows progress, validates, and ends on the weights that did best
    on the validation samples. Use it as a context manager around the loop.
    """

    def __init__(
        self, surrogate: Surrogate, examples: Dataset, val: Dataset, settings: Settings, seed: int
    ) -> None:
        self.surrogate = surrogate.to(settings.device)
        self.val, self.settings = val.map(surrogate.task.case), settings
        self.batches = Batches(examples, settings.batch_size, settings.queries, seed)
        self.optimiser = make_optimiser(
            surrogate, settings.lr, settings.weight_decay, settings.recipe
        )
        self.loss = RelativeLoss(surrogate.scalers["y"], examples.item(0).fields)
        self.history: list[dict[str, float | None]] = []
        self.steps = 0
        self.progress = 0.0
        self._parameters = list(surrogate.parameters())
        self._losses: list[Tensor] = []
        self._best = math.inf, surrogate.state_dict()

    def __enter__(self) -> "Job":
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = tqdm(total=1, bar_format=layout, leave=False, disable=None)
        self._start = perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self.surrogate.load_state_dict(self._best[1])
        self.surrogate.eval().to(self.settings.device)

    @property
    def done(self) -> bool:
        return self.progress >= 1

    def predict(self, batch: Samples) -> Tensor:
        bf16 = self.settings.precision == "bf16"
        with torch.autocast(self.settings.device, torch.bfloat16, enabled=bf16):
            return self.surrogate.unchecked(batch)

    def before_update(self) -> None:
        if self.settings.recipe == "muon":
            torch.nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        for group in self.optimiser.param_groups:
            group["lr"] = self.settings.lr * schedule(self.progress, self.settings.recipe)

    def after_update(self, loss: Tensor) -> None:
        self.steps += 1
        self._losses.append(loss.detach())
        before, self.progress = self.progress, min(self._spent(), 1)
        self._bar.update(self.progress - self._bar.n)
        if int(self.progress * VALIDATIONS) > int(before * VALIDATIONS):
            self._validate()

    def _spent(self) -> float:
        if self.settings.minutes:
            return (perf_counter() - self._start) / (60 * self.settings.minutes)
        return self.steps / ((self.settings.epochs or 0) * len(self.batches))

    def _validate(self) -> None:
        errors, val_loss = Errors(), 0.0
        self.surrogate.eval()
        for cases in self.val.batches():
            prediction = self.surrogate.task.predict(self.surrogate.predict, cases)
            errors.add(prediction, cases)
            val_loss += self.loss(prediction, cases).item() * len(cases) / len(self.val)
        self.surrogate.train()
        if not math.isfinite(val_loss):
            raise FloatingPointError(
                f"training diverged: expected a finite loss, got {val_loss} after {self.steps} "
                f"steps; try a train.lr below {self.settings.lr}"
            )
        if val_loss < self._best[0]:
            self._best = val_loss, deepcopy(self.surrogate.state_dict())
        rel_l2 = errors.summary()["rel_l2"]
        self.history.append(
            {
                "seconds": perf_counter() - self._start,
                "epoch": self.steps / len(self.batches),
                "step": self.steps,
                "lr": self.optimiser.param_groups[0]["lr"],
                "train_loss": torch.stack(self._losses).mean().item(),
                "val_loss": val_loss,
                "val_rel_l2": rel_l2,
            }
        )
        self._losses.clear()
        status = f"validation error {rel_l2 or 0:.2%}"
        self._bar.set_postfix_str(status)
        if self._bar.disable:  # not a terminal: a log still shows that the run is alive
            print(f"Training {self.progress:4.0%}, {status}", file=sys.stderr, flush=True)
