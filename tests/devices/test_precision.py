"""What a card's lower precisions may not reach."""

import neuralop
import pytest
import torch
import torch.nn.functional as F

import lno_neuralop
from lno_neuralop.fno import GridFNO
from lno_plugin.nn.fast import private
from lno_plugin.nn.fast.products import exact_linear
from tests.helpers import TINY_SIZES

CHANNELS = {"in_channels": 1, "out_channels": 1, "pos_dim": 2}


def error(found, expected):
    return ((found.cpu().double() - expected).norm() / expected.norm()).item()


def operands(device, dtype=torch.float32):
    torch.manual_seed(0)
    drawn = [torch.randn(shape) for shape in [(4096, 32), (64, 32), (64,)]]
    return [tensor.to(device, dtype).requires_grad_() for tensor in drawn]


def derivatives(linear, x, weight, bias):
    u = linear(x, weight, bias)
    first = torch.autograd.grad(u.square().sum(), (x, weight), create_graph=True)
    return u, *first, *torch.autograd.grad(first[0].square().sum(), weight)


@pytest.mark.usefixtures("tf32")
def test_tf32_reaches_neither_an_exact_product_nor_its_derivatives(card):
    expected = derivatives(F.linear, *operands("cpu", torch.float64))
    with card():
        found = derivatives(exact_linear, *operands("cuda"))
        assert max(map(error, found, expected, strict=True)) < 1e-6
        assert found[0].dtype == torch.float32
        assert error(F.linear(*operands("cuda")), expected[0]) > 1e-4


@pytest.mark.cuda
@pytest.mark.usefixtures("tf32")
@pytest.mark.parametrize("how", ["torch.func", "compiled", "captured", "exported"])
def test_an_exact_product_stays_exact_however_it_is_run(how):
    class Squares(torch.nn.Module):
        def forward(self, x, weight, bias):
            return exact_linear(x, weight, bias).square().sum()

    def gradient(function):
        return torch.autograd.grad(function(*given), given[1])[0]

    given = operands("cuda")
    if how == "torch.func":
        found = torch.func.grad(Squares(), argnums=1)(*given)
    elif how == "compiled":
        found = gradient(torch.compile(Squares(), fullgraph=True, backend="aot_eager"))
    elif how == "exported":
        found = gradient(torch.export.export(Squares(), tuple(given)).module())
    else:
        found = gradient(torch.cuda.make_graphed_callables(Squares(), tuple(given)))
    assert error(found, derivatives(F.linear, *operands("cpu", torch.float64))[2]) < 1e-6


@pytest.mark.parametrize("has_bf16", [True, False])
def test_float16_without_a_scaler_keeps_the_gradients_of_a_fine_grid(card, monkeypatch, has_bf16):
    monkeypatch.setattr(private, "has_fast_bf16", lambda device: has_bf16)
    wave = torch.linspace(0, 6, 256)
    y = (2 * wave.sin()[:, None] * wave.cos())[None, None]
    model = lno_neuralop.LNO(**CHANNELS, **TINY_SIZES)

    def gradients(y, reduced):
        with torch.autocast(y.device.type, torch.float16, enabled=reduced):
            loss = neuralop.LpLoss(d=2)(model(y.sign()), y)
        return torch.autograd.grad(loss, list(model.parameters()))

    expected = gradients(y, reduced=False)
    with card():
        model.to("cuda")
        assert max(map(error, gradients(y.to("cuda"), reduced=True), expected, strict=True)) < 0.1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_fno_runs_under_autocast_on_an_odd_grid(card, dtype):
    model = GridFNO(**CHANNELS, n_modes=6, hidden_channels=8, n_layers=2)
    x, pos = torch.randn(2, 121, 1), torch.cartesian_prod(*[torch.arange(11) / 11] * 2)
    expected = model(x, pos)
    with card():
        with torch.autocast("cuda", dtype):
            u = model.to("cuda")(x.to("cuda"), pos.to("cuda"))
        u.sum().backward()
        assert error(u, expected) < 0.05
