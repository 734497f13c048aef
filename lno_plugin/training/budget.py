"""A job's budget, in minutes or in epochs."""

from typing import NamedTuple

from .progress import Progress
from .settings import Settings
from .validation import MAX_SHARE


class Steps(NamedTuple):
    """Nothing here is timed, so such runs repeat bit for bit."""

    total: int

    def spent(self, progress: Progress) -> float:
        return progress.steps / self.total

    def expected_steps(self, progress: Progress) -> float:
        return self.total

    def allows_validation(self, progress: Progress) -> bool:
        return True


class Seconds(NamedTuple):
    """The steps end early enough for the last validation to fit in."""

    total: float

    def spent(self, progress: Progress) -> float:
        reserved = min(max(progress.validation_seconds, default=0), MAX_SHARE * self.total)
        return progress.seconds / (self.total - reserved)

    def expected_steps(self, progress: Progress) -> float:
        """At the pace of the first tenth."""
        first = progress.history[0]
        return self.total * (first["step"] or 0) / (first["seconds"] or 1)

    def allows_validation(self, progress: Progress) -> bool:
        """While it, and the last one, still fit into validation's share."""
        still_to_come = 1 if progress.spent >= 1 else 2
        needed = still_to_come * max(progress.validation_seconds, default=0)
        return sum(progress.validation_seconds) + needed <= MAX_SHARE * self.total


Budget = Steps | Seconds


def of(settings: Settings, steps_per_epoch: int, reserved: float = 0) -> Budget:
    """Without the seconds that are `reserved` for what follows the steps."""
    if settings.minutes:
        return Seconds(60 * settings.minutes - reserved)
    return Steps((settings.epochs or 0) * steps_per_epoch)
