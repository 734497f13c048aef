"""`trainer=plain`: the loop itself, with nothing added to a step."""

from functools import partial

from torch import Tensor

from ..data import Samples
from .job import Job
from .replaying import Replayer


def fit(job: Job) -> None:
    step = Replayer(job) if job.settings.cuda_graphs else partial(_step, job)
    with job:
        while not job.done:
            for batch in job.batches:
                job.after_update(step(batch))
                if job.done:
                    break


def _step(job: Job, batch: Samples) -> Tensor:
    loss = job.gradient(batch.to(job.settings.device))
    job.before_update()
    job.optimiser.step()
    return loss
