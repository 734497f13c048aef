import inspect

import pytest
import torch
from torch._dynamo.testing import CompileCounter

from lno_plugin import LNO
from lno_plugin.nn import layers, phca
from lno_plugin.nn.fast import products
from lno_pyg import LNOConv
from tests.invariances import assert_same, example


@pytest.fixture(autouse=True)
def _fresh_compiler(monkeypatch):
    """Without the shape checks that only the tests wrap around these functions."""
    classes = [value for module in (phca, layers) for value in vars(module).values()]
    classes = [c for c in classes if inspect.isclass(c) and c.__module__.startswith("lno_plugin")]
    for owner in (phca, *classes):
        for name, value in list(vars(owner).items()):
            if inspect.isfunction(value):
                monkeypatch.setattr(owner, name, inspect.unwrap(value))
    monkeypatch.setattr(layers.Rotation, "by", classmethod(inspect.unwrap(layers.Rotation.by)))
    torch.compiler.reset()


@pytest.mark.parametrize("tile_size", [None, 12])
def test_the_dense_model_compiles_without_a_graph_break(build, tile_size):
    model, inputs = build(tile_size=tile_size), example(shared=tile_size is None)
    inputs["mask"] = torch.rand(3, 23) < 0.8
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert_same(compiled(**inputs), model(**inputs))


def test_recomputation_compiles_without_a_graph_break(build, budget):
    model, inputs = build(tile_size=12), example()
    budget(model, 1, "replayed")
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    weights = list(model.parameters())
    assert_same(*(torch.autograd.grad(m(**inputs).sum(), weights) for m in (compiled, model)))


@pytest.mark.cuda
def test_it_does_so_on_a_card_too(build):
    model = build().float().cuda()
    inputs = {name: tensor.float().cuda() for name, tensor in example(shared=True).items()}
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(**inputs), model(**inputs), atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("flat", [False, True])
def test_ragged_batches_stop_recompiling(flat):
    sizes = {"hidden_channels": 8, "n_latents": 4, "n_layers": 1, "n_stages": 1}
    model = (LNOConv if flat else LNO)(in_channels=1, out_channels=1, pos_dim=2, **sizes)
    compiled, counts = torch.compile(model, backend=(counter := CompileCounter())), []
    for step in range(8):
        mask = torch.arange(20 + 3 * step) < torch.tensor([[5 + step], [99], [11]])
        x, pos = torch.rand(*mask.shape, 1), torch.rand(*mask.shape, 2)
        inputs = {"x": x, "pos": pos, "mask": mask}
        inputs = {"x": x[mask], "pos": pos[mask], "batch": mask.nonzero()[:, 0]} if flat else inputs
        torch.testing.assert_close(compiled(**inputs), model(**inputs))
        counts.append(counter.frame_count)
    assert 0 < counts[1] == counts[-1]


def test_attention_in_bfloat16_is_that_in_float32():
    q, k, v = torch.randn(3, 2, 4, 9, 16).bfloat16()
    expected = products.attention(q.float(), k.float(), v.float())
    torch.testing.assert_close(products.attention(q, k, v).float(), expected, atol=0.03, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_products_give_the_same_first_and_second_derivatives(build, monkeypatch):
    model, inputs = build().float(), {k: v.float() for k, v in example(shared=True).items()}
    query = inputs["query"].requires_grad_()

    def results():
        u = model(**inputs)
        (slope,) = torch.autograd.grad(u.sum(), query, create_graph=True)
        loss = u.square().mean() + slope.square().mean()
        return (
            u,
            slope,
            torch.cat([g.flatten() for g in torch.autograd.grad(loss, [*model.parameters()])]),
        )

    expected = results()
    monkeypatch.setattr(products, "_HAS_AVX512", True)
    monkeypatch.setattr(products, "_PREFERS_ONEDNN", True)
    monkeypatch.setattr(products, "_MIN_MULTIPLICATIONS", 1)
    for found, wanted in zip(results(), expected, strict=True):
        assert (found - wanted).norm() < 1e-3 * wanted.norm()
    with torch.no_grad():
        torch.testing.assert_close(model(**inputs), expected[0])


@pytest.mark.skipif(not products._HAS_AVX512, reason="needs AVX-512")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_large_products_under_autocast_are_as_exact_as_small_ones(
    build, budget, monkeypatch, dtype
):
    model, inputs = build().float(), {k: v.float() for k, v in example(shared=True).items()}

    def results(reduced=True):
        with torch.autocast("cpu", dtype, enabled=reduced):
            u = model(**inputs)
        gradients = torch.autograd.grad(u.square().mean(), [*model.parameters()])
        return u, torch.cat([gradient.flatten() for gradient in gradients])

    exact, small = results(reduced=False), results()
    monkeypatch.setattr(products, "_MIN_MULTIPLICATIONS", 1)
    budget(model, 1, "replayed")
    for found, usual, wanted in zip(results(), small, exact, strict=True):
        assert (found - wanted).norm() < 2 * (usual - wanted).norm()
