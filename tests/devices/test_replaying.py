"""Steps as CUDA graphs."""

import numpy as np
import pytest
import torch

from lno_plugin import LNO, Rollout, train
from lno_plugin.data import Samples
from lno_plugin.data.picking import padded_to_usual_sizes
from tests.helpers import TINY_SIZES, ramps

RNG = np.random.default_rng(0)
RAGGED = [{"pos": RNG.random((n, 2)), "y": 1 + RNG.random((n, 1))} for n in range(40, 70)]
FRAMES = {"pos": RNG.random((25, 2)), "y": RNG.random((12, 25, 6, 1)).cumsum(2)}


def test_usual_sizes_are_few_and_change_no_answer():
    model, sizes = LNO(in_channels=1, out_channels=1, pos_dim=2, **TINY_SIZES), set()
    for count in range(64, 128, 3):
        batch = Samples({"x": torch.randn(2, count, 1), "pos": torch.rand(1, count, 2)})
        padded = padded_to_usual_sizes(batch, always=True)
        sizes.add(padded.n_points)
        torch.testing.assert_close(model(**padded.inputs)[:, :count], model(**batch.inputs))
        assert padded_to_usual_sizes(batch, always=False).n_points == count
    assert sizes == {64, 80, 96, 112, 128}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("data", "options"),
    [(ramps(), {}), (RAGGED, {}), (FRAMES, {"task": Rollout(window=2), "time_axis": 2})],
)
def test_replayed_steps_are_those_that_python_takes(data, options):
    options = options | {"epochs": 4, "batch_size": 4, "lr": 2e-3, "model_options": TINY_SIZES}
    replayed, plain = (train(data, cuda_graphs=flag, **options) for flag in (True, False))
    assert replayed.config["train"]["cuda_graphs"]
    np.testing.assert_allclose(
        replayed.history["train_loss"], plain.history["train_loss"], rtol=0.02
    )
