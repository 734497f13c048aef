"""`trainer=neuralop`: runs a job on neuraloperator's stock Trainer."""

from typing import Any

from neuralop import Trainer
from neuralop.data.transforms.data_processors import DefaultDataProcessor
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from lno_plugin.data import Samples
from lno_plugin.training.job import Job


class _Model(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.surrogate = job.surrogate
        self.last_loss = Tensor()

    def forward(self, batch: Samples, y: Tensor) -> Tensor:
        return self.job.predict(batch)

    def loss(self, prediction: Tensor, batch: Samples, y: Tensor) -> Tensor:
        self.last_loss = self.job.loss(prediction, batch)
        return self.last_loss


class _Processor(DefaultDataProcessor):
    def preprocess(self, batch: Samples, batched: bool = True) -> dict[str, Any]:
        batch = batch.to(self.device)
        return {"batch": batch, "y": batch.y}


def fit(job: Job) -> None:
    if job.settings.epochs is None:
        raise ValueError("trainer=neuralop: expected a budget in train.epochs, got one in minutes")
    model = _Model(job)
    # The Trainer neither clips nor schedules within an epoch, so the job hooks into the optimiser.
    unused_scheduler = LambdaLR(job.optimiser, lambda _: 1)
    job.optimiser.register_step_pre_hook(lambda *_: job.before_update())
    job.optimiser.register_step_post_hook(lambda *_: job.after_update(model.last_loss))
    trainer = Trainer(
        model=model,
        n_epochs=job.settings.epochs - job.progress.steps // len(job.batches),
        device=job.settings.device,
        data_processor=_Processor(),
    )
    with job:
        trainer.train(job.batches, {}, job.optimiser, unused_scheduler, training_loss=model.loss)
