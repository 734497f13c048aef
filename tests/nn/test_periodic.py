import pytest
import torch

import lno_neuralop
import lno_pyg
from lno_plugin import LNO
from tests.invariances import CHECKS, assert_same, example
from tests.nn.conftest import CHANNELS, SMALL

BOUNDS = [(-1, 2), (0, 1)]
PERIOD = torch.tensor([3.0, 0], dtype=torch.float64)


def periodic_model():
    model = LNO(**SMALL, **CHANNELS, pos_dim=2, bounds=BOUNDS, periodic=[True, False]).double()
    with torch.no_grad():  # as training would, which must not undo the period
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    return model


def test_any_point_or_query_may_move_by_whole_periods_along_that_axis_alone():
    model, inputs = periodic_model(), example()
    moved = {
        name: inputs[name] + PERIOD * torch.randint(-3, 4, inputs[name].shape)
        for name in ("pos", "query")
    }
    assert_same(model(**inputs | moved), model(**inputs))
    across = inputs | {"query": inputs["query"] + torch.tensor([0, 1.0])}
    assert not torch.allclose(model(**across), model(**inputs), atol=1e-3)


@pytest.mark.parametrize("check", CHECKS)
def test_the_invariances_hold(check):
    check(periodic_model(), example())


def test_its_arguments_build_it_again():
    model, inputs = periodic_model(), example()
    again = LNO(**model.arguments).double()
    again.load_state_dict(model.state_dict())
    assert_same(again(**inputs), model(**inputs))


def test_both_hosts_take_periodic_axes():
    on_grids = lno_neuralop.LNO(in_channels=1, out_channels=1, periodic=True, **SMALL)
    ends = torch.tensor([[0.0, 0.3], [1.0, 0.3], [0.4, 0.0], [0.4, 1.0]])
    u = on_grids(torch.randn(1, 1, 8, 8), output_queries=ends).flatten()
    torch.testing.assert_close(u[::2], u[1::2])
    assert abs(u[0] - u[2]) > 1e-4

    conv = lno_pyg.LNOConv(1, 1, 2, bounds=BOUNDS, periodic=[True, False], **SMALL).double()
    x, pos = torch.randn(30, 1).double(), torch.rand(30, 2).double()
    assert_same(conv(x, pos + PERIOD), conv(x, pos))


def test_a_period_is_never_guessed_from_points():
    with pytest.raises(ValueError, match="expected bounds"):
        lno_pyg.LNOConv(1, 1, 2, periodic=True, **SMALL)(torch.randn(9, 1), torch.rand(9, 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"periodic": [True]}, "for 2 axes"),
        ({"periodic": [1.0, None]}, "True or False"),
        ({"periodic": True, "architecture": "paper"}, "no periodic axes"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        LNO.from_options(in_channels=1, out_channels=1, pos_dim=2, **arguments)
