import pytest
import torch

from tests.invariances import CHECKS, assert_same, example


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("tile_size", [None, 4])
@pytest.mark.parametrize("shared", [False, True])
def test_output_is_invariant(build, check, shared, tile_size):
    check(build(tile_size=tile_size), example(shared))


@pytest.mark.parametrize("name", ["x", "pos", "query", "weights", "params", "query_features"])
def test_every_input_matters(build, name):
    model, inputs = build(), example()
    assert (model(**inputs | {name: example()[name]}) - model(**inputs)).abs().max() > 1e-4


@pytest.mark.parametrize("path", ["kept", "recomputed", "replayed"])
@pytest.mark.parametrize("tile_size", [1, 5, 23])
@pytest.mark.parametrize("free_queries", [False, True])
def test_tiles_change_neither_outputs_nor_gradients(build, budget, free_queries, tile_size, path):
    inputs = example(queries=23) | ({} if free_queries else {"query": None})
    inputs["mask"] = torch.arange(23) >= torch.tensor([[0], [7], [20]])

    def results(model):
        u = model(**inputs)
        return u, torch.autograd.grad(u.square().sum(), list(model.parameters()))

    expected = results(build())
    tiled = build(tile_size=tile_size)
    budget(tiled, 3 * 23, path)
    assert_same(results(tiled), expected)


def test_what_backward_keeps_does_not_grow_by_a_width_per_point(build, budget):
    model = build(tile_size=64, param_channels=0, query_channels=0)

    def kept(points):
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
            model(torch.rand(1, points, 2), torch.rand(points, 2))
        return sum({tensor.data_ptr(): tensor.numel() for tensor in saved}.values())

    assert kept(2048) - kept(1024) > 1024 * 50
    budget(model, 1, "replayed")
    assert kept(2048) - kept(1024) < 1024 * 6  # 4 of them are the inputs


def test_nan_in_padding_reaches_no_gradient(build):
    model, inputs = build(), example()
    masks = {
        "mask": torch.arange(23).expand(3, -1) > 3,
        "query_mask": torch.arange(11).expand(3, -1) > 3,
    }

    def gradients():
        return torch.autograd.grad(model(**inputs, **masks).sum(), list(model.parameters()))

    expected = gradients()
    for name in ("x", "pos", "weights", "query", "query_features"):
        inputs[name][:, :4] = torch.nan
    assert_same(gradients(), expected)


def test_a_weight_of_zero_is_padding(build):
    model, inputs = build(), example()
    mask = torch.rand(3, 23) < 0.5
    weightless = inputs | {"weights": inputs["weights"] * mask}
    assert_same(model(**weightless), model(**inputs, mask=mask))


def test_bounds_make_units_and_origin_irrelevant(build):
    inputs = example()
    moved = inputs | {name: inputs[name] * 1000 + 1e6 for name in ("pos", "query")}
    in_millimetres = build(bounds=[(1e6, 1e6 + 1000)] * 2)
    assert_same(in_millimetres(**moved), build()(**inputs))
    torch.testing.assert_close(
        in_millimetres.float()(**moved), build()(**inputs).float(), rtol=1e-3, atol=1e-4
    )
