"""Whole commands on a card give what they give on the CPU."""

import re

import numpy as np
import pytest
import torch

from lno_plugin import export, load, train
from lno_plugin.training.lightning import trainer_on
from tests.devices.simulation import simulated_card
from tests.helpers import TINY, TINY_SIZES, metrics, ramps, read_all

SMALL = [*TINY, "model.n_layers=1"]
GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 5)] * 2), -1).reshape(25, 2)
RNG = np.random.default_rng(0)
ON_A_GRID = ramps(10, points=25) | {"pos": GRID}
RAGGED = ramps(10) | {"pos": RNG.random((10, 24, 2)), "weights": RNG.random((10, 24))}
RAGGED |= {"params": RNG.random((10, 2)), "mask": np.arange(24) < np.arange(15, 25)[:, None]}
FRAMES = {"pos": GRID, "y": 1 + RNG.random((10, 25, 3, 1))}
RUNS = {
    "steady": (ON_A_GRID, SMALL),
    "ragged in bfloat16": (RAGGED, [*SMALL, "train.precision=bf16"]),
    "ragged, padded for graphs": (RAGGED, [*SMALL, "train.cuda_graphs=true"]),
    "rollout": (FRAMES, [*SMALL, "data.time_axis=2", "task=rollout", "task.window=1"]),
    "fno in bfloat16": (ON_A_GRID, ["model=fno", "model.n_modes=4", "train.precision=bf16"]),
}
TRAIN = ["train", "data=files", "data.train=a.npz", "train.epochs=1", "out=run"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_from_a_card_answers_alike_there_and_on_the_cpu(lno, card, name):
    arrays, options = RUNS[name]
    np.savez("a.npz", **arrays)

    def on_the_card(*command):
        with card() as simulated:
            printed = lno(*command)
        assert simulated is None or simulated.kernels > 20
        return printed

    on_the_card(*TRAIN, *options)
    trained = metrics("run")["test"]["rel_l2"]
    scores = on_the_card("evaluate", "run=run")
    on_the_card("predict", "run=run", "input=a.npz", "output=card.npz")
    lno("predict", "run=run", "input=a.npz", "output=host.npz", "device=cpu")
    np.testing.assert_allclose(read_all("card.npz")["y"], read_all("host.npz")["y"], atol=5e-3)
    evaluated = float(re.search(r"^test +y +([\d.]+) %", scores, re.MULTILINE)[1]) / 100
    assert evaluated == pytest.approx(trained, rel=0.01)


def test_the_simulation_refuses_what_a_card_does():
    with simulated_card():
        there = torch.ones(2).to("cuda") * 2
        with pytest.raises(RuntimeError, match="one device"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()
        assert (there + torch.ones(2, device=there.device)).cpu().numpy().tolist() == [3, 3]


def test_lightning_stays_on_the_card_of_its_rank(monkeypatch):
    for package in ("pytorch", "fabric"):
        monkeypatch.setattr(f"lightning.{package}.accelerators.cuda.num_cuda_devices", lambda: 2)
    second = torch.device("cuda", 1)
    assert trainer_on(second).strategy.root_device == second


@pytest.mark.cuda
@pytest.mark.parametrize("trainer", ["lightning", "neuralop"])
def test_the_hosts_trainers_take_the_plain_trainers_steps_on_a_card(lno, trainer):
    np.savez("a.npz", **ON_A_GRID)
    lno(*TRAIN, *SMALL)
    lno(*TRAIN[:-1], *SMALL, f"trainer={trainer}", "out=hosted")
    plain, hosted = (metrics(run)["test"]["rel_l2"] for run in ("run", "hosted"))
    assert hosted == pytest.approx(plain, rel=0.05)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_an_exported_program_runs_where_it_is_moved(lno, device):
    run = train(ON_A_GRID, model_options=TINY_SIZES, epochs=1, out="run")
    export(run, "model.pt2")  # from the card, if there is one
    inputs = torch.randn(2, 9, 1), torch.rand(2, 9, 2), torch.rand(2, 4, 2)
    program = torch.export.load("model.pt2").module().to(device)
    found = program(*(tensor.to(device) for tensor in inputs))
    assert (found.device.type, found.shape) == (device, (2, 4, 1))
    if device == "cuda":
        torch.testing.assert_close(found.cpu(), load("run")(*inputs), atol=1e-4, rtol=1e-4)


def test_a_run_answers_on_a_card_that_has_no_float64(monkeypatch):
    monkeypatch.setattr("lno_plugin.surrogate.model.WITHOUT_FLOAT64", ("cuda",))
    model = train(RAGGED, model_options=TINY_SIZES, epochs=1, device="cpu").model
    inputs = {name: array[:2] for name, array in RAGGED.items() if name != "y"}
    expected = model(**inputs)
    with simulated_card() as card:
        found = model.to("cuda")(**inputs)
    assert card.kernels > 20
    assert torch.float64 not in card.dtypes
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("first", ["cpu", "cuda"])
def test_a_run_carries_on_on_another_device(card, first, tmp_path):
    def interrupt(step):
        if step.number == 2:
            raise KeyboardInterrupt

    options = {"epochs": 3, "model_options": TINY_SIZES, "precision": "fp32", "lr": 2e-3}
    options |= {"checkpoint_seconds": 1e-9}
    with card():
        whole = train(ramps(30), device=first, **options)
        options["out"] = tmp_path / "run"
        with pytest.raises(KeyboardInterrupt):
            train(ramps(30), device=first, callbacks=[interrupt], **options)
        moved = train(ramps(30), device={"cpu": "cuda", "cuda": "cpu"}[first], **options)
    assert moved.config["train"]["device"] != first
    np.testing.assert_allclose(moved.history["train_loss"], whole.history["train_loss"], rtol=0.02)
