"""What every model that we ship refuses."""

import pytest
import torch

import lno_neuralop
from lno_neuralop.fno import GridFNO
from lno_plugin import LNO
from lno_plugin.baselines import GNOT, DeepONet, Transolver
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
