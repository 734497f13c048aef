"""What `load` returns: its mesh, its precision and its derivatives."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import lno_plugin
from lno_plugin import Rollout, Sensors, SpaceTime, load
from tests.helpers import ROOT, TINY_SIZES, ramps, read_all

STORED = ROOT / "tests/runs/version_1"


def slope_along_a_direction(function, x):
    """By autograd, and by finite differences."""
    x, direction = x.double().requires_grad_(), torch.randn_like(x).double()
    (gradient,) = torch.autograd.grad(function(x).square().sum(), x)
    up, down = (function(x + step * direction).square().sum() for step in (1e-6, -1e-6))
    return (gradient * direction).sum().item(), ((up - down) / 2e-6).item()


def test_parameters_alone_are_enough_on_a_shared_mesh(train):
    rng = np.random.default_rng(0)
    mesh = {"pos": rng.random((3, 4, 2)), "weights": rng.random((3, 4))}
    train(mesh | {"params": rng.random((20, 1)), "y": rng.random((20, 3, 4))}, out="run")
    model, flat = (
        load("run"),
        {"pos": mesh["pos"].reshape(12, 2), "weights": mesh["weights"].ravel()},
    )
    expected = model(params=[[0.5]], **flat)
    assert torch.equal(model(params=[[0.5]]), expected)
    torch.testing.assert_close(model(params=[[0.5]], query=flat["pos"][:2]), expected[:, :2])
    torch.testing.assert_close(model.bind()(params=[[0.5]]), expected)


@pytest.mark.parametrize(("run", "file"), [("rollout", "two_frames"), ("spacetime", "first_frame")])
def test_a_rollout_is_that_of_the_command_and_is_differentiable(run, file):
    frames, model = torch.tensor(read_all(STORED / f"inputs/{file}.npz")["y"]), load(STORED / run)
    expected = read_all(STORED / run / "expected.npz")["y"]
    np.testing.assert_allclose(model.rollout(frames), expected, atol=1e-4)
    model.double()
    found, expected = slope_along_a_direction(lambda y: model.rollout(y, steps=3), frames)
    assert found == pytest.approx(expected, rel=1e-5)


def test_an_ensemble_and_its_chain_are_differentiable():
    table = torch.tensor(np.loadtxt(STORED / "inputs/sensors.csv", delimiter=",", skiprows=1))
    model, expected = load(STORED / "invert"), read_all(STORED / "invert/expected.npz")
    x, pos, query = table[None, :, 2:], table[:, :2], [[0.0, 0.0]]
    found = [model(x, pos, query), *model.interval(x, pos, query)]
    wanted = [expected[name].flat[0] for name in ("y", "y_low", "y_high")]
    assert [value.item() for value in found] == pytest.approx(wanted, abs=1e-4)
    model.double().weights = {"direct": 0.5, "two_stage": 0.5}
    found, expected = slope_along_a_direction(lambda x: model(x, pos, query), x)
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("task", [Rollout(window=2), SpaceTime(), Sensors(share=(0.3, 0.6))])
def test_every_task_trains_from_python(train, task):
    t, x = np.arange(6)[:, None] / 6, np.arange(8) / 8
    y = np.random.default_rng(0).uniform(1, 2, (40, 1, 1)) * np.exp(-t) * (1 + x)
    test = train({"pos": x[:, None], "y": y}, time_axis=1, task=task, epochs=12).metrics["test"]
    assert test["rel_l2"] < 0.4 * test["training_mean"]["rel_l2"]


def test_offset_targets_keep_their_digits_on_single_precision_positions(train):
    arrays = ramps()
    plain = train(arrays | {"y": arrays["y"].astype(float)}, kernel=False)
    offset = train(arrays | {"y": 2e6 + 0.02 * arrays["y"].astype(float)}, kernel=False)
    found = (offset.model(arrays["x"], arrays["pos"]) - 2e6) / 0.02
    assert len(found.unique()) > 1000
    rmse = [run.metrics["test"]["fields"]["y"]["rmse"] for run in (plain, offset)]
    assert rmse[1] / 0.02 == pytest.approx(rmse[0], rel=0.5)


def test_map_coordinates_survive_lists_float_and_export(train):
    arrays = ramps()
    x, pos = arrays["x"][:1].astype(float), [5e5, 5.4e6] + 20 * arrays["pos"].astype(float)
    train(arrays | {"pos": pos}, out="run")
    expected = load("run")(x, pos)
    assert torch.equal(load("run")(x.tolist(), pos.tolist()), expected)
    assert torch.equal(load("run").float()(x, pos), expected)
    assert lno_plugin.export("run", "m.onnx").dtype == "float64"
    given = {"x": x, "pos": pos[None], "query": pos[None]}
    np.testing.assert_allclose(
        onnxruntime.InferenceSession("m.onnx").run(None, given)[0], expected, atol=1e-5
    )
    with pytest.raises(ValueError, match="float32 cannot hold the offset of pos"):
        lno_plugin.export("run", "m.pt2", dtype="float32")


def test_a_mesh_with_many_zero_coordinates_trains(lno):
    cube = np.stack(np.meshgrid(*[np.linspace(0, 1, 21)] * 3), -1).reshape(-1, 3)
    pos = cube[((cube == 0) | (cube == 1)).any(1)]
    np.savez("a.npz", pos=pos, y=np.random.default_rng(0).random((6, len(pos))))
    lno("train", "data=files", "data.train=a.npz", "train.epochs=1")
    assert np.float32(1e-38) / 100 > 0  # and the process is left as it was


def test_too_many_answers_are_refused_before_the_grid_is_made(lno, monkeypatch):
    monkeypatch.setattr(torch, "meshgrid", None)
    with pytest.raises(ValueError, match="expected at most 268,435,456 answers"):
        lno_plugin.predict(
            STORED / "lno", STORED / "inputs/darcy.npz", "a.npz", grid=(12000, 12000)
        )


def test_an_existing_output_is_noticed_before_anything_is_read(lno):
    Path("a.npz").touch()
    with pytest.raises(FileExistsError, match="overwrite=true"):
        lno_plugin.predict(STORED / "lno", "missing.npz", "a.npz")


def test_an_inversion_does_not_move_into_a_run_and_is_loaded_as_it_was_returned(train):
    arrays, options = ramps(30), {"epochs": 1, "model_options": TINY_SIZES, "members": 2}
    train(arrays, out="run")
    with pytest.raises(FileExistsError, match="run is in use by a run"):
        lno_plugin.invert(arrays, out="run", **options)
    model, _, folder = lno_plugin.invert(arrays, task=Sensors(share=0.5), **options)
    readings = arrays["y"][:1, :12], arrays["pos"][:12], arrays["pos"]
    assert torch.equal(load(folder)(*readings), model(*readings))
    with pytest.raises(FileExistsError, match="the results of another command"):
        lno_plugin.compare(arrays, ["lno"], out=folder)


def test_a_dangling_link_for_the_runs_is_an_error(lno):
    Path("runs").symlink_to("nowhere/at/all")
    np.savez("a.npz", **ramps(12))
    assert "runs is no folder" in lno("train", "data=files", "data.train=a.npz", fails=True)
