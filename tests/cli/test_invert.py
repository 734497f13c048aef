import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lno_plugin import load
from lno_plugin.cli import main
from tests.helpers import TINY, TINY_DARCY, metrics

X, T = np.arange(12) / 11, np.arange(9) / 8
PATTERNS = "patterns=[{share:0.3},{strides:[2,3],noise:0.01}]"


def wave(a, b, t, x):
    return a * np.sin(3 * x - t) + b * (1 - t) * x


@pytest.fixture(scope="module")
def inverted(tmp_path_factory):
    root = tmp_path_factory.mktemp("inverse")
    a, b = np.random.default_rng(0).normal(size=(2, 200, 1, 1))
    np.savez(root / "a.npz", pos=X[:, None], time=T, u=wave(a, b, T[:, None], X))
    data = "data=files", f"data.train={root}/a.npz", "data.targets=[u]", "data.time_axis=1"
    task = "task.region=[[0.25,0.75]]", "task.share=[0.15,0.5]", "task.faces=[0]"
    options = *TINY, "train.epochs=4", "data.val_size=40", "data.test_size=40", "members=2"
    assert main(["invert", *data, *task, *options, PATTERNS, f"out={root}/run"]) == 0
    return root / "run"


def write_sensors(path, names=("a",), times=(0.25, 0.5, 0.75)):
    rows = [(n, t, x, wave(1, -0.5, t, x)) for n in names for t in times for x in X[::2]]
    pd.DataFrame(rows, columns=["sample", "t", "x", "u"]).to_csv(path, index=False)


def test_one_command_trains_chains_and_calibrates(inverted):
    report = json.loads((inverted / "inversion.json").read_text())
    for row in report["answer"]:
        errors = {name: scores["rel_l2"] for name, scores in row["errors"].items()}
        assert max(errors["two_stage"], errors["direct"]) < 0.5 * errors["training_mean"]
        assert errors["ensemble"] < 1.05 * errors["gappy_pod"] < 0.03  # the family is linear
        assert row["covered"] > 0.8  # also with noise, which training had none of
    assert report["region"][0]["errors"]["network_alone"]["rel_l2"] < 0.4


def test_a_table_of_readings_gives_the_field_at_any_resolution_with_intervals(lno, inverted):
    write_sensors("s.csv")
    lno("predict", f"run={inverted}", "input=s.csv", "grid=[17,23]", "output=fine.npz")
    fine = np.load("fine.npz")
    truth = wave(1, -0.5, fine["time"][:, None], fine["pos"][:, 0])
    assert fine["u"].shape == (1, 17, 23, 1)
    assert np.linalg.norm(fine["u"][0, ..., 0] - truth) < 0.35 * np.linalg.norm(truth)
    assert ((fine["u_low"] < fine["u"]) & (fine["u"] < fine["u_high"])).all()
    assert Path("fine.png").read_bytes().startswith(b"\x89PNG")

    write_sensors("two.csv", names=("=first", "second\xa0run"))
    lno("predict", f"run={inverted}", "input=two.csv", "output=mesh.csv")
    rows = pd.read_csv("mesh.csv")
    assert rows["sample"].unique().tolist() == ["'=first", "second run"]
    np.testing.assert_allclose(rows["u"][: 9 * 12], fine["u"][0, ::2, ::2].ravel(), atol=1e-4)

    Path("q.csv").write_text("x,t\n1,0.5\n")
    lno("predict", f"run={inverted}", "input=s.csv", "query=q.csv", "output=one.npz")
    assert np.load("one.npz")["u"].item() == pytest.approx(fine["u"][0, 8, -1, 0], abs=1e-4)


def test_a_single_stage_predicts_and_is_scored_with_other_sensors(lno, inverted):
    write_sensors("s.csv")
    run = inverted / "completer"
    lno("predict", f"run={run}", "input=s.csv", "output=band.npz")
    band, readings = np.load("band.npz"), pd.read_csv("s.csv")
    assert band["time"].tolist() == T[2:7].tolist()
    expected = load(run)(
        readings[["u"]].to_numpy()[None].copy(),
        readings[["t", "x"]].to_numpy().copy(),
        [[0.25, 0.0]],
    )
    assert band["u"][0, 0, 0, 0] == pytest.approx(expected.item(), abs=1e-5)

    lno("evaluate", f"run={run}", "task.noise=3", "output=noisy.json")
    noisy = json.loads(Path("noisy.json").read_text())["test"]["rel_l2"]
    assert noisy > 2 * metrics(run)["test"]["rel_l2"]


@pytest.mark.parametrize(
    ("times", "option", "message"),
    [
        ((0.5, 0.95), "overwrite=true", "6 outside it, the first at [0.95, 0.0]"),
        ((0.25, 0.5, 0.75), "grid=[1000000,1000000]", "expected at most 268,435,456 answers"),
        ((0.25, 0.5, 0.75), "grid=[64]", "a list of 2 positive sizes"),
    ],
)
def test_requests_that_cannot_be_answered_are_refused(lno, inverted, times, option, message):
    write_sensors("s.csv", times=times)
    command = "predict", f"run={inverted}", "input=s.csv", "output=out.npz"
    assert message in lno(*command, option, fails=True)


@pytest.mark.parametrize(
    ("row", "message"), [("Total,0.5,7,1", "the first at [0.5, 7.0]"), (",0.5,0,1", "in row 19")]
)
def test_a_stray_row_is_not_taken_for_a_sample(lno, inverted, row, message):
    write_sensors("s.csv")
    Path("s.csv").write_text(f"{Path('s.csv').read_text()}{row}\n")
    assert message in lno("predict", f"run={inverted}", "input=s.csv", "output=o.npz", fails=True)


def test_an_ensemble_reads_only_its_own_members(lno, inverted):
    path = shutil.copytree(inverted, "copy") + "/ensemble.json"
    Path(path).write_text(Path(path).read_text().replace("direct-2", "../elsewhere"))
    assert "is damaged" in lno("predict", "run=copy", "input=s.csv", "output=o.npz", fails=True)


def test_sensors_on_a_flat_mesh_need_no_z(lno):
    rng = np.random.default_rng(0)
    np.savez("a.npz", pos=np.c_[rng.random((30, 2)), np.full(30, 2.0)], u=rng.random((12, 30)))
    data = "data=files", "data.train=a.npz", "data.targets=[u]"
    lno("train", *data, "task=sensors", *TINY, "train.epochs=1", "out=run")
    Path("flat.csv").write_text("x,y,u\n0.2,0.3,1\n0.7,0.6,0\n")
    Path("whole.csv").write_text("x,y,z,u\n0.2,0.3,2,1\n0.7,0.6,2,0\n")
    for name in ("flat", "whole"):
        lno("predict", "run=run", f"input={name}.csv", f"output={name}.npz")
    np.testing.assert_array_equal(np.load("flat.npz")["u"], np.load("whole.npz")["u"])


def test_parameters_are_recovered_as_numbers(lno):
    k = np.random.default_rng(0).uniform(1, 3, (120, 1))
    np.savez("a.npz", pos=X[:, None], params=k, y=np.exp(-k * X))
    task = "task.recover=params", "task.share=[0.5,1]", "members=1", "train.epochs=60"
    lno("invert", "data=files", "data.train=a.npz", *task, *TINY, "out=run")
    pd.DataFrame({"x": X, "reading": np.exp(-2.5 * X)}).to_csv("s.csv", index=False)
    printed = lno("predict", "run=run", "input=s.csv", "output=k.csv")
    assert float(printed.split("params = ")[1]) == pytest.approx(2.5, rel=0.1)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("task.share=0", "task.share: expected a share above 0"),
        ("task.region=[0.2,0.8]", "expected [low,high] or null for each axis"),
        ("task.region=[[2,3]]", "expected points in the region"),
        ("task.faces=[2]", "within the data's 2 axes"),
        ("task.recover=params", "expected data with params"),
        ("task.sensors=[[9,9]]", "task.sensors: expected places from"),
        ("task.observe_fields=[p]", "a list of targets among ['y']"),
        ("patterns=[{count:3}]", "expected a pattern of share"),
        ("two_stage=true", "expected a task.region"),
    ],
)
def test_mistakes_are_reported_before_any_training(lno, option, message):
    assert message in lno("invert", *TINY_DARCY, option, fails=True)
    assert not Path("runs").exists()
