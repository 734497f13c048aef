"""What every model that we ship refuses."""

from functools import partial

import pytest
import torch

import lno_neuralop
from lno_neuralop.fno import GridFNO
from lno_plugin import LNO
from lno_plugin.baselines import GNOT, DeepONet, Transolver
from lno_plugin.nn import limits
from lno_plugin.nn.fast.private import peak_tensor_bytes
from lno_pyg import LNOConv
from tests.invariances import example

CHANNELS = {"in_channels": 2, "out_channels": 3, "pos_dim": 2}
MODELS = [LNO, LNO.paper, Transolver, GNOT, DeepONet, GridFNO]


@pytest.mark.parametrize("kind", MODELS)
def test_complex_inputs_are_refused(kind):
    model = kind(**CHANNELS, param_channels=3, query_channels=2, hidden_channels=8)
    inputs = example()
    for name, tensor in inputs.items():
        with pytest.raises(ValueError, match=f"^{name}: expected real numbers, got torch.complex"):
            model(**inputs | {name: tensor * 1j})


@pytest.mark.parametrize("name", ["x", "pos"])
def test_the_hosts_refuse_complex_inputs(name):
    inputs = {"x": torch.rand(9, 2), "pos": torch.rand(9, 2)}
    inputs[name] = inputs[name] * 1j
    with pytest.raises(ValueError, match="expected real numbers"):
        LNOConv(**CHANNELS)(**inputs)
    for kind in (lno_neuralop.LNO, lno_neuralop.Transolver):
        with pytest.raises(ValueError, match="expected real numbers"):
            kind(**CHANNELS)(inputs["x"][None], input_geom=inputs["pos"])
        with pytest.raises(ValueError, match="expected real numbers"):
            kind(**CHANNELS)(torch.rand(1, 2, 4, 4) * 1j)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        *[(kind, {"n_layers": 2000}) for kind in MODELS],
        *[(kind, {"hidden_channels": 2**20}) for kind in MODELS],
        (LNO, {"n_latents": 10**12}),
        (Transolver, {"n_slices": 10**12}),
        (Transolver, {"mlp_ratio": 10**12}),
        (GNOT, {"n_experts": 2000}),
        (DeepONet, {"n_places": 10**12}),
        (DeepONet, {"n_basis": 10**12}),
        (GridFNO, {"n_modes": 10**6}),
    ],
)
def test_too_large_a_model_is_refused_before_anything_is_allocated(kind, sizes):
    def build():
        with pytest.raises(ValueError, match="at most 1024 layers and 4,294,967,296 parameters"):
            kind(**CHANNELS, **sizes)

    assert peak_tensor_bytes(build) == 0


@pytest.mark.parametrize("kind", [*MODELS, partial(Transolver, convolve=True)])
def test_the_limit_is_on_about_the_true_number_of_parameters(kind, monkeypatch):
    count = sum(parameter.numel() for parameter in kind(**CHANNELS).parameters())
    monkeypatch.setattr(limits, "MAX_PARAMETERS", 2 * count)
    kind(**CHANNELS)
    monkeypatch.setattr(limits, "MAX_PARAMETERS", 0.9 * count)
    with pytest.raises(ValueError, match="expected a model of at most"):
        kind(**CHANNELS)
