import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from lno_plugin import load
from lno_plugin.cli import main
from lno_plugin.io.formats import write_arrays
from lno_plugin.pdes import darcy
from lno_plugin.surrogate.saving import save
from tests.helpers import TINY, TINY_DARCY, metrics, ramps, read_all

MEDIA = np.stack([darcy.random_permeability(np.random.default_rng(i), 9) for i in range(3)])
X, POS = MEDIA.reshape(3, 81, 1), darcy.grid(9).reshape(81, 2)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    assert main(["train", *TINY_DARCY, *TINY, "train.epochs=15", f"out={folder}"]) == 0
    return folder


def test_a_moved_run_predicts_on_a_finer_grid_in_a_new_process(run, tmp_path):
    moved = shutil.copytree(run, tmp_path / "elsewhere")
    np.savez(tmp_path / "in.npz", x=MEDIA, pos=darcy.grid(9))
    np.savez(tmp_path / "fine.npz", query=darcy.grid(17))
    options = f"run={moved}", "input=in.npz", "query=fine.npz", "output=out.npz"
    lno = Path(sys.executable).with_name("lno")
    command, where = [lno, "predict", *options], {"cwd": tmp_path, "env": {"LNO_CACHE": "none"}}
    assert b"Wrote y to out.npz" in subprocess.check_output(command, **where)
    assert subprocess.call(command, **where) == 1  # it would overwrite the answer

    y = np.load(tmp_path / "out.npz")["y"]
    assert y.shape == (3, 17, 17, 1)
    np.testing.assert_allclose(y[:, ::2, ::2].reshape(3, 81, 1), load(run)(X, POS), atol=1e-7)
    exact = np.stack([darcy.solve(a) for a in MEDIA])
    assert np.linalg.norm(y[:, ::2, ::2, 0] - exact) < 0.3 * np.linalg.norm(exact)


def test_the_loaded_model_has_all_the_calls(run):
    model, query = load(run), np.random.default_rng(0).random((5, 2))
    expected = model(X, POS, query)
    torch.testing.assert_close(model.decode(model.encode(X, POS), query), expected)
    torch.testing.assert_close(model.bind(POS, query)(X), expected)
    assert not model.training


def test_padding_stays_zero_in_the_datas_units(run):
    mask = np.broadcast_to(np.arange(81) < 70, (3, 81)).copy()
    y = load(run)(np.where(mask[..., None], X, np.nan), POS, mask=mask)
    assert not y[:, 70:].any()
    torch.testing.assert_close(y[:, :70], load(run)(X[:, :70], POS[:70]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": X * np.nan}, "x: expected finite values, got 243 NaN"),
        ({"query": POS + np.inf}, "query: expected finite values"),
        ({"pos": POS[:, :1]}, r"pos_dim=2\), got \(81, 1\)"),
        ({"mask": X[..., 0] > 99}, "at least one real point"),
        ({"masks": X}, "expected arguments among .* got masks"),
    ],
)
def test_the_loaded_model_checks_values(run, changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        load(run)(**{"x": X, "pos": POS} | changes)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("model.json", b'"format_version": 2', b'"format_version": 3', "or earlier, got 3"),
        ("model.json", b'"model"', b'"mod', "model.json is damaged"),
        ("model.json", b'"n_latents": 8', b'"n_latents": 9', "of another model"),
        ("model.safetensors", b"\xbd", b"\xbc", "checksum does not match"),
        ("model.safetensors", b"{", b"", "model.safetensors is damaged"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(run, tmp_path, file, old, new, message):
    path = shutil.copytree(run, tmp_path / "copy") / file
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match=message):
        load(path.parent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "os.system"}, "model: expected one of deeponet"),
        ({"options": {"_target_": "os.system"}}, "expected options among"),
        ({"options": {"n_latents": 10**12}}, "expected a model of at most"),
        ({"task": {"name": "os:system"}}, "task: expected one of"),
    ],
)
def test_a_saved_description_can_only_name_what_is_installed(run, tmp_path, changes, message):
    model = load(run)
    model.description = replace(model.description, **changes)
    save(model, tmp_path)
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


def test_evaluate_finds_the_runs_own_data_from_elsewhere_and_takes_other_data(lno, monkeypatch):
    arrays = ramps(30)
    renamed = {"xyz": arrays["pos"], "a": arrays["x"], "u": arrays["y"]}
    np.savez("a.npz", **renamed)
    names = "data.pos=xyz", "data.inputs=[a]", "data.targets=[u]", "data.split_seed=4"
    lno("train", "data=files", "data.train=a.npz", *names, *TINY, "train.epochs=1", "out=run")
    test = json.loads(Path("run/split.json").read_text())["test"]
    np.savez("b.npz", **renamed | {name: renamed[name][test] for name in "au"})

    monkeypatch.chdir("run")
    lno("evaluate", "run=.", "output=own.json")
    lno("evaluate", "run=.", "data=files", "data.test=../b.npz", "output=other.json")
    for file in ("own.json", "other.json"):
        assert json.loads(Path(file).read_text())["test"] == metrics(".")["test"]


@pytest.mark.parametrize("output", ["out.npz", "out.pt", "new/out.h5"])
def test_predict_answers_at_the_inputs_own_points_and_overwrites_only_if_told(lno, run, output):
    write_arrays(Path("in.h5"), {"x": X, "pos": POS})
    command = "predict", f"run={run}", "input=in.h5", f"output={output}"
    lno(*command)
    y, pos = read_all(output)["y"], read_all(output)["pos"]
    np.testing.assert_allclose(y, load(run)(X, POS), atol=1e-8)
    np.testing.assert_array_equal(pos, POS)
    assert "overwrite=true" in lno(*command, fails=True)
    lno(*command, "overwrite=true")


@pytest.mark.parametrize(
    ("arrays", "query", "message"),
    [
        ({"x": X.repeat(2, -1)}, POS, "in_channels=1), got (1, 81, 2)"),
        ({}, np.eye(4, 3), "pos_dim=2), got (1, 4, 3)"),
        ({}, darcy.grid(3), "could be one grid or a set of points for each sample"),
    ],
)
def test_predict_refuses_inputs_that_do_not_fit(lno, run, arrays, query, message):
    np.savez("in.npz", **{"x": X, "pos": POS} | arrays)
    np.savez("q.npz", query=query)
    options = "input=in.npz", "query=q.npz", "output=out.npz"
    assert message in lno("predict", f"run={run}", *options, fails=True)
    assert not Path("out.npz").exists()
