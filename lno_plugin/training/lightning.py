"""`trainer=lightning`: runs a job on Lightning's Trainer."""

import logging
import warnings
from typing import Any

import lightning
import torch
from lightning.fabric.utilities.warnings import PossibleUserWarning
from torch import Tensor
from torch.optim import Optimizer

from ..data import Samples
from .job import Job


class JobModule(lightning.LightningModule):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.surrogate = job.surrogate

    def configure_optimizers(self) -> Optimizer:
        return self.job.optimiser

    def training_step(self, batch: Samples) -> Tensor:
        return self.job.loss(self.job.predict(batch), batch)

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        self.job.before_update()

    def on_train_batch_end(self, outputs: Any, batch: Samples, batch_idx: int) -> None:
        self.job.after_update(outputs["loss"])
        self.trainer.should_stop = self.job.done


def trainer_on(device: torch.device) -> lightning.Trainer:
    """Told only to take one GPU, Lightning would give every rank the first."""
    devices = [device.index] if device.type == "cuda" else 1
    return lightning.Trainer(
        accelerator=device.type, devices=devices, max_epochs=-1, barebones=True
    )


def fit(job: Job) -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        # Advice on loaders and devices that the job has already settled.
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", module="lightning.pytorch.utilities._pytree")
        trainer = trainer_on(job.surrogate.device)
        with job:
            trainer.fit(JobModule(job), job.batches)
