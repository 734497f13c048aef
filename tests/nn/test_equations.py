"""The fast path computes the same function as the authors' code and the plain equations."""

from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.plain import PlainLNO, plain_rotary
from lno_plugin import LNO
from lno_plugin.nn import phca
from tests.invariances import assert_same, example

GOLDEN = Path(__file__).parents[1] / "golden"


def golden(name):
    arrays = {key: torch.tensor(array) for key, array in np.load(GOLDEN / f"{name}.npz").items()}
    return arrays, {key[2:]: value for key, value in arrays.items() if key.startswith("w:")}


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize("name", ["forward", "untied"])
def test_reference_checkpoints_give_the_authors_outputs_and_gradients(name, prefix):
    arrays, weights = golden(name)
    weights = {prefix + key: value for key, value in weights.items()}
    model = LNO.from_reference(weights, n_heads=int(arrays["n_heads"])).double()
    x = arrays["x"].requires_grad_()

    out = model(x, arrays["pos"], arrays.get("query"))
    out.square().sum().backward()

    torch.testing.assert_close(out, arrays["out"], rtol=0, atol=1e-12)
    torch.testing.assert_close(x.grad, arrays["grad_x"], rtol=0, atol=1e-12)


def test_the_oracle_gives_the_authors_outputs():
    arrays, weights = golden("forward")
    plain = PlainLNO(width=16, n_latents=12, n_layers=2, n_heads=4).double()
    plain.load_state_dict(weights)
    assert_same(plain(arrays["x"], arrays["pos"]), arrays["out"])


def test_the_published_model_has_the_published_size():
    model = LNO.paper(in_channels=1, out_channels=1, pos_dim=2)
    assert sum(p.numel() for p in model.parameters()) == 762_113


@pytest.mark.parametrize("pos_dim", [1, 2, 3, 4])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("published", [False, True])
def test_both_models_follow_the_plain_equations(published, shared, pos_dim):
    inputs = example(shared, pos_dim=pos_dim)
    x, pos, query = inputs["x"], inputs["pos"], inputs["query"]
    per_sample = x, pos.expand(3, -1, -1), query.expand(3, -1, -1)
    if published:
        plain = PlainLNO(2, 3, pos_dim, width=16, n_latents=6).double()
        model, expected = LNO.from_reference(plain.state_dict()), plain(*per_sample)
    else:
        model = LNO(in_channels=2, out_channels=3, pos_dim=pos_dim).double()
        expected = plain_rotary(model.state_dict(), *per_sample, n_heads=4)
    assert_same(model(x, pos, query), expected)


def test_the_encoder_is_a_second_order_quadrature():
    def error(n):
        edges = torch.linspace(0, 1, n + 1, dtype=torch.float64) ** 2
        p = ((edges[1:] + edges[:-1]) / 2).view(1, n, 1)
        mean = phca.encode(phca.over_points(p, edges.diff().log().view(1, n, 1)), p).mean()
        return abs(mean.item() - 1 / (np.e - 1))  # ∫ p eᵖ / ∫ eᵖ

    assert error(32) / error(64) == pytest.approx(4, rel=0.02)


def test_pooling_survives_scores_far_beyond_the_range_of_exp():
    scores, values = torch.randn(2, 20, 5).double() * 1e4, torch.randn(2, 20, 3).double()
    halves = [
        phca.encode(phca.over_points(s), v)
        for s, v in zip(scores.chunk(2, 1), values.chunk(2, 1), strict=True)
    ]
    assert_same(halves[0].merge(halves[1]).mean(), scores.softmax(1).mT @ values)
