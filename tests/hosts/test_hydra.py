"""Other people's Hydra apps, with the plugin installed."""

import hydra
import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra

import lno_neuralop


@pytest.fixture
def compose(tmp_path):
    (tmp_path / "exp").mkdir()
    (tmp_path / "exp/plain.yaml").write_text("# @package _global_\n{task: cls, train: true}")
    (tmp_path / "exp/ours.yaml").write_text("# @package _global_\ndefaults: [/model: lno]")

    def compose(text, *overrides):
        (tmp_path / "app.yaml").write_text(text)
        with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
            return hydra.compose("app", list(overrides))

    return compose


NESTED = "defaults: [exp: plain, _self_]"


@pytest.mark.parametrize(
    ("text", "overrides", "expected"),
    [
        ("{}", "+model=resnet +data=some/path", {"model": "resnet", "data": "some/path"}),
        ("{}", "+train=false +task=[1] ++model=lno", {"train": False, "task": [1], "model": "lno"}),
        ("{}", "+data=../model/lno", {"data": "../model/lno"}),
        ("{model: fno, train: true}", "model=lno train=false", {"model": "lno", "train": False}),
        (NESTED, "task=rollout train=false", {"task": "rollout", "train": False}),
        (NESTED, "~task", {"train": True}),
        ("{}", "+exp=plain task=seg", {"task": "seg", "train": True}),
    ],
)
def test_an_app_that_does_not_ask_for_us_is_left_alone(compose, text, overrides, expected):
    assert compose(text, *overrides.split()) == expected


def test_its_help_lists_none_of_our_groups(tmp_path):
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert GlobalHydra.instance().config_loader().list_groups("") == ["hydra"]


def test_its_own_configs_of_our_names_come_first(compose, monkeypatch, tmp_path):
    store = ConfigStore.instance()
    monkeypatch.setitem(store.repo, "train", {})
    store.store(group="train", name="default", node={"steps": 3})
    assert compose("defaults: [train: default, _self_]") == {"train": {"steps": 3}}
    (tmp_path / "more/data").mkdir(parents=True)
    (tmp_path / "more/data/darcy.yaml").write_text("mine: 1")
    found = compose(f"hydra: {{searchpath: ['file://{tmp_path}/more']}}", "+data=darcy")
    assert found == {"data": {"mine": 1}}


def test_an_app_adds_our_configs_on_the_command_line(compose):
    config = compose("lr: 1", "+model=lno", "model.n_latents=7", "+data=neuralop_darcy", "+task=a")
    assert (config.data.name, config.data.grid_dim, config.task) == ("files", 2, "a")
    assert lno_neuralop.get_model(config).core.sizes["n_latents"] == 7


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("defaults: [model: lno_paper, _self_]", ""),
        ("defaults: [model: lno, _self_]", "model=lno_paper"),
        ("defaults: [model: null, _self_]", "model=lno_paper"),
        ("defaults:\n- model: ???\n- _self_", "model=lno_paper"),
        (NESTED, "exp=ours model=lno_paper"),
        ("{}", "+model=lno model=lno_paper"),
    ],
)
def test_an_app_chooses_our_configs_in_its_defaults_lists(compose, text, overrides):
    config = compose(text, *overrides.split())
    assert lno_neuralop.get_model(config).core.architecture == "paper"


def test_a_choice_can_be_moved_and_deleted(compose):
    assert compose("defaults: [model: lno, _self_]", "~model") == {}
    moved = compose("defaults: [model@net: lno, _self_]", "model@net=lno_paper")
    assert moved.net.name == "lno_paper"
