import neuralop
import pytest
import torch
import yaml
from omegaconf import OmegaConf
from zencfg import ConfigBase
from zencfg.bunch import Bunch

from lno_neuralop import LNO, get_model
from lno_plugin.shapes import ShapeView
from tests.invariances import assert_same

SECTION = {"model_arch": "lno", "data_channels": 3, "out_channels": 2, "n_latents": 5}


class Section(ConfigBase):
    arch: str = "lno"
    model_arch: str = "lno"
    data_channels: int = 3
    out_channels: int = 2
    n_latents: int = 5


class Zen(ConfigBase):
    model: Section = Section()


@pytest.mark.parametrize(
    "build",
    [
        lambda: neuralop.get_model(Bunch({"model": SECTION})),
        lambda: neuralop.get_model(Zen().to_dict()),
        lambda: get_model(Zen()),
        lambda: get_model({"model": SECTION}),
        lambda: get_model(OmegaConf.create({"model": SECTION}, flags={"struct": True})),
        lambda: get_model(
            {"model": {"name": "lno", "in_channels": 3, "out_channels": 2, "n_latents": 5}}
        ),
    ],
)
def test_every_form_of_config_builds_the_model(build):
    model = build()
    assert isinstance(model, LNO)
    assert (model.in_channels, model.out_channels, model.core.sizes["n_latents"]) == (3, 2, 5)


def test_the_bare_string_takes_its_sizes_from_the_data_section():
    assert get_model(yaml.safe_load("model: lno"))(torch.rand(2, 1, 4, 4)).shape == (2, 1, 4, 4)
    model = get_model(OmegaConf.create("model: lno\ndata: {in_channels: 3, pos_dim: 1}"))
    assert model(torch.rand(2, 3, 7)).shape == (2, 1, 7)
    assert sum(p.numel() for p in get_model({"model": "lno_paper"}).parameters()) == 762_113


def test_other_models_still_come_from_neuralop():
    section = {"model_arch": "fno", "data_channels": 1, "out_channels": 1}
    fno = get_model({"model": section | {"n_modes": [4, 4], "hidden_channels": 4}})
    assert isinstance(fno, neuralop.models.FNO)


def test_unknown_options_and_wrong_grids_are_named():
    with pytest.raises(TypeError, match=r"expected options among .*n_latents.* got n_modes"):
        LNO(in_channels=1, out_channels=1, n_modes=(8, 8))
    with pytest.raises(ValueError, match=r"in_channels=1, then pos_dim=2 axes.*got \(2, 1, 8\)"):
        LNO(in_channels=1, out_channels=1)(torch.rand(2, 1, 8))


@pytest.mark.parametrize("shape", [(6,), (3, 4), (2, 3, 4)])
def test_grids_are_points_at_i_over_n_and_agree_across_resolutions(shape):
    model = LNO(in_channels=2, out_channels=3, pos_dim=len(shape)).double()
    x = torch.rand(2, 2, *shape).double()
    pos = torch.ones(shape).nonzero().double() / torch.tensor(shape)
    u = model(x)
    assert_same(u.flatten(2).mT, model.core(x.flatten(2).mT, pos))
    fine = model(x, output_shape=tuple(2 * n for n in shape))
    assert_same(fine[(..., *[slice(None, None, 2)] * len(shape))], u)


def test_gino_calls():
    model = LNO(in_channels=0, out_channels=1, pos_dim=3).double()
    geometry, queries = torch.rand(2, 20, 3).double(), torch.rand(2, 7, 3).double()
    both = model(input_geom=geometry, output_queries=queries, x=None, latent_queries=torch.rand(4))
    assert_same(model(input_geom=geometry[1], output_queries=queries[1]), both[1:])
    parts = model(input_geom=geometry, output_queries={"a": queries[:, :2], "b": queries[:, 2:]})
    assert_same(parts, {"a": both[:, :2], "b": both[:, 2:]})
    with pytest.warns(UserWarning, match="latent_features are ignored"):
        model(input_geom=geometry, latent_features=torch.rand(2, 4, 4, 4, 1))


def test_fnogno_calls():
    model = LNO(in_channels=1, out_channels=2, pos_dim=3)
    in_p, f, out_p = torch.rand(2, 3, 4, 3), torch.rand(2, 3, 4, 1), torch.rand(5, 3)
    expected = model.core(f.view(1, 24, 1), in_p.view(24, 3), out_p)[0]
    assert_same(model(in_p=in_p, out_p=out_p, f=f), expected)


def test_checkpoints_are_plain_and_the_model_nests(tmp_path):
    bounds = OmegaConf.create([[0, 2], [0, 1]])
    model, x = LNO(in_channels=1, out_channels=1, bounds=bounds), torch.rand(1, 1, 4, 4)
    model.save_checkpoint(tmp_path, "m")
    assert_same(LNO.from_checkpoint(tmp_path, "m")(x), model(x))
    outer = torch.nn.Sequential(LNO(in_channels=1, out_channels=1, bounds=bounds))
    outer.load_state_dict(torch.nn.Sequential(model).state_dict())
    assert_same(outer(x), model(x))


def test_a_point_cloud_call_takes_the_walls_points_and_features():
    def ring(radius, count):
        angles = torch.linspace(0, 2 * torch.pi, count + 1)
        return radius * torch.stack([angles.cos(), angles.sin()], dim=1)

    def wall(radius, count=256):
        return ring(radius, count).unfold(0, 2, 1).mT

    queries = torch.cat([ring(radius, 15) for radius in (1.5, 2, 3)])
    view = ShapeView.fit([wall(0.8), wall(1.2)], [queries, queries])
    model = LNO(in_channels=3, query_channels=9, out_channels=1)

    def answer(facets):
        shape = view.of(facets)
        points, weights, x = (tensor[None] for tensor in shape.points())
        given = {"weights": weights, "query_features": shape.features(queries)[None]}
        return model(x, input_geom=points, output_queries=queries[None], **given)

    expected = answer(wall(1))
    assert (answer(wall(1, 1000)) - expected).norm() < 0.1 * (answer(wall(1.2)) - expected).norm()
