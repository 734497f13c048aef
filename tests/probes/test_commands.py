import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from lno_plugin import Sensors, invert, load
from lno_plugin.cli import main
from lno_plugin.tasks.regions import at_times
from tests.helpers import TINY, TINY_SIZES
from tests.probes.fields import POINTS, PROBES, TIMES, plate, wave

WEIGHTS = [1, -0.5, 0.3]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """The manual's first two commands."""
    root = tmp_path_factory.mktemp("rig")
    values = plate(np.random.default_rng(0).normal(size=(80, 3)), TIMES, POINTS)
    np.savez(root / "sims.npz", pos=POINTS, time=TIMES, u=values)
    data = "data=files", f"data.train={root}/sims.npz", "data.targets=[u]", "data.test_size=24"
    data += "data.time_axis=1", "task.noise=0.01"
    assert main(["place", *data, "probes=4", f"output={root}/probes.csv"]) == 0
    options = f"task.probes={root}/probes.csv", "members=2", *TINY, "train.epochs=1"
    assert main(["invert", *data, *options, f"out={root}/run"]) == 0
    return root


def write_log(rig, **changes):
    probes, times = pd.read_csv(rig / "probes.csv"), np.linspace(0, 2, 31)
    log = pd.DataFrame(plate(WEIGHTS, times, probes[["x", "y"]]), times, probes["name"])
    log.assign(**changes).round(3).to_csv("log.csv", index_label="Time (s)")


def test_from_simulations_and_a_log_to_an_animation(lno, rig):
    write_log(rig)
    printed = lno("predict", f"run={rig}/run", "input=log.csv", "output=field.npz")
    field, truth = np.load("field.npz"), plate(WEIGHTS, TIMES, POINTS)
    np.testing.assert_allclose(field["u"][0, ..., 0], truth, atol=3e-3)
    assert (
        (field["u_low"][0, ..., 0] <= truth) & (truth <= field["u_high"][0, ..., 0])
    ).mean() > 0.9
    assert "field.gif" in printed
    with Image.open("field.gif") as animation:
        assert animation.n_frames == len(TIMES)
    assert pd.read_csv(rig / "probes_errors.csv")["probes"].tolist() == [1, 2, 3, 4]


def test_the_ensemble_does_not_lose_to_the_linear_estimate_and_covers_with_a_probe_dead(lno, rig):
    whole, one_dead = json.loads((rig / "run/inversion.json").read_text())["answer"]
    for row in (whole, one_dead):
        errors = {name: scores["rel_l2"] for name, scores in row["errors"].items()}
        assert errors["ensemble"] <= 1.001 * errors["gappy_pod"] < 0.1 * errors["direct"]
        assert 0.8 < row["covered"] < 0.97
    lno("evaluate", f"run={rig}/run", "task.dead=1", "output=dead.json", "fields=fields.npz")
    scores, fields = json.loads(Path("dead.json").read_text())["test"], np.load("fields.npz")
    assert scores["rel_l2"] == pytest.approx(one_dead["errors"]["ensemble"]["rel_l2"])
    assert scores["fields"]["u"]["covered"] == pytest.approx(one_dead["covered"])
    assert abs(fields["u_error"]).max() == pytest.approx(scores["fields"]["u"]["max_error"], 1e-3)


def test_a_stuck_probe_is_refused_and_pointed_out(lno, rig):
    write_log(rig, P1=-1)
    message = lno("predict", f"run={rig}/run", "input=log.csv", "output=a.npz", fails=True)
    assert "stuck or swapped" in message
    assert "({:.6g}, {:.6g})".format(*pd.read_csv(rig / "probes.csv").iloc[0, 1:]) in message


def test_the_answer_between_the_points_has_slopes_and_ignores_other_queries(rig):
    model, places = load(rig / "run"), pd.read_csv(rig / "probes.csv")[["x", "y"]].to_numpy()
    x = torch.tensor(plate(WEIGHTS, TIMES, places)).view(1, -1, 1)
    pos = at_times(torch.tensor(places)[None], tuple(TIMES))
    query = torch.tensor([[1, 0.4, 0.6], [1, 0.5, 0.5]], dtype=torch.float64, requires_grad=True)
    y = model(x, pos, query)
    torch.testing.assert_close(model(x, pos, query[1:].detach()), y[:, 1:], atol=1e-5, rtol=0)
    assert y[0, 0].item() == pytest.approx(plate(WEIGHTS, [1], [[0.4, 0.6]]).item(), abs=3e-3)
    [slopes] = torch.autograd.grad(y[0, 0], query)
    assert slopes[0, 1].item() == pytest.approx(0.6 / np.e + 0.4 * np.sin(1), abs=0.05)


def test_any_probes_follow_a_long_record(lno):
    np.savez("record.npz", pos=POINTS, u=wave(np.arange(80), POINTS))
    data = "data=files", "data.train=record.npz", "data.targets=[u]", "data.time_axis=0"
    options = "data.split=frames", "task.probes=3", "task.window=4", "members=1", "train.epochs=1"
    lno("invert", *data, *options, *TINY, "out=run")
    probes, frames = pd.DataFrame(PROBES, ["x", "y"]).T[:3], np.arange(500, 510)
    probes.to_csv("probes.csv", index_label="name")
    pd.DataFrame(wave(frames, probes), frames, probes.index).to_csv("log.csv", index_label="frame")
    command = "predict", "run=run", "input=log.csv", "output=field.npz"
    assert "or probes= with a table" in lno(*command, fails=True)
    lno(*command, "probes=probes.csv")
    field = np.load("field.npz")
    assert field["time"].tolist() == frames[3:].tolist()
    np.testing.assert_allclose(field["u"][0, ..., 0], wave(frames[3:], POINTS), atol=0.01)


def test_two_stages_on_meshes_that_differ(tmp_path):
    rng = np.random.default_rng(0)

    def sample():
        pos = rng.random((rng.integers(40, 50), 2))
        return {"pos": pos, "y": 2 + rng.normal() * (1 + pos[:, :1])}

    task, sizes = Sensors(region=[(0, 0.5)], share=0.4), {"model_options": TINY_SIZES, "epochs": 4}
    result = invert([sample() for _ in range(60)], task=task, members=1, out=tmp_path, **sizes)
    errors = result.metrics["answer"][0]["errors"]
    assert errors["two_stage"]["rel_l2"] < 0.5 * errors["training_mean"]["rel_l2"]
    completed = result.metrics["region"][0]["errors"]
    assert completed["completer"]["rel_l2"] < 0.7 * completed["network_alone"]["rel_l2"]
