"""Everything that a trainer needs, so that all trainers follow one recipe."""

import math
import sys
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from time import perf_counter
from typing import Self

import torch
from torch import Tensor
from tqdm import tqdm

from ..data import Dataset, Samples
from ..evaluation.errors import Errors
from ..support import interrupts
from ..surrogate import Surrogate
from . import checkpoint
from .batches import Batches
from .losses import RelativeLoss
from .optimiser import make_optimiser, schedule
from .ranks import Ranks
from .settings import Settings

VALIDATIONS = 10
MAX_GRADIENT_NORM = 1.0


class Job:
    """A trainer loops over `batches` until `done`. For each it takes the gradient of
    `loss(predict(batch), batch)`, then calls `before_update`, `optimiser.step` and `after_update`.

    The job follows the budget, shows progress, validates, keeps checkpoints, and ends on the
    weights that did best on the validation samples. Use it as a context manager around the loop.
    """

    def __init__(
        self,
        surrogate: Surrogate,
        examples: Dataset,
        val: Dataset,
        settings: Settings,
        seed: int,
        ranks: Ranks | None = None,
    ) -> None:
        self.surrogate, self.settings = surrogate.to(settings.device), settings
        self.ranks, self.val = ranks or Ranks(), surrogate.task.cases(val)
        self.batches = Batches(examples, surrogate.task, settings, seed, self.ranks)
        self.optimiser = make_optimiser(
            surrogate, settings.lr, settings.weight_decay, settings.recipe, settings.adamw_ratio
        )
        self.progress = checkpoint.Progress()
        self._criterion = RelativeLoss(
            surrogate.scalers["y"], examples.item(0).fields, settings.loss
        )
        self._peaks = [group["lr"] for group in self.optimiser.param_groups]
        self._parameters = list(surrogate.parameters())
        self._losses: list[Tensor] = []
        self._best: dict[str, Tensor] = {}
        self._path: Path | None = None

    def keep_checkpoints(self, path: Path, publish: Callable[[], None]) -> None:
        """Carry on from `path` if it exists. `publish` is called after each new checkpoint."""
        self._path, self._publish = path, publish
        if path.exists():
            self.progress, self._best = checkpoint.restore(path, self.surrogate, self.optimiser)
            self.batches.served = self.progress.steps
            self._say(f"Carrying on from step {self.progress.steps}")

    def __enter__(self) -> Self:
        layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._exits, hidden = ExitStack(), True if self.ranks.rank else None
        bar = tqdm(
            total=1, initial=self.progress.spent, bar_format=layout, leave=False, disable=hidden
        )
        self._bar = self._exits.enter_context(bar)
        self._signals = self._exits.enter_context(interrupts.deferred())
        self._start = perf_counter() - self.progress.seconds
        self._saved_at = self.progress.seconds
        self.surrogate.train()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()
        if self._best:
            self.surrogate.load_state_dict(self._best)
        self.surrogate.eval().to(self.settings.device)

    @property
    def done(self) -> bool:
        return self.progress.spent >= 1

    def predict(self, batch: Samples) -> Tensor:
        bf16 = self.settings.precision == "bf16"
        with (
            torch.autocast(self.settings.device, torch.bfloat16, enabled=bf16),
            self.ranks.sharing_tokens(self.surrogate.model),
        ):
            return self.surrogate.unchecked(batch)

    def loss(self, prediction: Tensor, batch: Samples) -> Tensor:
        return self._criterion(prediction, batch, self.ranks)

    def gradient(self, batch: Samples) -> Tensor:
        """Leaves the gradient in the parameters, and returns the loss."""
        self.optimiser.zero_grad()
        loss = self.loss(self.predict(batch), batch)
        loss.backward()
        return loss

    def before_update(self) -> None:
        self.ranks.add_gradients(self._parameters, self._weight)
        if self.settings.recipe == "muon":
            torch.nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        share = schedule(self.progress.spent, self.settings.recipe)
        self._lr = self.settings.lr * share
        for group, peak in zip(self.optimiser.param_groups, self._peaks, strict=True):
            group["lr"] = peak * share

    def after_update(self, loss: Tensor) -> None:
        progress, before = self.progress, self.progress.spent
        self._losses.append(
            loss.detach() if self.ranks.count == 1 else loss.detach() * self._weight
        )
        progress.steps += 1
        progress.seconds, signal = self.ranks.largest(
            perf_counter() - self._start, max(self._signals, default=0)
        )
        progress.spent = min(self._spent(), 1)
        self._bar.update(progress.spent - before)
        if validating := int(progress.spent * VALIDATIONS) > int(before * VALIDATIONS):
            self._validate()
        overdue = progress.seconds - self._saved_at >= self.settings.checkpoint_seconds
        if validating or overdue or signal:
            self._checkpoint()
        if signal:
            raise interrupts.Interrupted(int(signal))

    @property
    def _weight(self) -> float:
        return self.ranks.weight(self.batches.size_at(self.progress.steps))

    def _spent(self) -> float:
        if self.settings.minutes:
            return self.progress.seconds / (60 * self.settings.minutes)
        return self.progress.steps / ((self.settings.epochs or 0) * len(self.batches))

    def _validate(self) -> None:
        progress, errors, val_loss = self.progress, Errors(), 0.0
        self.surrogate.eval()
        for cases in self.val.batches():
            prediction = self.surrogate.task.predict(self.surrogate.predict, cases)
            errors.add(prediction, cases)
            val_loss += self._criterion(prediction, cases).item() * len(cases) / len(self.val)
        self.surrogate.train()
        self._expect_finite(val_loss)
        if val_loss < progress.best_loss:
            progress.best_loss, self._best = val_loss, deepcopy(self.surrogate.state_dict())
        self._add_up_losses()
        steps = progress.steps - int((progress.history and progress.history[-1]["step"]) or 0)
        rel_l2 = errors.summary()["rel_l2"]
        progress.history.append(
            {
                "seconds": progress.seconds,
                "epoch": progress.steps / len(self.batches),
                "step": progress.steps,
                "lr": self._lr,
                "train_loss": progress.loss_sum / steps,
                "val_loss": val_loss,
                "val_rel_l2": rel_l2,
            }
        )
        progress.loss_sum = 0.0
        status = f"validation error {rel_l2 or 0:.2%}"
        self._bar.set_postfix_str(status)
        if self._bar.disable:  # not a terminal: a log still shows that the run is alive
            self._say(f"Training {progress.spent:4.0%}, {status}")

    def _checkpoint(self) -> None:
        self._add_up_losses()
        self._expect_finite(torch.nn.utils.get_total_norm(self._parameters).item())
        if self._path and self.ranks.rank == 0:
            checkpoint.save(self._path, self.progress, self.surrogate, self.optimiser, self._best)
            self._publish()
        self._saved_at = self.progress.seconds

    def _add_up_losses(self) -> None:
        if self._losses:
            self.progress.loss_sum += self.ranks.total(torch.stack(self._losses).sum().item())
            self._losses.clear()
        self._expect_finite(self.progress.loss_sum)

    def _expect_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise FloatingPointError(
                f"training diverged within {self.progress.steps} steps; "
                f"try a train.lr below {self.settings.lr}"
            )

    def _say(self, text: str) -> None:
        if self.ranks.rank == 0:
            print(text, file=sys.stderr, flush=True)
