"""Points that fill a grid are weighted by the trapezoid rule, unasked."""

import numpy as np
import onnxruntime
import pytest
import torch

import lno_plugin
from lno_plugin import load
from lno_plugin.data.grids import trapezoid_weights
from tests.helpers import ramps

X, Y = torch.tensor([0, 0.1, 0.3, 1]), torch.tensor([0, 0.5, 1])
GRID = torch.cartesian_prod(X, Y)
AREAS = torch.outer(torch.tensor([0.05, 0.15, 0.45, 0.35]), torch.tensor([1, 2, 1])).flatten()


def test_weights_are_the_trapezoid_rules_in_any_order():
    order = torch.randperm(len(GRID))
    [weights] = trapezoid_weights(GRID[None, order])
    torch.testing.assert_close(weights, AREAS[order] / AREAS.max())


def test_a_periodic_axis_has_no_ends():
    [weights] = trapezoid_weights(
        torch.cartesian_prod(Y, Y)[None], periods=[1.5 * (Y[-1] - Y[0]).item(), None]
    )
    assert weights.view(3, 3).tolist() == [[0.5, 1, 0.5]] * 3


def test_each_sample_of_a_padded_batch_has_its_own_grid_or_none():
    padded = torch.cat([torch.full((2, 2), torch.nan), GRID])
    mask = torch.arange(14) >= torch.tensor([[2], [3], [0]])
    whole, holed, cloud = trapezoid_weights(torch.stack([padded, padded, torch.rand(14, 2)]), mask)
    torch.testing.assert_close(whole[2:], AREAS / AREAS.max())
    assert holed.tolist() == cloud.tolist() == [1] * 14


@pytest.fixture
def run(lno, train):
    pos = torch.cartesian_prod(*[torch.linspace(0, 1, 5)] * 2)
    x = torch.rand(12, 25, 1)
    return train({"pos": pos, "x": x, "y": x.mean(1, keepdim=True) + pos[:, :1]}, out="run")


def test_every_call_weighs_a_new_grid(run):
    model, x = load("run"), torch.rand(2, 12, 1)
    expected = model(x, GRID, weights=AREAS)
    assert (model(x, GRID, weights=torch.ones(12)) - expected).abs().max() > 1e-4

    np.savez("new.npz", pos=GRID, x=x)
    written = torch.cat([item.y for item in lno_plugin.predict(run, "new.npz", "y.npz").answers])
    lno_plugin.export(run, "m.onnx")
    pos = GRID.repeat(2, 1, 1).numpy()
    given = {"x": x.numpy(), "pos": pos, "query": pos}
    (exported,) = onnxruntime.InferenceSession("m.onnx").run(None, given)
    decoded = model.decode(model.encode(x, GRID), GRID)
    for found in model(x, GRID), model.bind(GRID)(x), decoded, written, exported:
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_training_has_the_weights_of_the_calls(train):
    seen = []

    def noting(prediction, batch):
        seen.append(batch.weights)
        return (prediction - batch.y).square().mean()

    x = torch.rand(12, 12, 1)
    train({"pos": GRID, "x": x, "y": 1 + x.flip(1)}, loss=noting)
    torch.testing.assert_close(seen[0], AREAS[None] / AREAS.max())


def test_a_run_on_scattered_points_weighs_nothing(train):
    model, x = train(ramps(12)).model, torch.randn(2, 12, 1)
    torch.testing.assert_close(model(x, GRID), model(x, GRID, weights=torch.ones(12)))
