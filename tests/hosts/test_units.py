"""Without `bounds`, the hosts' models settle on the box of their first call."""

import copy

import pytest
import torch
from torch_geometric.data import Data

import lno_neuralop
import lno_pyg

SIZES = {"in_channels": 1, "out_channels": 1, "pos_dim": 2, "hidden_channels": 16, "n_layers": 1}
SMALL = SIZES | {"n_latents": 6}
KINDS = {
    "conv": lambda **more: lno_pyg.LNOConv(**SMALL, **more),
    "pyg": lambda **more: lno_pyg.LNO(**SMALL, **more),
    "neuralop": lambda **more: lno_neuralop.LNO(**SMALL, **more),
    "published": lambda **more: lno_neuralop.LNO(**SMALL, architecture="paper", **more),
    "transolver": lambda **more: lno_neuralop.Transolver(**SIZES, **more),
}
X = torch.linspace(-1, 1, 30)[:, None]
UNIT = torch.cartesian_prod(torch.linspace(0, 1, 6), torch.linspace(0, 1, 5)).double()
ON_A_MAP = UNIT * torch.tensor([3.0, 0.02]) + torch.tensor([5e6 + 0.3, -70.1], dtype=torch.float64)


@pytest.fixture(params=KINDS)
def make(request):
    def make(**options):
        torch.manual_seed(0)
        return KINDS[request.param](**options)

    return make


def answer(model, pos):
    x = X[: len(pos)]
    if isinstance(model, lno_pyg.LNOConv):
        return model(x, pos)
    if isinstance(model, lno_pyg.LNO):
        return model(Data(x=x, pos=pos))
    return model(x[None], input_geom=pos)[0]


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def test_any_units_give_the_unit_boxs_answers_from_then_on(make):
    model, given = make(), make(bounds=[(0, 1), (0, 1)])
    assert_close(answer(model, ON_A_MAP), answer(given, UNIT))
    assert_close(answer(model, ON_A_MAP[:12]), answer(given, UNIT[:12]))


def test_the_box_is_kept_by_state_dicts_copies_and_casts(make):
    model, loaded = make(), make()
    with torch.inference_mode():
        answer(model, ON_A_MAP)
    answer(loaded, UNIT)
    loaded.load_state_dict(model.state_dict())
    cast = copy.deepcopy(model).half().float()
    with torch.no_grad():
        for rounded, exact in zip(cast.parameters(), model.parameters(), strict=True):
            rounded.copy_(exact)
    expected = answer(model, ON_A_MAP[:12])
    assert_close(answer(loaded, ON_A_MAP[:12]), expected)
    torch.testing.assert_close(answer(cast, ON_A_MAP[:12]), expected, rtol=0, atol=1e-3)


def test_a_state_dict_without_a_box_means_the_unit_box(make):
    model, given = make(), make(bounds=[(0, 1), (0, 1)])
    model.load_state_dict(given.state_dict())
    assert_close(answer(model, UNIT[:12]), answer(given, UNIT[:12]))


def test_a_lone_point_settles_nothing_and_a_flat_axis_gets_the_others_extent(make):
    model, line = make(), 10 * UNIT[::5]
    answer(model, UNIT[:1])
    assert_close(answer(model, line), answer(make(bounds=[(0, 10), (-5, 5)]), line))


def test_an_average_of_the_weights_takes_the_box_too():
    model = KINDS["conv"]()
    average = torch.optim.swa_utils.AveragedModel(model)
    answer(model, ON_A_MAP)
    average.update_parameters(model)
    assert_close(answer(average.module, ON_A_MAP[:12]), answer(model, ON_A_MAP[:12]))


def test_the_box_holds_all_graphs_and_queries_until_a_reset():
    conv, batch = KINDS["conv"](), (torch.arange(5000) < 3).long()
    pos = torch.rand(5000, 2)
    pos[:3] = torch.tensor([0.0, 4.0])
    conv(torch.rand(5000, 1), pos, batch, torch.tensor([[7.0, -1.0]]), batch[:1])
    assert conv.core.box.extent.tolist() == [7, 5]
    conv.reset_parameters()
    answer(conv, UNIT * 2)
    assert conv.core.box.extent.tolist() == [2, 2]


def test_padding_is_outside_the_box_and_a_dict_of_queries_inside():
    model, pos = KINDS["neuralop"](), UNIT + 100
    pos[-1] = 0
    mask = (torch.arange(30) < 29)[None]
    model(X[None], input_geom=pos, mask=mask, output_queries={"a": UNIT + 101, "b": UNIT + 103})
    assert model.core.box.extent.tolist() == [4, 4]


@pytest.mark.parametrize("first", ["grid", "cloud"])
def test_a_checkpoint_keeps_what_the_first_call_settled(tmp_path, first):
    model, grid = KINDS["neuralop"](), torch.rand(1, 1, 4, 4)
    if first == "grid":
        torch.func.grad(lambda x: model(x).sum())(grid)
    answer(model, 2 * UNIT)
    model.save_checkpoint(tmp_path, "m")
    side = {"grid": 1, "cloud": 2}[first]
    given = KINDS["neuralop"](bounds=[(0, side)] * 2)
    given.core.network.load_state_dict(model.core.network.state_dict())
    loaded = lno_neuralop.LNO.from_checkpoint(tmp_path, "m")
    assert_close(answer(loaded, UNIT[:12]), answer(given, UNIT[:12]))
    assert_close(loaded(grid), given(grid))
