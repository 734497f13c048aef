"""Everything that a trainer needs, so that all trainers follow one recipe."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from pathlib import Path
from time import perf_counter
from typing import Self

import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..support import interrupts
from ..support.heap import keep_freed_memory
from ..support.subnormals import flushing_subnormals
from ..surrogate import Surrogate
from . import budget, checkpoint
from .batches import Batches
from .compiling import CompiledSteps
from .losses import criterion_of
from .optimiser import WARM_UP, follow_the_cycle, make_optimiser, schedule
from .own_loss import call_loss
from .progress import Callback, Display, Progress, Record, Step
from .ranks import Ranks
from .settings import Settings
from .validation import ROUNDS, Validation, is_clearly_lower


class _Stop(Exception):
    """Leaves any trainer's loop, when a callback asks for that."""


class Job:
    """A trainer loops over `batches` until `done`. For each it takes the gradient of
    `loss(predict(batch), batch)`, then calls `before_update`, `optimiser.step` and `after_update`.

    The job follows the budget, validates, calls back and keeps checkpoints. It ends on the last
    weights, unless earlier ones were clearly better on the validation samples. Use it as a context
    manager around the loop. `images` is as for `Batches`; `limit` replaces the settings' budget.
    """

    def __init__(
        self,
        surrogate: Surrogate,
        examples: Dataset,
        val: Dataset | None,
        settings: Settings,
        seed: int,
        ranks: Ranks | None = None,
        callbacks: Sequence[Callback] = (),
        images: int = 1,
        limit: budget.Budget | None = None,
    ) -> None:
        self.surrogate, self.settings = surrogate.to(settings.device), settings
        self.ranks, self.callbacks = ranks or Ranks(), list(callbacks)
        self.batches = Batches(examples, surrogate, settings, seed, self.ranks, images)
        self.validation = Validation(surrogate, val, settings) if val else None
        self.optimiser = make_optimiser(
            surrogate, settings.lr, settings.weight_decay, settings.recipe, settings.adamw_ratio
        )
        self.budget = limit or budget.of(settings, steps_per_epoch=len(self.batches))
        self.progress = Progress()
        named_loss = "l2" if callable(settings.loss) else settings.loss
        self._criterion = criterion_of(named_loss, surrogate)
        self._peaks = [group["lr"] for group in self.optimiser.param_groups]
        self._parameters = list(surrogate.parameters())
        self._slow_parameters = getattr(surrogate.model, "slow_parameters", list)
        self._slow: list[torch.nn.Parameter] = []
        self._compiled = None
        if settings.compile:
            usual = self.ranks.share(self.batches.typical())
            self._compiled = CompiledSteps(surrogate.model, usual)
        self._losses: list[Tensor] = []
        self._best: dict[str, Tensor] = {}
        self._path: Path | None = None
        self._has_planned_validation = False

    def keep_checkpoints(self, path: Path, publish: Callable[[], None]) -> None:
        """Carry on from `path` if it exists. `publish` is called after each new checkpoint."""
        self._path, self._publish = path, publish
        if path.exists():
            self.progress, self._best = checkpoint.restore(path, self.surrogate, self.optimiser)
            self.batches.served = self.progress.steps

    def __enter__(self) -> Self:
        self._exits, self._listeners = ExitStack(), list(self.callbacks)
        if self.ranks.rank == 0:
            self._listeners.append(self._exits.enter_context(closing(Display(self.progress))))
        self._signals = self._exits.enter_context(interrupts.deferred())
        self._slow = [p for p in self._slow_parameters() if p.requires_grad]
        self._exits.callback(self._let_slow_parameters_learn, True)
        self._prepare_the_next_step()
        keep_freed_memory()
        self._start = perf_counter() - self.progress.seconds
        self._saved_at = self.progress.seconds
        self.surrogate.train()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self._exits.close()
        best_was_better = is_clearly_lower(self.progress.best_losses, self.progress.latest_losses)
        if self._best and (best_was_better or kind is FloatingPointError):
            self.surrogate.load_state_dict(self._best)
        self.surrogate.eval().to(self.settings.device).zero_grad()
        return kind is _Stop

    @property
    def done(self) -> bool:
        return self.progress.spent >= 1

    @property
    def keeps_checkpoints(self) -> bool:
        return self._path is not None

    @property
    def may_compile(self) -> bool:
        """Not in the warm-up, whose seconds would all go into compiling, nor in rare steps."""
        is_rare = self.settings.slow_every > 1 and any(p.requires_grad for p in self._slow)
        return self.settings.compile and self.progress.spent >= WARM_UP and not is_rare

    def predict(self, batch: Samples) -> Tensor:
        bf16 = self.settings.precision == "bf16"
        with (
            torch.autocast(self.settings.device, torch.bfloat16, enabled=bf16),
            self.ranks.sharing_tokens(self.surrogate.model),
        ):
            if self._compiled and self.may_compile:
                return self._compiled.predict(self.surrogate.unchecked, batch)
            return self.surrogate.unchecked(batch)

    def loss(self, prediction: Tensor, batch: Samples) -> Tensor:
        if callable(self.settings.loss):
            return call_loss(self.settings.loss, prediction, batch)
        return self._criterion(prediction, batch, self.ranks).mean()

    def gradient(self, batch: Samples) -> Tensor:
        """Leaves the gradient in the parameters, and returns the loss."""
        self.optimiser.zero_grad()
        with flushing_subnormals():
            prediction = self.predict(batch)
        loss = self.loss(prediction, batch)
        with flushing_subnormals():
            loss.backward(inputs=[p for p in self._parameters if p.requires_grad])
        return loss

    def before_update(self) -> None:
        self.ranks.add_gradients(self._parameters, self._weight)
        share = schedule(self.progress.spent, self.settings.recipe)
        self._lr = self.settings.lr * share
        for group, peak in zip(self.optimiser.param_groups, self._peaks, strict=True):
            group["lr"] = peak * share
        if self.settings.recipe == "adamw":
            follow_the_cycle(self.optimiser, self.progress.spent)

    def after_update(self, loss: Tensor) -> None:
        progress, before, loss = self.progress, self.progress.spent, loss.detach()
        self._losses.append(loss if self.ranks.count == 1 else loss * self._weight)
        progress.steps += 1
        self._prepare_the_next_step()
        progress.seconds, signal = self.ranks.largest(
            perf_counter() - self._start, max(self._signals, default=0)
        )
        progress.spent = min(self.budget.spent(progress), 1)

        ends_a_tenth = int(progress.spent * ROUNDS) > int(before * ROUNDS)
        record = self._record(before) if ends_a_tenth else None
        step = Step(progress.steps, progress.spent, loss, self.surrogate, record)
        wishes = [listener(step) for listener in self._listeners]

        overdue = progress.seconds - self._saved_at >= self.settings.checkpoint_seconds
        if record or overdue or signal:
            self._checkpoint()
        if signal:
            raise interrupts.Interrupted(int(signal))
        if any(wish is True for wish in wishes):
            if record is None:
                self._record(before=0)
            raise _Stop

    def _prepare_the_next_step(self) -> None:
        self._let_slow_parameters_learn(self.progress.steps % self.settings.slow_every == 0)

    def _let_slow_parameters_learn(self, learn: bool) -> None:
        for parameter in self._slow:
            parameter.requires_grad_(learn)

    @property
    def _weight(self) -> float:
        return self.ranks.weight(self.batches.size_at(self.progress.steps))

    def _record(self, before: float) -> Record:
        """Adds a row to the history, with validation if one has come due since `before`."""
        progress = self.progress
        self._add_up_losses()
        last_recorded = progress.history[-1]["step"] if progress.history else 0
        record: Record = {
            "seconds": progress.seconds,
            "epoch": progress.steps / len(self.batches),
            "step": progress.steps,
            "lr": self._lr,
            "train_loss": progress.loss_sum / (progress.steps - (last_recorded or 0)),
            "val_loss": None,
            "val_rel_l2": None,
        }
        progress.history.append(record)
        progress.loss_sum, progress.latest_losses = 0.0, []
        if self.validation and not self._has_planned_validation:
            self.validation.fit_into(self.budget.expected_steps(progress), self.batches.typical())
            self._has_planned_validation = True
        is_due = self.validation and self.validation.is_due(before, progress.spent)
        if self.validation and is_due and self.budget.allows_validation(progress):
            record.update(self._validate(self.validation))
        return record

    def _validate(self, validation: Validation) -> Record:
        progress, start = self.progress, perf_counter()
        score = validation.score(self.ranks)
        progress.validation_seconds += self.ranks.largest(perf_counter() - start)
        progress.latest_losses = score.losses
        if score.loss < progress.best_loss:
            progress.best_loss, progress.best_losses = score.loss, score.losses
            self._best = deepcopy(self.surrogate.state_dict())
        return {"val_loss": score.loss, "val_rel_l2": score.rel_l2}

    def _checkpoint(self) -> None:
        self._add_up_losses()
        with torch.no_grad():  # weights can be finite, and yet too large to answer with
            batch = self.batches.typical()
            answers = batch.zero_padding(self.surrogate.eval().predict(batch))
        self.surrogate.train()
        self._expect_finite(answers.sum(dtype=torch.float64).item())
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
