import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from tests.invariances import assert_same, example

PATHS = ["kept", "recomputed", "replayed"]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", ["query", "pos"])
def test_first_and_second_derivatives_match_finite_differences(build, budget, name, path):
    model, inputs = build(tile_size=3), example(batch=2, points=5, queries=5)
    budget(model, 10, path)

    def u(positions):
        return model(**inputs | {name: positions})

    assert gradcheck(u, inputs[name].requires_grad_(), fast_mode=True)
    assert gradgradcheck(u, inputs[name], fast_mode=True)


def laplacian(model, inputs):
    query = inputs["query"].clone().requires_grad_()
    (slope,) = torch.autograd.grad(
        model(**inputs | {"query": query}).sum(), query, create_graph=True
    )
    return sum(
        torch.autograd.grad(slope[..., axis].sum(), query, create_graph=True)[0][..., axis]
        for axis in range(query.shape[-1])
    )


@pytest.mark.parametrize("path", PATHS)
def test_parameter_gradient_of_a_laplacian_loss(build, budget, path):
    model, inputs = build(out_channels=1, tile_size=4), example(points=11)
    budget(model, 33, path)
    start = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    direction = torch.randn_like(start)

    def loss(step):
        torch.nn.utils.vector_to_parameters(start + step * direction, model.parameters())
        return (laplacian(model, inputs) - 1).square().mean()

    gradient = torch.autograd.grad(loss(0), list(model.parameters()), materialize_grads=True)
    slope = torch.cat([g.flatten() for g in gradient]) @ direction
    assert slope.item() == pytest.approx((loss(1e-6) - loss(-1e-6)).item() / 2e-6, rel=1e-5)


def test_torch_func_gives_the_same_laplacian_on_large_inputs(build, budget):
    model, inputs = build(out_channels=1), example(batch=1, queries=1)
    budget(model, 1, "replayed")
    hessian = torch.func.jacrev(torch.func.jacrev(lambda q: model(**inputs | {"query": q}).sum()))
    assert_same(hessian(inputs["query"]).view(2, 2).trace(), laplacian(model, inputs).squeeze())
