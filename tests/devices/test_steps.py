"""Each test runs on the CPU, and on CUDA where there is a GPU."""

from copy import deepcopy

import neuralop
import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.data import Batch, Data

import lno_neuralop
import lno_pyg
from lno_plugin import LNO
from lno_plugin.runs.plan import prepare
from tests.helpers import TINY, experiment, ramps

pytestmark = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
CHANNELS = {"in_channels": 1, "out_channels": 1, "pos_dim": 2}
SMALL = {"hidden_channels": 32, "n_latents": 16, "n_layers": 1}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("build", [LNO, LNO.paper])
def test_reduced_precision_stays_close_on_many_weighted_points(device, build, dtype):
    model = build(**CHANNELS, **SMALL)
    inputs = {"x": 3 + torch.randn(1, 70_000, 1), "pos": torch.rand(70_000, 2)}
    inputs |= {"query": torch.rand(50, 2), "weights": torch.rand(70_000) * 1e-12}

    def results(model, device, reduced):
        with torch.autocast(device, dtype, enabled=reduced):
            u = model(**{name: tensor.to(device) for name, tensor in inputs.items()})
        gradients = torch.autograd.grad(u.sum(), list(model.parameters()))
        return u.cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    rough, exact = results(deepcopy(model).to(device), device, True), results(model, "cpu", False)
    for found, wanted in zip(rough, exact, strict=True):
        assert (found - wanted).norm() < 0.05 * wanted.norm()


class Reads(TorchDispatchMode):
    """Notes the operations whose results the host would have to wait for."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        self.found += [func] * bool(waits & set(func.tags))
        return func(*args, **kwargs or {})


def test_a_training_step_never_waits_for_the_device(device, lno):
    np.savez("a.npz", **ramps(), mask=np.arange(24) < np.arange(60)[:, None] % 9 + 15)
    options = "data=files", "data.train=a.npz", *TINY, "train.epochs=9", "train.precision=bf16"
    plan = prepare(experiment(*options, f"train.device={device}"))
    with plan.job() as job:
        batch = next(iter(job.batches))
        with Reads() as reads:
            loss = job.gradient(batch.to(device))
            job.before_update()
            job.optimiser.step()
            job.after_update(loss)
    assert reads.found == []
    assert loss.device.type == device


def test_the_stock_trainer_learns_in_mixed_precision(device):
    x = torch.randn(32, 1, 1, 1).expand(-1, -1, 8, 8)
    samples = [{"x": each, "y": 3 + each * torch.linspace(0, 1, 8)} for each in x]
    loader = torch.utils.data.DataLoader(samples, batch_size=4)
    model = lno_neuralop.LNO(**CHANNELS, **SMALL).to(device)
    optimiser, loss = torch.optim.Adam(model.parameters(), 3e-3), neuralop.LpLoss(d=2)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 10)
    processor = neuralop.data.transforms.data_processors.DefaultDataProcessor().to(device)
    trainer = neuralop.Trainer(
        model=model, n_epochs=10, device=device, mixed_precision=True, data_processor=processor
    )
    result = trainer.train(
        loader, {8: loader}, optimiser, scheduler, training_loss=loss, eval_losses={"l2": loss}
    )
    assert result["8_l2"] < 0.1


def test_a_ragged_batch_of_graphs_gives_each_graphs_own_answer(device):
    graphs = [Data(x=torch.rand(n, 1), pos=torch.rand(n, 2)) for n in (5000, 3, 40)]
    model = lno_pyg.LNO(**CHANNELS, **SMALL)
    expected = torch.cat([model(graph) for graph in graphs])
    together = model.to(device)(Batch.from_data_list(graphs).to(device))
    torch.testing.assert_close(together.cpu(), expected, atol=1e-4, rtol=1e-3)
