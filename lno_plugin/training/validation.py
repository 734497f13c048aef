"""Scores the model during training, within a tenth of the budget."""

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit

from ..data import Dataset, Samples
from ..evaluation.errors import Errors, mean_error
from ..surrogate import Surrogate
from .batches import Batches
from .losses import criterion_of
from .own_loss import call_loss
from .ranks import Ranks
from .settings import Settings

ROUNDS = 10
MAX_SHARE = 0.1
# Work is counted in points, not timed, so that runs repeat. A call costs as much as so many points,
# and a training step as so many calls. The count is rough, so it aims below the share.
_CALL, _STEP = 1024, 3
_PLANNED_SHARE = 0.07
# Validation samples are left out, or cut short, until so many rounds fit.
_FEWEST_ROUNDS = 3
_FEW_SAMPLES = 8
_CONFIDENCE = 0.95


class Score(NamedTuple):
    losses: list[float]  # for each sample; with a loss of one's own, for each batch
    rel_l2: float | None

    @property
    def loss(self) -> float:
        return float(np.mean(self.losses))


class Validation:
    """On all of `val` in every round, until `fit_into` says how much training there is."""

    def __init__(self, surrogate: Surrogate, val: Dataset, settings: Settings) -> None:
        self.surrogate, self.settings, self.val = surrogate, settings, val
        self.cases, self.rounds = surrogate.task.cases(val), ROUNDS
        self._most_batches: int | None = None

    def fit_into(self, steps: float, batch: Samples) -> None:
        """Takes fewer rounds, then fewer samples and frames, to fit beside so many steps."""
        allowed = _PLANNED_SHARE * steps * _STEP * _work(batch)
        if callable(self.settings.loss):  # half goes to that loss, whose batches cost like steps
            allowed /= 2
            self._most_batches = max(int(_PLANNED_SHARE / 2 * steps / ROUNDS), 1)
        while _FEWEST_ROUNDS * (work := self._work()) > allowed:
            if (fewer := _halved(self.cases)) is None:
                break
            self.cases = fewer
        self.rounds = min(max(int(allowed / work), 1), ROUNDS)

    def is_due(self, before: float, spent: float) -> bool:
        """Between these two shares of the budget. The last round is at its end."""
        tenths = (int(share * ROUNDS) for share in (before, spent))
        rounds_before, rounds_now = (tenth * self.rounds // ROUNDS for tenth in tenths)
        return rounds_now > rounds_before

    def score(self, ranks: Ranks | None = None) -> Score:
        """The `ranks` share out the samples, and each gets the score of all."""
        surrogate, loss, ranks = self.surrogate, self.settings.loss, ranks or Ranks()
        # Slopes need a grid, which a case need not be.
        criterion = criterion_of("l2" if callable(loss) or loss == "h1" else loss, surrogate)
        was_training, losses, errors = surrogate.training, [], []
        own = ranks.part_of(self.cases)
        surrogate.eval()
        with torch.no_grad():
            for cases in own.batches() if own else ():
                prediction = surrogate.task.predict(surrogate.predict, cases)
                errors += Errors().add(prediction, cases).per_field.tolist()
                on_device = cases.to(surrogate.device)
                losses += criterion(prediction.to(surrogate.device), on_device, Ranks()).tolist()
        losses = self._own_losses() if callable(loss) else ranks.joined(losses)
        surrogate.train(was_training)
        per_field = torch.tensor(ranks.joined(errors), dtype=torch.float64)
        return Score([math.inf if math.isnan(x) else x for x in losses], mean_error(per_field))

    @torch.enable_grad()
    def _own_losses(self) -> list[float]:
        """On batches as in training, and on the same ones in every round."""
        surrogate, loss, losses = self.surrogate, self.settings.loss, []
        assert callable(loss)
        examples = surrogate.task.examples(self.val)
        for drawn in islice(Batches(examples, surrogate, self.settings), self._most_batches):
            batch = drawn.to(surrogate.device)
            losses.append(call_loss(loss, surrogate.unchecked(batch), batch).item())
        return losses

    def _work(self) -> int:
        task = self.surrogate.task
        groups = ((group[0], len(group)) for group in self.cases.groups())
        return sum(task.n_calls(case) * _work(task.first_call(case), n) for case, n in groups)


def is_clearly_lower(losses: list[float], others: list[float]) -> bool:
    """Whether the same samples' losses differ by more than chance: a paired t-test of their logs.

    One sample never shows that, and a few only if they agree.
    """
    if len(losses) < 2 or len(losses) != len(others):
        return False
    if math.inf in (*losses, *others):
        return math.inf not in losses
    gains = np.subtract(others, losses)
    if min(*losses, *others) > 0:  # a loss of one's own need not be
        gains = np.log(others) - np.log(losses)
    uncertainty = gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * uncertainty)


def _work(batch: Samples, copies: int = 1) -> int:
    points = batch.tensors["pos"].shape[1] + batch.output_pos.shape[1]
    return _CALL + copies * len(batch) * points


def _halved(cases: Dataset) -> Dataset | None:
    """Half of the samples or, once they are few, of their frames; None if neither is possible."""
    frames = len(cases.item(0).times) - 1
    if len(cases) <= _FEW_SAMPLES and frames > 1:
        return cases.map(lambda case: _first_frames(case, frames // 2))
    return cases.subset(range(0, len(cases), 2)) if len(cases) > 1 else None


def _first_frames(case: Samples, count: int) -> Samples:
    return replace(case.updated(y=case.y[:, :, :count]), times=case.times[: count + 1])
