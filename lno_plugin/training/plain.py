"""`trainer=plain`: the loop itself, with nothing added to a step."""

from .job import Job


def fit(job: Job) -> None:
    with job:
        while not job.done:
            for batch in job.batches:
                batch = batch.to(job.settings.device)
                loss = job.gradient(batch)
                job.before_update()
                job.optimiser.step()
                job.after_update(loss)
                if job.done:
                    break
