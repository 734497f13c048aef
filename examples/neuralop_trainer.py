"""neuraloperator's stock Trainer and data sets, with our recipe, and FNO swapped for LNO.

    python examples/neuralop_trainer.py darcy FOLDER [--fno]
    python examples/neuralop_trainer.py burgers FOLDER [--fno]

FOLDER holds the small files in neuralop/data/datasets/data of neuraloperator's repository.
"""

import argparse

import torch
from neuralop import H1Loss, LpLoss, Trainer
from neuralop.data.datasets import Burgers1dTimeDataset, DarcyDataset
from neuralop.models import FNO
from torch.utils.data import DataLoader

from lno_neuralop import LNO
from lno_plugin import make_optimiser, make_scheduler


def train(problem: str, folder: str, epochs: int, fno: bool = False) -> dict[str, float]:
    torch.manual_seed(0)
    if problem == "darcy":
        data = DarcyDataset(folder, 1000, [50, 50], 16, [50, 50], 16, [16, 32], download=False)
    else:
        data = Burgers1dTimeDataset(folder, n_train=800, n_tests=[400])

    if fno:
        model = FNO(in_channels=1, out_channels=1, n_modes=(16, 16), hidden_channels=32)
    else:
        model = LNO(in_channels=1, out_channels=1, pos_dim=2)

    optimizer = make_optimiser(model, lr=1e-2, adamw_ratio=1 if fno else 0.25)
    trainer = Trainer(
        model=model, n_epochs=epochs, data_processor=data.data_processor, verbose=True
    )
    return trainer.train(
        DataLoader(data.train_db, batch_size=8, shuffle=True),
        {resolution: DataLoader(db, batch_size=50) for resolution, db in data.test_dbs.items()},
        optimizer,
        make_scheduler(optimizer, epochs),  # the Trainer steps it once in each epoch
        training_loss=H1Loss(d=2),
        eval_losses={"l2": LpLoss(d=2), "h1": H1Loss(d=2)},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problem", choices=["darcy", "burgers"])
    parser.add_argument("folder")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--fno", action="store_true")
    train(**vars(parser.parse_args()))
