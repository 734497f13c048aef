"""Seeded property tests: any input gives a right answer or a clear error."""

import contextlib
import io
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
import xarray
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lno_plugin import LNO, load
from lno_plugin.cli import main
from lno_plugin.io.formats import tables, write_arrays
from lno_plugin.io.formats.meshes.writing import build_mesh
from lno_pyg import LNOConv
from tests.helpers import ROOT, read_all

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[*HealthCheck],
)
SMALL = {"hidden_channels": 8, "n_latents": 5, "n_layers": 1, "n_heads": 2}
RUN = ROOT / "tests/runs/version_1/lno"
DTYPES = st.sampled_from([torch.float64, torch.float32, torch.bfloat16, torch.float16, torch.int64])


def small(kind=LNO, **options):
    torch.manual_seed(0)
    return kind(in_channels=1, out_channels=2, pos_dim=2, **SMALL, **options).double()


@seeded
@given(st.data(), st.integers(1, 3), st.integers(1, 9), DTYPES, DTYPES, st.booleans())
def test_any_mask_and_dtype_give_each_samples_own_answer(data, batch, points, of_x, of_pos, paper):
    model = small(LNO.paper if paper else LNO, tile_size=data.draw(st.integers(1, 9)))
    flags = data.draw(st.lists(st.booleans(), min_size=batch * points, max_size=batch * points))
    mask = torch.tensor(flags).view(batch, points)
    x, pos = (
        (3 * torch.rand(batch, points, 1)).to(of_x),
        (2 * torch.rand(batch, points, 2)).to(of_pos),
    )
    u = model(x, pos, mask=mask)
    assert not u[~mask].any()
    for i in mask.any(1).nonzero()[:, 0]:
        alone = model(x[i, mask[i]][None].double(), pos[i, mask[i]].double())
        torch.testing.assert_close(u[i, mask[i]], alone[0], atol=1e-6, rtol=1e-5)


@seeded
@given(*[st.lists(st.integers(0, 3), max_size=4)] * 3)
def test_any_shapes_give_an_answer_of_the_right_shape_or_name_the_wrong_one(x, pos, query):
    try:
        u = small()(torch.rand(x), torch.rand(pos), torch.rand(query))
    except ValueError as error:
        assert str(error).startswith(("x: expected", "pos: expected", "query: expected"))  # noqa: PT017
    else:
        assert u.shape == (x[0], query[-2], 2)
        assert u.isfinite().all()


@seeded
@given(st.lists(st.integers(-1, 4), max_size=12))
def test_any_batch_vector_gives_each_graphs_own_answer_or_is_refused(owners):
    conv, batch = small(LNOConv), torch.tensor(owners, dtype=torch.long)
    x, pos = torch.rand(len(batch), 1).double(), torch.rand(len(batch), 2).double()
    if -1 in owners:
        with pytest.raises(ValueError, match="graph indices"):
            conv(x, pos, batch)
        return
    h = conv(x, pos, batch)
    assert h.shape == (len(batch), 2)
    for graph in set(owners):
        torch.testing.assert_close(h[batch == graph], conv(x[batch == graph], pos[batch == graph]))


def run(*arguments):
    """The command's message, or None if it succeeded."""
    with (
        contextlib.redirect_stderr(log := io.StringIO()),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        failed = main([str(argument) for argument in arguments])
    assert "LNO_TRACEBACK" not in log.getvalue()
    return log.getvalue() if failed else None


def damaged(content, data):
    start = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        return content[:start]
    return (
        content[:start]
        + bytes([content[start] ^ data.draw(st.integers(1, 255))])
        + content[start + 1 :]
    )


def write_points(path):
    pos = np.random.default_rng(0).random((12, 2))
    if path.suffix in (".vtu", ".vtp", ".vtk", ".stl", ".ply"):
        mesh = build_mesh(pos, np.arange(12).reshape(4, 3))
        (mesh.cast_to_unstructured_grid() if path.suffix == ".vtu" else mesh).save(path)
    elif path.suffix == ".csv":
        tables.write_table(path, {"Points": pos})
    elif path.suffix == ".npy":
        np.save(path, pos)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"query": pos}, do_compression=True)
    elif path.suffix == ".nc":
        xarray.Dataset({"query": (["n", "d"], pos)}).to_netcdf(path, engine="scipy")
    else:
        write_arrays(path, {"query": pos})


@pytest.mark.parametrize("suffix", "npy npz pt h5 mat nc csv vtu vtp vtk stl ply".split())  # noqa: SIM905
@settings(seeded, max_examples=12)
@given(data=st.data())
def test_a_damaged_file_gives_finite_answers_or_is_named(lno, suffix, data):
    write_points(path := Path(f"points.{suffix}"))
    path.write_bytes(damaged(path.read_bytes(), data))
    np.savez("in.npz", x=np.full((1, 9, 9, 1), 3.0))
    files = "input=in.npz", f"query={path}", "output=out.npz", "overwrite=true"
    if message := run("predict", f"run={RUN}", *files):
        assert "expected" in message or path.name in message
    else:
        assert np.isfinite(read_all("out.npz")["y"]).all()


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
@seeded
@given(data=st.data())
def test_a_damaged_run_is_refused_or_predicts_as_before(tmp_path, name, data):
    folder = shutil.copytree(RUN, tmp_path / "run", dirs_exist_ok=True)
    (folder / name).write_bytes(damaged((RUN / name).read_bytes(), data))
    expected = np.load(RUN / "expected.npz")
    with contextlib.suppress(ValueError):
        y = load(folder)(expected["x"], expected["pos"], expected["query"])
        np.testing.assert_allclose(y, expected["y"], rtol=1e-4, atol=1e-7)


def test_headers_that_claim_terabytes_are_refused_at_once(lno):
    with h5py.File("huge.h5", "w") as file:
        file["pos"] = np.zeros((1000, 2))
        file.create_dataset("y", (10**9, 1000, 1), "f4", chunks=(1, 1000, 1))
    assert "expected at most" in lno("train", "data=files", "data.train=huge.h5", fails=True)
    np.savez("in.npz", x=np.full((1, 9, 9, 1), 3.0))
    extent = '"0 99999 0 99999 0 99"'
    Path("huge.vti").write_text(
        f'<VTKFile type="ImageData" version="0.1"><ImageData WholeExtent={extent} Origin="0 0 0" '
        f'Spacing="1 1 1"><Piece Extent={extent}/></ImageData></VTKFile>'
    )
    for query in ("query=huge.vti", "grid=[1000000,1000000]"):
        command = "predict", f"run={RUN}", "input=in.npz", query, "output=out.npz"
        assert "expected at most" in lno(*command, fails=True)


def test_training_opens_no_connection(lno, monkeypatch):
    attempts = []
    monkeypatch.setattr("socket.socket.connect", lambda _, address: attempts.append(address))
    for trainer in ("plain", "lightning", "neuralop"):
        data = "data.resolution=5", "data.n_train=4", "data.n_val=1", "data.n_test=1"
        lno("train", *data, "train.epochs=1", f"trainer={trainer}")
    assert attempts == []
    assert {path.name for path in Path().iterdir()} == {"runs"}
