"""How far a job has got, and how that is shown."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor
from tqdm import tqdm

from ..surrogate import Surrogate

# A row of a run's history: seconds, epoch, step, lr, train_loss, val_loss and val_rel_l2.
Record = dict[str, float | None]


@dataclass
class Progress:
    """Checkpoints store it."""

    steps: int = 0
    seconds: float = 0.0
    spent: float = 0.0  # the share of the budget
    loss_sum: float = 0.0  # since the last record
    history: list[Record] = field(default_factory=list)
    validation_seconds: list[float] = field(default_factory=list)
    best_loss: float = math.inf
    best_losses: list[float] = field(default_factory=list)  # each validation sample's, then
    latest_losses: list[float] = field(default_factory=list)


class Step(NamedTuple):
    """What a callback is given after each training step.

    Attributes:
        number: Counted from 1.
        spent: The share of the budget that is spent.
        loss: Of this step's batch. Reading its value makes a GPU wait.
        model: The model in training, in the data's units.
        record: After each tenth of the budget, the new row of the run's history; otherwise None.
    """

    number: int
    spent: float
    loss: Tensor
    model: Surrogate
    record: Record | None


# It may return True to end the training there.
Callback = Callable[[Step], bool | None]


class Display:
    """A bar on a terminal. Elsewhere a line for each record, so that a log shows signs of life."""

    def __init__(self, progress: Progress) -> None:
        if progress.steps:
            print(f"Carrying on from step {progress.steps}", file=sys.stderr, flush=True)
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = tqdm(
            total=1, initial=progress.spent, bar_format=layout, leave=False, disable=None
        )

    def __call__(self, step: Step) -> None:
        self._bar.update(step.spent - self._bar.n)
        if step.record is None:
            return
        error = step.record["val_rel_l2"]
        status = f"loss {step.record['train_loss']:.3g}"
        status += "" if error is None else f", validation error {error:.2%}"
        self._bar.set_postfix_str(status)
        if self._bar.disable:
            print(f"Training {step.spent:4.0%}, {status}", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
