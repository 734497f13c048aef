import csv
import re
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import TINY, metrics, ramps

DATA = ["data=files", "data.train=a.npz", "train.epochs=2"]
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
    lno(*command, "models=[lno]", "train.epochs=3", fails=True)
    assert "in use by a run with train.epochs=2" in table("cmp")["lno"]["note"]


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
