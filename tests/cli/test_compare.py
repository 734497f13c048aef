import csv
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from lno_plugin import Run, compare, load
from tests.helpers import TINY, TINY_SIZES, metrics, ramps

DATA = ["data=files", "data.train=a.npz", "train.epochs=2", "train.kernel=false"]
SMALL = [f"lno.{option}" for option in TINY]


def table(out):
    with Path(out, "comparison.csv").open() as file:
        return {row["model"]: row for row in csv.DictReader(file)}


def test_models_are_compared_and_neither_a_misfit_nor_a_crash_loses_the_others(lno):
    arrays, name = ramps(30), "=<script>alert(1)"
    np.savez("a.npz", pos=arrays["pos"], x=arrays["x"], **{name: arrays["y"]})
    command = "compare", *DATA, f'data.targets=["{name}"]', *SMALL, "out=cmp"
    failing = "models=[lno,fno,deeponet]", "deeponet.train.lr=1e20", "lno.seeds=[0,1]"
    printed = lno(*command, *failing)

    rows = table("cmp")
    errors = [metrics(f"cmp/{run}")["test"]["rel_l2"] for run in ("lno", "lno-seed1")]
    assert errors[0] != errors[1]
    assert float(rows["lno"]["test_rel_l2"]) == pytest.approx(np.median(errors))
    assert float(rows["lno"]["test_rel_l2_max"]) == pytest.approx(max(errors))
    assert float(rows["lno"]["parameters"]) == metrics("cmp/lno")["training"]["parameters"]
    assert float(rows["lno"]["peak_mb"]) > 4 * float(rows["lno"]["parameters"]) / 2**20
    mean = metrics("cmp/lno")["test"]["training_mean"]["rel_l2"]
    assert float(rows["training_mean"]["test_rel_l2"]) == pytest.approx(mean)
    assert float(rows["nearest_neighbour"]["test_rel_l2"]) < mean / 2
    assert "fno cannot take this data: FNO needs all samples on one full grid" in printed
    assert "deeponet failed: training diverged" in printed

    page = Path("cmp/comparison.html").read_text()
    assert "<script" not in page
    assert "&lt;script" in page
    assert [source[:5] for source in re.findall(r'(?:src|href)="([^"]*)"', page)] == ["data:"] * 3

    written = Path("cmp/lno/costs.json").stat().st_mtime_ns
    lno(*command, "models=[lno]")
    assert Path("cmp/lno/costs.json").stat().st_mtime_ns == written
    assert table("cmp")["lno"]["seeds"] == "2"
    report = Path("cmp/comparison.csv").read_bytes()
    message = lno(*command, "models=[lno]", "train.epochs=3", fails=True)
    assert "in use by a run with train.epochs=2" in message
    assert Path("cmp/comparison.csv").read_bytes() == report


def test_a_changed_test_set_is_scored_anew_and_other_data_gets_another_folder(lno):
    def compared(train, test):
        np.savez("a.npz", **train)
        np.savez("b.npz", **test)
        return compare("a.npz", ["lno"], test="b.npz", epochs=8, model_options=TINY_SIZES)

    arrays = ramps(40)
    train, test = (
        arrays | {n: arrays[n][rows] for n in "xy"} for rows in (slice(32), slice(32, 40))
    )
    first = compared(train, test).table["test_rel_l2"]
    tripled = compared(train, test | {"y": 3 * test["y"]})
    assert first["lno"] < 0.2
    assert tripled.table["test_rel_l2"]["lno"] == pytest.approx(2 / 3, abs=0.1)
    assert compared(train | {"y": -train["y"]}, test).folder.name == "compare-files-2"
    assert float(table(tripled.folder)["lno"]["test_rel_l2"]) == pytest.approx(2 / 3, abs=0.1)


def test_the_nearest_neighbour_gets_the_mirror_images(lno):
    """Each test sample is the image of a training sample."""
    x, pos = np.random.default_rng(0).random((12, 9, 1)), np.linspace(0, 1, 9)[:, None]
    np.savez("a.npz", x=x, y=1 + x, pos=pos)
    np.savez("b.npz", x=x[:4, ::-1], y=1 + x[:4, ::-1], pos=pos)
    split = "data.test=b.npz", "data.split=last", "data.mirrors=[[x,0.5]]"
    lno("compare", *DATA, *split, "models=[lno]", *SMALL, "out=cmp")
    assert float(table("cmp")["nearest_neighbour"]["test_rel_l2"]) < 1e-6


def test_two_sizes_of_one_model_are_compared(lno):
    np.savez("a.npz", **ramps(20))
    sizes = "small.model=gnot", "small.model.n_layers=1"
    lno("compare", *DATA, "models=[small,gnot]", *sizes, "out=cmp")
    rows = table("cmp")
    assert float(rows["small"]["parameters"]) < float(rows["gnot"]["parameters"])
    assert Run.open("cmp/small").config["train"]["adamw_ratio"] == 1  # the model's preset


def test_a_sweep_ends_in_one_table_with_the_best_on_validation_first(lno):
    np.savez("a.npz", **ramps(40))
    Path("mine.yaml").write_text(
        "data: {name: files, train: a.npz}\ntrain: {epochs: 4, lr: 5, kernel: false}\n"
    )
    printed = lno("train", "-m", "config=mine.yaml", *TINY, "train.lr=1e-9,0.02")
    rows = table("runs/sweep-files")
    assert [name for name in rows if "lr" in name] == ["train.lr=0.02", "train.lr=1e-09"]
    expected = metrics("runs/sweep-files/train.lr=0.02")["val"]["rel_l2"]
    assert float(rows["train.lr=0.02"]["val_rel_l2"]) == pytest.approx(expected)
    assert printed.split()[:3] == ["model", "val", "error"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_no_worker_outlives_a_killed_comparison(lno):
    np.savez("a.npz", **ramps(20))
    command = [sys.executable, "-m", "lno_plugin", "compare", *DATA[:2], "models=[lno]", "out=cmp"]
    with subprocess.Popen([*command, "train.minutes=9", "train.checkpoint_seconds=0.1"]) as parent:
        while not Path("cmp/lno/checkpoint.safetensors").exists() and parent.poll() is None:
            time.sleep(0.05)
        parent.kill()
    with FileLock("cmp/lno/.lock", timeout=60):
        assert load("cmp/lno").description.name == "lno"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("models=[unet]", "model: expected one of"),
        ("models=lno", "expected a list such as"),
        ("model=lno", "expected models="),
        ("seeds=[1,1]", "a list of different seeds"),
        ("lno.train.epochs=9", "the same for all models"),
        ("lno.model.depth=9", "expected an option among model.name"),
    ],
)
def test_mistakes_are_reported_before_any_training(lno, option, message):
    assert message in lno("compare", *DATA, "models=[lno]", option, fails=True)
    assert not Path("runs").exists()
