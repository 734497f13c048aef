import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from lno_plugin import load
from tests.helpers import ROOT, TINY_DARCY


def pip_install(source, target):
    options = "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", target
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)


def test_a_model_from_an_outside_package_trains_by_name(lno, monkeypatch):
    files = {
        "pyproject.toml": """
            [build-system]
            requires = ["hatchling"]
            build-backend = "hatchling.build"
            [project]
            name = "outside"
            version = "1"
            entry-points."lno_plugin.models".pointwise = "outside:Pointwise"
            """,
        "outside/__init__.py": """
            import torch
            class Pointwise(torch.nn.Module):
                def __init__(self, in_channels, out_channels, bias=True):
                    super().__init__()
                    self.linear = torch.nn.Linear(in_channels, out_channels, bias)
                def forward(self, x, pos):
                    return self.linear(x)
            """,
    }
    Path("source/outside").mkdir(parents=True)
    for name, text in files.items():
        Path("source", name).write_text(textwrap.dedent(text))
    pip_install("./source", "site")
    monkeypatch.syspath_prepend(Path("site").absolute())

    lno("train", "model=pointwise", "model.bias=false", *TINY_DARCY, "train.epochs=1", "out=run")

    model = load("run")
    assert model.model.linear.bias is None
    assert model(torch.ones(1, 5, 1), torch.rand(5, 2)).std() == 0


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from lno_plugin.cli import main; main(['train', '--help'])", "torch"),
        ("from lno_plugin import LNO, load", "lightning neuralop torch_geometric matplotlib"),
    ],
)
def test_imports_stay_light(statement, unwanted):
    assert_not_imported(statement, unwanted)


def test_a_prediction_imports_only_what_its_files_need(lno):
    lno("train", *TINY_DARCY, "train.epochs=1", "train.kernel=false", "out=run")
    np.savez("in.npz", x=np.full((1, 5, 1), 3.0), pos=np.random.default_rng(0).random((5, 2)))
    command = ["predict", "run=run", "input=in.npz", "output=out.npz"]
    assert_not_imported(
        f"from lno_plugin.cli import main; assert main({command}) == 0",
        "bs4 h5py matplotlib pandas scipy.linalg scipy.sparse scipy.special torch._dynamo triton",
    )


def assert_not_imported(statement, unwanted):
    code = (
        f"import sys; {statement}; sys.exit(sorted({unwanted.split()} & sys.modules.keys()) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_wheel_holds_the_configs_and_no_stray_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    packages = {name.split("/")[0] for name in names if "dist-info" not in name}
    assert packages == {"lno_plugin", "lno_neuralop", "lno_pyg", "hydra_plugins"}
    assert "lno_plugin/configs/model/lno.yaml" in names
    assert "hydra_plugins/__init__.py" not in names
