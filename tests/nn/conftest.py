import pytest
import torch

from lno_plugin import LNO
from lno_plugin.nn.fast import room

SMALL = {"hidden_channels": 16, "n_latents": 6, "n_layers": 1, "n_heads": 2}
CHANNELS = {"in_channels": 2, "out_channels": 3, "param_channels": 3, "query_channels": 2}


@pytest.fixture(params=["default", "paper", "untied"])
def build(request):
    """Makes a small float64 model whose output depends strongly on its input."""

    def build(**arguments):
        arguments = SMALL | CHANNELS | {"pos_dim": 2} | arguments
        torch.manual_seed(1)
        if request.param == "default":
            return LNO(**arguments).double()
        model = LNO.paper(tied=request.param == "paper", **arguments).double()
        with torch.no_grad():  # at first the published model's softmaxes are nearly uniform
            for parameter in model.parameters():
                parameter.mul_(1.7)
        return model

    return build


@pytest.fixture
def budget(monkeypatch):
    """Sets the memory budget so that small inputs take the paths meant for large ones."""

    def budget(model, rows, path):
        per_row = {"kept": 10**6, "recomputed": model.footprint.streams, "replayed": 0}[path]
        monkeypatch.setattr(room, "CPU", room.CPU._replace(kept=rows * per_row))

    return budget
