import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvista
from PIL import Image

import lno_plugin
from tests.helpers import TINY_SIZES, read_all


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a `run` on cell data, and its `train` and `test` meshes."""
    folder = tmp_path_factory.mktemp("pictures")
    mesh = pyvista.ImageData(dimensions=(7, 5, 1)).cast_to_unstructured_grid()
    for index, name in enumerate([*(f"train/{i}" for i in range(8)), "test/a", "test/b"]):
        (folder / name).parent.mkdir(exist_ok=True)
        mesh.cell_data["k"] = 1 + np.random.default_rng(index).random(mesh.n_cells)
        mesh.cell_data["U"] = mesh["k"][:, None] * mesh.cell_centers().points[:, :2]
        mesh.save(folder / f"{name}.vtu")
    sources = {split: str(folder / split) for split in ("train", "test")}
    data = lno_plugin.dataset("files", **sources, inputs=["k"], targets=["U"])
    lno_plugin.train(data, model_options=TINY_SIZES, epochs=1, out=folder / "run")
    return folder


def test_evaluate_writes_truth_prediction_and_error_onto_the_meshes(lno, folder):
    lno("evaluate", f"run={folder}/run", "fields=out/f.vtu", "picture=worst.svg")
    lno("predict", f"run={folder}/run", f"input={folder}/test", "output=p.vtu")
    assert sorted(file.name for file in Path("out").iterdir()) == ["f_a.vtu", "f_b.vtu"]
    for name in "ab":
        written = pyvista.read(f"out/f_{name}.vtu").cell_data
        truth, prediction = (
            pyvista.read(f)["U"] for f in (f"{folder}/test/{name}.vtu", f"p_{name}.vtu")
        )
        np.testing.assert_allclose(written["U_truth"], truth, rtol=1e-6)
        np.testing.assert_allclose(written["U_prediction"], prediction, atol=1e-5)
        np.testing.assert_allclose(written["U_error"], prediction - truth, atol=1e-5)
    errors = lno_plugin.Run.open(folder / "run").errors.query("split == 'test'")
    worst = errors.loc[errors["rel_l2"].idxmax(), "name"]
    assert f"Sample {worst}, of worst error" in Path("worst.svg").read_text()


def test_the_fields_of_a_rollout_are_at_the_predicted_times(tmp_path):
    y = np.random.default_rng(0).random((8, 5, 12, 1), np.float32)
    arrays = {"pos": np.linspace(0, 1, 12)[:, None], "y": y, "time": np.arange(5) / 2}
    for name, part in {"train": y[:6], "test": y[6:]}.items():
        np.savez(tmp_path / f"{name}.npz", **arrays | {"y": part})
    sources = {split: str(tmp_path / f"{split}.npz") for split in ("train", "test")}
    data = lno_plugin.dataset("files", **sources, time_axis=1)
    run = lno_plugin.train(data, task=lno_plugin.Rollout(window=2), epochs=1)
    lno_plugin.evaluate(run, fields=tmp_path / "f.npz")
    written = read_all(tmp_path / "f.npz")
    np.testing.assert_array_equal(written["time"], [1, 1.5, 2])
    np.testing.assert_array_equal(written["y_truth"], y[6:, 2:])


@pytest.mark.parametrize(
    ("command", "option", "file"),
    [
        ("predict", "picture", "a.png"),
        ("evaluate", "picture", "a.png"),
        ("evaluate", "fields", "a.h5"),
    ],
)
def test_no_file_is_replaced_unasked(lno, folder, command, option, file):
    own = [f"input={folder}/test/a.vtu", "output=p.npz"] if command == "predict" else []
    arguments = [command, f"run={folder}/run", *own, f"{option}={file}"]
    Path(file).write_text("mine")
    assert f"{option}: {file} exists" in lno(*arguments, fails=True)
    assert (Path(file).read_text(), Path("p.npz").exists()) == ("mine", False)
    assert file in lno(*arguments, "overwrite=true")
    assert Image.open(file).width > 1000 if option == "picture" else "U_error" in read_all(file)


def test_a_picture_of_an_unknown_kind_is_refused_before_any_answer(lno, folder):
    arguments = f"run={folder}/run", f"input={folder}/test", "output=p.npz", "picture=p.npz"
    assert "picture: expected a file ending in .png" in lno("predict", *arguments, fails=True)
    assert not Path("p.npz").exists()


def test_a_prediction_without_a_picture_does_not_load_matplotlib(tmp_path):
    stored = Path(__file__).parents[1] / "runs/version_1"
    arguments = [str(p) for p in (stored / "lno", stored / "inputs/darcy.npz", tmp_path / "p.npz")]
    code = f"import sys, lno_plugin; lno_plugin.predict(*{arguments}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "lno_plugin.runs.predicting" in modules
    assert "matplotlib" not in modules
