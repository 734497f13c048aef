"""Training from Python."""

import inspect
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch_geometric.data import Data

import lno_plugin
from lno_plugin import LNO, Run, dataset, derivative, evaluate, load
from lno_plugin.cli.config import compose
from lno_plugin.datasets.holdout import HoldOut
from lno_plugin.io import Layout
from lno_plugin.runs.experiment import Experiment
from lno_plugin.runs.plan import prepare
from lno_plugin.support import registry
from lno_plugin.support.presets import preset
from lno_plugin.training.settings import Settings
from tests.helpers import TINY, TINY_DARCY, metrics, ramps, read_all


def assert_same_weights(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_python_and_the_command_give_the_same_weights_for_every_form_of_data(lno, train):
    arrays = ramps(20)
    np.savez("a.npz", **arrays)
    lno("train", "data=files", "data.train=a.npz", *TINY, "train.epochs=1", "seed=3", "out=run")
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    each = [tensors | {name: tensors[name][i] for name in "xy"} for i in range(20)]
    for name, rows in {"first": slice(12), "second": slice(12, 20)}.items():
        np.savez(name, **arrays | {key: arrays[key][rows] for key in "xy"})
    forms = [arrays, tensors, Path("a.npz"), ["first.npz", "second.npz"], each]
    for data in [*forms, [Data(**sample) for sample in each]]:
        assert_same_weights(train(data, seed=3).model, load("run"))


def test_named_data_and_the_papers_recipe_are_those_of_the_command(lno, train):
    lno("train", *TINY_DARCY, *TINY, "train=paper", "train.epochs=1", "out=run")
    darcy = dataset("darcy", resolution=9, n_train=32, n_val=4, n_test=4)
    assert_same_weights(train(darcy, preset="paper").model, load("run"))
    lno("train", *TINY_DARCY, *TINY, "train=paper", "train.minutes=0.001", "out=timed")
    assert Run.open("timed").config["train"]["epochs"] is None


def test_a_runs_config_trains_it_again(lno, train):
    np.savez("a.npz", **ramps(20))
    run = train("a.npz", sample_axis={"x": 0}, lr=0.01, out="first")
    lno("train", "config=first/config.yaml", "out=again")
    assert_same_weights(load("again"), run.model)


def test_the_configs_hold_the_defaults_of_python():
    assert preset("train", "default") == asdict(Settings())
    for name in registry.names("task"):
        assert preset("task", name) == {"name": name} | registry.create("task", name).options
    assert preset("data", "files").items() >= (asdict(HoldOut()) | asdict(Layout())).items()
    assert compose("invert", []).items() <= lno_plugin.invert.__kwdefaults__.items()
    assert (
        compose("place", ["output=null"]).items()
        <= {"probes": 8, **lno_plugin.place.__kwdefaults__}.items()
    )
    for command, required in {"predict": ["input=a"], "export": ["output=a"]}.items():
        config = compose(command, ["run=a", *required])
        parameters = inspect.signature(getattr(lno_plugin, command)).parameters.values()
        assert config == {p.name: "a" if p.default is p.empty else p.default for p in parameters}


def test_a_run_stays_in_memory_until_it_is_saved(train):
    arrays = ramps(20)
    run = train(arrays)
    assert list(Path().iterdir()) == []
    np.savez("new.npz", **arrays)
    lno_plugin.predict(run, "new.npz", "answer.npz")
    np.testing.assert_allclose(read_all("answer.npz")["y"], run.model(arrays["x"]), atol=1e-6)

    run.save("saved")
    assert_same_weights(load("saved"), run.model)
    assert metrics("saved") == Run.open("saved").metrics == run.metrics
    with pytest.raises(FileExistsError, match="in use by a finished run"):
        run.save("saved")
    with pytest.raises(ValueError, match="had its train data in memory"):
        evaluate("saved")


def test_each_samples_error_is_saved_by_name(train):
    arrays = ramps(20)
    Path("cases").mkdir()
    for i in range(20):
        np.savez(f"cases/={i:03}", pos=arrays["pos"], x=arrays["x"][i], y=arrays["y"][i])
    run = train("cases", out="run")
    rows = pd.read_csv("run/errors.csv")
    assert rows["split"].tolist() == ["val", "val", "test", "test"]
    for name, error in zip(rows["name"], rows["rel_l2"], strict=True):
        i = int(name.removeprefix("'="))  # spreadsheets would run a cell that starts with =
        wrong = run.model(arrays["x"][[i]]).numpy() - arrays["y"][i]
        expected = np.linalg.norm(wrong) / np.linalg.norm(arrays["y"][i])
        assert error == pytest.approx(expected, abs=2e-7)  # the fields' own rounding


def test_a_final_fit_holds_nothing_out(lno):
    np.savez("a.npz", **ramps(20))
    data = "data=files", "data.train=a.npz", "data.val_size=0", "data.test_size=0"
    assert "Train error" in lno("train", *data, *TINY, "train.epochs=2", "out=run")
    assert metrics("run").keys() == {"train", "training"}
    assert (metrics("run")["train"]["samples"], metrics("run")["training"]["step"]) == (20, 10)
    assert evaluate("run").keys() == {"train"}


class MeanTimesRamp(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Linear(2, 1)

    def forward(self, x, pos):
        mean = x.mean(1, keepdim=True).expand_as(x)
        return self.mix(torch.cat([mean, mean * pos[..., :1]], dim=-1))


def test_any_module_trains_and_needs_a_name_only_to_be_built_again(lno):
    arrays, module = ramps(), MeanTimesRamp()
    run = lno_plugin.train(arrays, model=module, epochs=20, lr=0.3, out="run")
    assert run.metrics["test"]["rel_l2"] < 0.05
    assert module.mix.weight.requires_grad
    assert_same_weights(module, run.model.model)
    assert_same_weights(load("run", MeanTimesRamp()), run.model)
    with pytest.raises(ValueError, match=r"expected load\(run, model="):
        load("run")

    registered = LNO(in_channels=1, out_channels=1, pos_dim=2, hidden_channels=8, n_latents=4)
    lno_plugin.train(arrays, model=registered, epochs=1, out="named")
    assert_same_weights(load("named").model, registered)


def test_a_loss_gets_the_batch_and_derivatives_in_the_datas_units(train):
    rng = np.random.default_rng(0)
    slopes, pos = rng.uniform(1, 2, (40, 1)), np.linspace(0, 1000, 16)[:, None]

    def half_the_slope(u, batch):
        slope = derivative(u, batch.query)
        return (slope - batch.params[:, None] / 2).square().mean()

    run = train({"pos": pos, "params": slopes, "y": slopes * pos.T}, loss=half_the_slope, epochs=40)
    u = run.model(params=[[1.6]])
    assert (u[0, -1] - u[0, 0]).item() == pytest.approx(800, rel=0.05)
    assert run.history["val_loss"].iloc[-1] < 0.01


def test_h1_weighs_a_fine_ripple_by_its_slope(train):
    pos = torch.cartesian_prod(torch.linspace(0, 5, 65), torch.linspace(0, 1, 3))
    pos = pos[torch.randperm(len(pos))]
    wave = torch.cos(2 * torch.pi * pos[:, :1] / 5)
    data = {"pos": pos, "params": torch.rand(12, 1), "y": wave.expand(12, -1, -1)}
    plan = prepare(Experiment.of(data, loss="h1"))
    batch = plan.examples[[0]]
    ripple = 0.01 * torch.cos(8 * torch.pi * pos[:, :1] / 5)
    expected = 0.01 * ((1 + (8 * np.pi) ** 2) / (1 + (2 * np.pi) ** 2)) ** 0.5
    assert plan.job().loss(batch.y + ripple, batch).item() == pytest.approx(expected, rel=0.03)
    assert train(data, loss="h1").config["train"]["queries"] == "all"


@pytest.mark.parametrize("trainer", ["plain", "lightning", "neuralop"])
def test_callbacks_see_every_step_and_can_end_the_training(train, trainer):
    steps = []
    callbacks = [steps.append, lambda step: step.number == 15]
    run = train(ramps(), epochs=10, callbacks=callbacks, trainer=trainer)
    assert [step.number for step in steps] == list(range(1, 16))
    assert run.history["step"].tolist() == [steps[12].record["step"], 15]
    first_losses = [step.loss.item() for step in steps[:13]]
    assert run.history["train_loss"][0] == pytest.approx(np.mean(first_losses))


def test_tensorboard_gets_the_history(train):
    run = train(ramps(), epochs=2, logger="tensorboard", out="run")
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("train_loss")
    assert [event.value for event in logged] == pytest.approx(run.history["train_loss"].tolist())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"minuts": 2}, "got minuts"),
        ({"val": np.ones(3)}, "val: expected a path, a dict of arrays"),
        ({"loss": lambda u, batch: u - batch.y}, "a tensor with one number, got (4, 24, 1)"),
        ({"loss": "h1"}, "train.loss=h1 needs all samples on one full grid"),
        ({"logger": "tensorboard"}, "expected a folder as out"),
        ({"model": LNO}, "expected a name, or an nn.Module"),
        (
            {"model": LNO(in_channels=1, out_channels=2, pos_dim=2)},
            "to answer with (batch, 24 queries, 1 channels)",
        ),
        (
            {"model": LNO(in_channels=1, out_channels=1, pos_dim=2, bounds=[(0, 9), (0, 1)])},
            "expected no bounds",
        ),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        lno_plugin.train(ramps(), epochs=1, **keywords)
