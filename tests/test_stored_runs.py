"""What released versions stored still opens, and answers as it did. See tests/runs/README.md."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import lno_neuralop
from lno_plugin import LNO, Run, load
from lno_pyg import LNOConv
from tests.helpers import ROOT, metrics, read_all

STORED = ROOT / "tests/runs/version_1"
MODELS = ["paper", "paper_untied", "fno", "transolver", "gnot", "deeponet"]
INPUTS = dict.fromkeys(MODELS, "darcy.npz") | {
    "rollout": "two_frames.npz",
    "spacetime": "first_frame.npz",
    "invert": "sensors.csv",
}
HOST_SIZES = {"in_channels": 1, "out_channels": 1, "pos_dim": 2, "hidden_channels": 8}
HOST_SIZES |= {"n_latents": 6, "n_heads": 2, "n_layers": 1, "n_stages": 1, "mlp_layers": 1}


def assert_as_stored(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def test_the_default_model_answers_as_before():
    expected = np.load(STORED / "lno/expected.npz")
    y = load(STORED / "lno")(expected["x"], expected["pos"], expected["query"])
    np.testing.assert_allclose(y, expected["y"], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("run", INPUTS)
def test_each_kind_of_run_predicts_as_before(lno, run):
    lno(
        "predict", f"run={STORED / run}", f"input={STORED / 'inputs' / INPUTS[run]}", "output=a.npz"
    )
    found = read_all("a.npz")
    for name, expected in read_all(STORED / run / "expected.npz").items():
        assert_as_stored(found[name], expected)


@pytest.mark.parametrize("run", ["lno", "fno", "rollout", "spacetime", "invert/completer"])
def test_runs_score_as_before(lno, run):
    lno("evaluate", f"run={STORED / run}", "output=again.json")
    found = json.loads(Path("again.json").read_text())["test"]["rel_l2"]
    assert found == pytest.approx(metrics(STORED / run)["test"]["rel_l2"], rel=1e-3)


def carry_on(lno, budget):
    data = "data.resolution=9", "data.n_train=32", "data.n_val=4", "data.n_test=4"
    sizes = {"hidden_channels": 16, "point_channels": 8, "n_latents": 6, "n_heads": 2}
    model = [f"model.{name}={size}" for name, size in sizes.items()]
    lno("train", *data, *model, "model.n_layers=1", "model.n_stages=1", budget, "out=run")


def test_an_unfinished_run_keeps_its_batch_where_todays_rule_gives_another(lno):
    shutil.copytree(STORED / "unfinished", "run")
    config = Path("run/config.yaml")
    in_minutes = config.read_text().replace("minutes: null", "minutes: 0.02")
    config.write_text(in_minutes.replace("epochs: 4", "epochs: null"))
    carry_on(lno, "train.minutes=0.02")
    assert Run.open("run").config["train"]["batch_size"] == 4


def test_an_unfinished_run_carries_on_to_the_same_end(lno):
    shutil.copytree(STORED / "unfinished", "run")
    carry_on(lno, "train.epochs=4")
    lno("predict", "run=run", f"input={STORED / 'inputs/darcy.npz'}", "output=a.npz")
    # Muon works in bfloat16 only on some processors.
    assert_as_stored(read_all("a.npz")["y"], read_all("run/expected.npz")["y"], tolerance=0.02)


@pytest.mark.parametrize("architecture", ["rotary", "paper"])
@torch.no_grad()
def test_the_hosts_checkpoints_answer_as_before(architecture):
    folder, options = STORED / "hosts", HOST_SIZES | {"architecture": architecture}
    expected = read_all(folder / "expected.npz")
    x, pos, query, grid = (torch.tensor(expected[name]) for name in ("x", "pos", "query", "grid"))

    rebuilt = lno_neuralop.LNO.from_checkpoint(folder, f"neuralop_{architecture}")
    refilled = lno_neuralop.LNO(**options)
    refilled.load_checkpoint(folder, f"neuralop_{architecture}")
    for model in (rebuilt, refilled):
        on_cloud = model(x, input_geom=pos, output_queries=query)
        assert_as_stored(on_cloud, expected[f"neuralop_{architecture}_cloud"])
        assert_as_stored(model(grid), expected[f"neuralop_{architecture}_grid"])

    conv, core = LNOConv(**options), LNO.from_options(**options)
    conv.load_state_dict(torch.load(folder / f"conv_{architecture}.pt"))
    core.load_state_dict(torch.load(folder / f"core_{architecture}.pt"))
    assert_as_stored(conv(x[0], pos[0]), expected[f"conv_{architecture}"])
    assert_as_stored(core(x, pos, query), expected[f"core_{architecture}"])
