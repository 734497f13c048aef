"""On files with the originals' names, axes and sample counts, but few points."""

import numpy as np
import pytest
import scipy.io

from lno_plugin import load
from lno_plugin.cli.config import compose
from tests.helpers import TINY, counting, metrics, splits

COEFF, NS = counting(1024, 11, 6), counting(1200, 2, 3, 20)
XY, SIGMA = counting(5, 2, 2000), -counting(5, 2000)
DIE, PLASTIC = counting(987, 3), counting(987, 3, 2, 20, 4)
FITTED = {"NACA_Cylinder": counting(2490, 5, 3, 2), "Pipe": counting(2310, 3, 3, 2)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("benchmarks")
    for side, number in [(421, 1), (421, 2), (241, 1), (241, 2)]:
        arrays = {"coeff": COEFF + side, "sol": np.sin(COEFF) + number}
        scipy.io.savemat(root / f"piececonst_r{side}_N1024_smooth{number}.mat", arrays)
    scipy.io.savemat(root / "NavierStokes_V1e-5_N1200_T20.mat", {"u": NS})
    scipy.io.savemat(root / "plas_N987_T20.mat", {"input": DIE, "output": PLASTIC})
    (root / "Meshes").mkdir()
    np.save(root / "Meshes/Random_UnitCell_XY_10.npy", XY)
    np.save(root / "Meshes/Random_UnitCell_sigma_10.npy", SIGMA)
    for prefix, q in FITTED.items():
        for name, array in {"X": np.sin(q[:, 1]), "Y": np.cos(q[:, 1]), "Q": q}.items():
            np.save(root / f"{prefix}_{name}.npy", array)
    return root


def expected_sample(problem, protocol, split, i):
    if problem == "darcy":
        side, stride = (421, 5) if protocol == "standard" else (241, 1)
        kept = COEFF[i, ::stride, ::stride].reshape(-1, 1)
        return {"x": kept + side, "y": np.sin(kept) + (2 if split == "test" else 1)}
    if problem == "ns2d":
        return {"y": NS[i].reshape(6, 20, 1)}
    if problem == "elasticity":
        return {"pos": XY[..., i], "y": SIGMA[:, i, None]}
    if problem == "plasticity":
        return {"x": DIE[i].repeat(2)[:, None], "y": PLASTIC[i].reshape(6, 20, 4)}
    q, channel = (FITTED["Pipe"], 0) if problem == "pipe" else (FITTED["NACA_Cylinder"], 4)
    x = np.stack([np.sin(q[i, 1]), np.cos(q[i, 1])], axis=-1).reshape(6, 2)
    pos = [[row, column] for row in (0, 0.5, 1) for column in (0, 1)]
    return {"x": x, "y": q[i, channel].reshape(6, 1), "pos": pos}


@pytest.mark.parametrize(
    ("problem", "protocol", "train", "val", "test"),
    [
        ("darcy", "standard", (0, 1000), (1000, 1024), (0, 200)),
        ("darcy", "lno", (0, 1004), (1004, 1024), (0, 1024)),
        ("ns2d", "standard", (0, 980), (980, 1000), (1000, 1200)),
        ("ns2d", "lno", (0, 980), (980, 1000), (1000, 1200)),
        ("airfoil", "standard", (0, 1000), (1200, 1300), (1000, 1200)),
        ("airfoil", "lno", (0, 1000), (1000, 1100), (2290, 2490)),
        ("elasticity", "standard", (0, 1000), (1000, 1100), (1800, 2000)),
        ("elasticity", "lno", (0, 980), (980, 1000), (1000, 2000)),
        ("plasticity", "standard", (0, 900), (900, 907), (907, 987)),
        ("plasticity", "lno", (0, 880), (880, 900), (900, 987)),
        ("pipe", "standard", (0, 1000), (1200, 1300), (1000, 1200)),
        ("pipe", "lno", (0, 1000), (1000, 1100), (2110, 2310)),
    ],
)
def test_splits_axes_and_channels(folder, problem, protocol, train, val, test):
    found = splits(f"experiment={problem}", f"data.folder={folder}", f"data.protocol={protocol}")
    for split, (start, stop) in {"train": train, "val": val, "test": test}.items():
        assert len(found.samples[split]) == stop - start
        last = found.samples[split].item(stop - start - 1)
        for name, expected in expected_sample(problem, protocol, split, stop - 1).items():
            np.testing.assert_allclose(last.tensors[name][0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("problem", "sizes"),
    [
        ("darcy", (4, 128, 2)),
        ("ns2d", (8, 256, 2)),
        ("airfoil", (8, 128, 2)),
        ("elasticity", (4, 192, 3)),
        ("plasticity", (4, 128, 2)),
        ("pipe", (8, 128, 2)),
    ],
)
def test_both_recipes_run(lno, folder, problem, sizes):
    paper = compose("train", [f"experiment={problem}_paper", f"data.folder={folder}"])
    assert tuple(paper["model"][k] for k in ("n_layers", "hidden_channels", "mlp_layers")) == sizes
    assert (paper["train"]["epochs"], paper["train"]["recipe"]) == (500, "adamw")
    small = [f"data.folder={folder}", *TINY[:2], "model.n_layers=1", "train.batch_size=500"]
    for experiment in (problem, f"{problem}_paper"):
        lno("train", f"experiment={experiment}", *small, "train.epochs=1", f"out={experiment}")
    assert load(f"{problem}_paper").description.name == "lno_paper"
    steps = metrics(problem)["test"].get("per_step", [])
    assert len(steps) == {"ns2d": 10, "plasticity": 20}.get(problem, 0)


def test_a_missing_file_says_its_name_and_where_to_get_it(lno):
    message = lno("train", "experiment=pipe", "data.folder=.", fails=True)
    assert "Pipe_X.npy" in message
    assert "github.com/thuml/Transolver" in message
