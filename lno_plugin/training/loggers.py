"""Callbacks that write a run's course for other tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..support.extras import require
from .progress import Callback, Step

# Reading a loss makes a GPU wait.
_EVERY = 20


@contextmanager
def tensorboard(folder: Path) -> Iterator[Callback]:
    """The loss of every twentieth step, and each row of the history."""
    with require("torch.utils.tensorboard", "tensorboard").SummaryWriter(folder) as writer:

        def log(step: Step) -> None:
            if step.number % _EVERY == 0:
                writer.add_scalar("batch_loss", step.loss, step.number)
            for name, value in (step.record or {}).items():
                if value is not None and name != "step":
                    writer.add_scalar(name, value, step.number)

        yield log


LOGGERS = {"tensorboard": tensorboard}
