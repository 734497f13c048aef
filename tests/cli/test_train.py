import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from lno_plugin import load
from tests.helpers import TINY, TINY_DARCY, metrics, ramps


def train_on(lno, arrays, out, *options, epochs=3):
    np.savez(f"{out}.npz", **arrays)
    data = "data=files", f"data.train={out}.npz"
    lno(
        "train",
        *data,
        *TINY,
        f"train.epochs={epochs}",
        "train.kernel=false",
        f"out={out}",
        *options,
    )
    return metrics(out)


def test_training_learns_and_the_metrics_are_those_of_the_saved_model(lno):
    arrays = ramps()
    result = train_on(lno, arrays, "run", epochs=15)["test"]
    assert result["rel_l2"] < 0.15 * result["training_mean"]["rel_l2"]

    members = json.loads(Path("run/split.json").read_text())
    x, y = arrays["x"][members["test"]], arrays["y"][members["test"]]
    model = load("run")
    errors = np.linalg.norm(model(x, arrays["pos"]).numpy() - y, axis=1) / np.linalg.norm(y, axis=1)
    assert result["rel_l2"] == pytest.approx(errors.mean(), rel=1e-4)
    assert model.scalers["x"].shift.item() == pytest.approx(arrays["x"][members["train"]].mean())


def test_the_demo_ends_with_the_error_the_figure_and_a_command_that_runs(lno):
    *_, error, figure, suggestion = lno("train", *TINY_DARCY, *TINY, "train.epochs=1").splitlines()
    assert float(error.split()[2]) == pytest.approx(
        100 * metrics("runs/darcy")["test"]["rel_l2"], rel=0.01
    )
    assert Path(figure.split()[1]).read_bytes().startswith(b"\x89PNG")
    assert "test" in lno("evaluate", *suggestion.partition(" evaluate ")[2].split())
    assert yaml.safe_load(Path("runs/darcy/config.yaml").read_text())["train"]["batch_size"] == 4


def test_a_seed_fixes_the_run_and_no_run_is_overwritten(lno):
    for seed in (0, 0, 1):
        lno("train", *TINY_DARCY, *TINY, "train.epochs=1", f"seed={seed}")
    first, again, other = (metrics(f"runs/darcy{n}")["test"] for n in ("", "-2", "-3"))
    assert first == again != other
    assert "runs/darcy is in use" in lno("train", "out=runs/darcy", fails=True)


def test_units_and_offsets_do_not_matter(lno):
    clean = {name: array.astype(np.float64) for name, array in ramps().items()}
    clean["x"] = np.dstack([clean["x"], np.ones_like(clean["x"])])
    raw = {"pos": clean["pos"] * 1000 + 1e6, "x": clean["x"] * 1e-6 + 5, "y": clean["y"] * 1e-9}
    expected = train_on(lno, clean, "clean", epochs=1)["test"]["rel_l2"]
    assert train_on(lno, raw, "raw", epochs=1)["test"]["rel_l2"] == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize("pos_dim", [1, 2, 3, 4])
def test_every_kind_of_input_trains_and_is_drawn(lno, pos_dim):
    rng = np.random.default_rng(0)
    shapes = {"pos": (9, pos_dim), "x": (9, 2), "weights": (9,), "params": (3,)}
    shapes |= {"query": (7, pos_dim), "query_features": (7, 2), "p $_": (7,), "U": (7, 3)}
    arrays = {name: rng.random((12, *shape)) for name, shape in shapes.items()}
    arrays |= {"mask": np.arange(9) < rng.integers(1, 10, (12, 1))}
    arrays["x"][~arrays["mask"]] = np.nan
    result = train_on(lno, arrays, "run", 'data.targets=["p $_",U]', epochs=1)["test"]
    assert result["rel_l2"] == pytest.approx(
        np.mean([f["rel_l2"] for f in result["fields"].values()])
    )
    assert load("run").description.fields == {"p $_": 1, "U": 3}


@pytest.mark.parametrize("tied", [True, False])
def test_the_published_model_trains_and_loads(lno, tied):
    sizes = ["model.hidden_channels=16", "model.n_latents=4", f"model.tied={tied}"]
    lno("train", "model=lno_paper", *sizes, *TINY_DARCY, "train.epochs=1", "out=run")
    lno("evaluate", "run=run", "output=again.json")
    assert json.loads(Path("again.json").read_text())["test"] == metrics("run")["test"]
    assert len(load("run").model.network.trunk.scores) == (1 if tied else 2)


@pytest.mark.parametrize("name", ["a (1), é.npz", "Re=100 [final].npz"])
def test_file_names_need_no_hydra_quoting(lno, name):
    np.savez(name, **ramps(12))
    lno("train", "data=files", f"data.train={name}", *TINY, "train.epochs=1", "out=007")
    assert "test" in lno("evaluate", "run=007")


@pytest.mark.cuda
def test_a_run_from_a_gpu_scores_the_same_on_a_cpu(lno):
    result = train_on(lno, ramps(), "run", "train.device=cuda")["test"]["rel_l2"]
    lno("evaluate", "run=run", "device=cpu", "output=cpu.json")
    assert json.loads(Path("cpu.json").read_text())["test"]["rel_l2"] == pytest.approx(
        result, rel=1e-3
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "trian",
            "optimise, export, inspect, generate, run, got",
        ),
        ("train train.minuts=2", "expected an option among train.minutes, train.epochs,"),
        ("train epochs=2", "expected an option among data, model, task, train, out,"),
        ("train --epochs 2", "expected OPTION=VALUE"),
        (
            "train model=unet",
            "model: expected one of deeponet, fno, gnot, lno, lno_paper, process",
        ),
        ("train trainer=keras", "trainer: expected one of lightning, neuralop, plain, got 'keras'"),
        ("train +data.viscosity=1", "dataset darcy: expected options among"),
        ("train +train.momentum=1", "expected an option among train.minutes"),
        ("train train.minutes=1 train.epochs=1", "got both"),
        ("train train.minutes=soon", "train.minutes: expected a positive number, got 'soon'"),
        ("train +data=darcy", "expected data=NAME without a plus"),
        ("train train.precision=fp8", "expected auto, fp32 or bf16, got 'fp8'"),
        ("train data.resolution=100000", "expected an integer from 4 to 512, got 100000"),
        ("train data=neuralop_darcy", "darcy_train_16.pt, found none; data.folder="),
        ("train data=files", "expected data.train=FILE"),
        ("train data=files data.train=none.npz", "none.npz, found none"),
        ("train data=files data.train=a.docx", "the format .docx is not supported"),
        ("train data=files data.train=a.npz data.test=./a.npz", "expected different files"),
        ("train data=files data.train=nan.npz", "nan.npz: y: expected finite values, got 1 NaN"),
        ("train data=files data.train=a.npz data.test=wide.npz", "got {'in_channels': 2"),
        ("train data=files data.train=a.npz data.test_size=12", "expected enough samples"),
        ("train data=files data.train=a.npz model.n_heads=5", "multiple of n_heads=5"),
        ("train data=files data.train=a.npz +model.depth=5", "model lno: expected options among"),
        ("train data=files data.train=a.npz train.lr=1e20 train.epochs=2", "training diverged"),
        ("evaluate run=nowhere", "expected a run folder"),
        ("predict run=nowhere", "expected input=..."),
    ],
)
def test_mistakes_get_a_short_message_and_leave_no_run(lno, arguments, message):
    arrays = ramps(12)
    np.savez("a.npz", **arrays)
    Path("a.docx").touch()
    np.savez("wide.npz", **arrays | {"x": arrays["x"].repeat(2, -1)})
    arrays["y"][3, 0] = np.nan
    np.savez("nan.npz", **arrays)
    assert message in lno(*arguments.split(), fails=True).splitlines()[-1]
    assert not list(Path().glob("runs/*"))


def test_help_explains_the_options_of_the_chosen_data(lno):
    assert "sample_axis" in lno("train", "data=files", "--help")
    assert "evaluate" in lno()
