"""What users do to a module works alike on small and large inputs, with and without gradients."""

import weakref

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import parametrize

from lno_plugin import LNO
from lno_plugin.baselines import GNOT, DeepONet, Transolver
from lno_plugin.nn.fast import products, room
from tests.invariances import assert_same, example

SIZES = {"in_channels": 2, "out_channels": 3, "pos_dim": 2, "param_channels": 3}
SIZES |= {"query_channels": 2, "hidden_channels": 16, "n_layers": 1}
MODELS = [LNO, LNO.paper, Transolver, GNOT, DeepONet]


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(products, "_HAS_AVX512", True)
    monkeypatch.setattr(products, "_PREFERS_ONEDNN", True)
    monkeypatch.setattr(products, "_MIN_MULTIPLICATIONS", 1)
    monkeypatch.setattr(room, "CPU", room.CPU._replace(kept=0))


def at_the_points():
    return {name: t.float() for name, t in example(queries=23).items() if name != "query"}


def assert_close(found, expected):
    assert (found - expected).norm() < 1e-3 * expected.norm()


class Scaled(nn.Module):
    """Wraps a layer as LoRA does, but shows none of its attributes."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return 1.3 * self.inner(x)


def hook(model, name):
    model.get_submodule(name).register_forward_hook(lambda _, __, output: 1.3 * output)


def wrap(model, name):
    model.set_submodule(name, Scaled(model.get_submodule(name)))


def patch(model, name):
    layer = model.get_submodule(name)
    layer.forward = Scaled(layer.forward).forward


def parametrise(model, name):
    layer = model.get_submodule(name)
    for key in list(dict(layer.named_parameters())):
        parametrize.register_parametrization(layer, key, Scaled(nn.Identity()))


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("change", [hook, wrap, patch, parametrise])
@pytest.mark.parametrize("kind", MODELS)
def test_a_change_to_each_linear_layer_takes_effect(kind, change):
    model, scaled, inputs = kind(**SIZES), kind(**SIZES), at_the_points()
    scaled.load_state_dict(model.state_dict())
    for name, layer in scaled.named_modules():
        if isinstance(layer, nn.Linear):
            change(model, name)
            for parameter in layer.parameters():
                parameter.data *= 1.3
    for with_gradients in (False, True):
        with torch.set_grad_enabled(with_gradients):
            assert_close(model(**inputs), scaled(**inputs))


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize("name", ["x", "pos"])
@pytest.mark.parametrize("kind", [LNO, LNO.paper, Transolver, GNOT])
def test_forward_mode_agrees_with_backward_mode(kind, name):
    model, inputs = kind(**SIZES), at_the_points()
    point, direction = inputs[name].requires_grad_(), torch.randn_like(inputs[name])

    def total(value):
        return model(**inputs | {name: value}).sum()

    expected = (torch.autograd.grad(total(point), point)[0] * direction).sum()
    for with_gradients in (False, True):
        with torch.set_grad_enabled(with_gradients), forward_ad.dual_level():
            slope = forward_ad.unpack_dual(total(forward_ad.make_dual(point, direction))).tangent
        assert_close(slope, expected)
    _, slope = torch.func.jvp(total, (point,), (direction,))
    assert_close(slope, expected)
    slope.backward()
    assert next(model.parameters()).grad.any()


@pytest.mark.parametrize("change", ["lent weights", "dropout"])
def test_backward_recomputes_what_forward_computed(build, budget, change):
    model, inputs = build(), example()
    weights = {name: 1.1 * parameter for name, parameter in model.named_parameters()}
    if change == "dropout":
        model.network.head = nn.Sequential(nn.Dropout(), model.network.head)
        weights = dict(model.named_parameters())

    def gradients():
        torch.manual_seed(0)
        u = torch.func.functional_call(model, weights, kwargs=inputs)
        return torch.autograd.grad(u.square().sum(), list(weights.values()))

    expected = gradients()
    budget(model, 1, "replayed")
    assert_same(gradients(), expected)


def second_derivatives(model, inputs):
    query = inputs["query"].requires_grad_()
    (slope,) = torch.autograd.grad(model(**inputs).sum(), query, create_graph=True)
    return slope.square().sum(), [query, model.network.stages[0].to_points.weight]


def only_the_head(model, inputs):
    model.requires_grad_(False).network.head.requires_grad_()
    return model(**inputs).square().sum(), list(model.network.head.parameters())


def a_tensor_in_a_closure(model, inputs):
    weight, forward = model.network.stages[0].to_points.weight, model.network.branch.forward
    gain = weight.square().mean()
    model.network.branch.forward = lambda x: gain * forward(x)
    return model(**inputs).square().sum(), [weight, *model.network.branch.parameters()]


def a_loss_on_activations(model, inputs):
    seen = []
    model.network.branch.register_forward_hook(lambda _, __, y: seen.append(y.square().sum()))
    return model(**inputs).sum() + sum(seen), list(model.network.branch.parameters())


@pytest.mark.parametrize(
    "use", [second_derivatives, only_the_head, a_tensor_in_a_closure, a_loss_on_activations]
)
def test_recomputing_changes_no_gradient(build, budget, use):
    inputs = example(queries=23)
    expected = torch.autograd.grad(*use(build(), inputs))
    model = build(tile_size=8)
    budget(model, 3 * 23, "recomputed")
    assert_same(torch.autograd.grad(*use(model, inputs)), expected)


def test_a_forward_pass_without_a_backward_leaves_nothing_behind(build, budget):
    model, inputs = build(), example()
    budget(model, 3 * 23, "recomputed")
    weights = weakref.ref(inputs["weights"].requires_grad_())
    model(**inputs)
    del inputs
    assert weights() is None
