import json

import h5py
import numpy as np
import pytest
import torch
import xarray

from lno_plugin.datasets.holdout import HoldOut
from lno_plugin.evaluation.errors import Errors
from lno_plugin.evaluation.mean import TrainingMean
from tests.helpers import counting, ramps, splits, whole


def batches(*options):
    return {name: whole(data) for name, data in splits(*options).samples.items()}


def test_held_out_samples_partition_the_source():
    members = HoldOut(test_size=10).members(range(50), ["val", "test"], {})
    assert {name: len(m) for name, m in members.items()} == {"train": 36, "val": 4, "test": 10}
    assert sorted(i for m in members.values() for i in m) == list(range(50))
    assert HoldOut("last", val_size=1, test_size=2).members(range(5), ["val", "test"], {}) == {
        "train": [0, 1],
        "val": [2],
        "test": [3, 4],
    }


@pytest.mark.parametrize("val", [[1], [9], [], ["2"]])
def test_a_split_file_must_name_distinct_samples_that_exist(tmp_path, val):
    (tmp_path / "s.json").write_text(json.dumps({"train": [0, 1], "val": val}))
    with pytest.raises(ValueError, match=r"s\.json: expected"):
        HoldOut(str(tmp_path / "s.json")).members(range(5), ["val"], {})


def test_validation_comes_from_the_training_file_and_never_from_the_test_file(tmp_path):
    np.savez(tmp_path / "a.npz", **ramps(20))
    np.savez(tmp_path / "b.npz", **ramps(7, points=30, seed=1))
    found = splits("data=files", f"data.folder={tmp_path}", "data.train=a.npz", "data.test=b.npz")
    assert {name: len(s) for name, s in found.samples.items()} == {"train": 18, "val": 2, "test": 7}
    np.testing.assert_array_equal(
        whole(found.samples["val"]).y, ramps(20)["y"][found.members["val"]]
    )


def test_neuralop_darcy(real_data):
    options = "data=neuralop_darcy", f"data.folder={real_data}/neuralop-darcy"
    found = batches(*options)
    assert [len(s) for s in found.values()] == [900, 100, 50, 50]
    for name in ("pos", "x"):
        fine = found["test_32"].tensors[name].unflatten(1, (32, 32))[:, ::2, ::2]
        assert torch.equal(fine.flatten(1, 2), found["test"].tensors[name])
    mean = TrainingMean.fit(splits(*options).samples["train"]).predict(found["test"])
    assert Errors().add(mean, found["test"]).summary()["rel_l2"] == pytest.approx(0.487, abs=0.002)


def test_pina_holed_poisson(real_data):
    folder = real_data / "pina-holed-poisson"
    found = splits("data=pina_holed_poisson", f"data.folder={folder}")
    test = np.random.default_rng(0).permutation(121)[96:].tolist()
    raw = torch.load(folder / "holed_poisson.pt")
    assert found.members["test"] == test
    assert set(whole(found.samples["test"]).tensors) == {"pos", "y"}
    assert torch.equal(whole(found.samples["test"]).y[..., 0], raw["u"].T[test])
    assert torch.equal(whole(found.samples["test"]).tensors["pos"][..., 1], raw["y"].T[test])


def test_neuralop_burgers(real_data):
    found = batches("data=neuralop_burgers", f"data.folder={real_data}/neuralop-burgers")
    test = found["test"].tensors
    assert [len(s) for s in found.values()] == [720, 80, 400]
    assert torch.equal(test["query"][:, :16], test["pos"])
    assert test["query"][0, -1].tolist() == [1, 15 / 16]
    torch.testing.assert_close(test["y"][:, :16], test["x"], check_dtype=False)


def test_neuralop_navier_stokes(tmp_path):
    for split in ("train", "test"):
        x = torch.rand(20, 8, 8)
        torch.save({"x": x, "y": x.mT}, tmp_path / f"nsforcing_{split}_128.pt")
    test = batches("data=neuralop_navier_stokes", f"data.folder={tmp_path}")["test"]
    assert torch.equal(test.y.view(20, 8, 8), x.mT)


def test_ezyrb_flow_holds_out_later_frames(real_data):
    found = batches("data=ezyrb_flow", f"data.folder={real_data}/ezyrb-flow")
    assert [(s.history, len(s.times)) for s in found.values()] == [(0, 46), (46, 49), (49, 59)]
    raw = np.load(real_data / "ezyrb-flow/snapshots_vy.npy")
    np.testing.assert_array_equal(found["test"].y[0, :, :, 1], raw.T)
    assert found["test"].times[-1] == np.load(real_data / "ezyrb-flow/time.npy")[-1]


def train_on(path, *options):
    held_out = "data.split=last", "data.val_size=1", "data.test_size=1"
    return splits("data=files", f"data.train={path}", *held_out, *options).samples["train"]


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


AXES = {"x-coordinate": counting(3), "y-coordinate": counting(4) / 10}


def test_pdebench_1d(tmp_path):
    u = counting(5, 4, 3)
    path = write_hdf5(tmp_path / "a.hdf5", {"tensor": u, "t-coordinate": counting(5) / 2} | AXES)
    options = "data.axes=[x-coordinate]", "data.time_axis=1", "data.times=t-coordinate"
    batch = whole(train_on(path, "data.targets=[tensor]", *options))
    np.testing.assert_array_equal(batch.y[..., 0], u[:3].transpose(0, 2, 1))
    assert batch.times == (0, 0.5, 1, 1.5)


def test_pdebench_darcy(tmp_path):
    u = counting(5, 1, 3, 4)
    path = write_hdf5(tmp_path / "a.hdf5", {"tensor": u, "nu": -u[:, 0]} | AXES)
    options = "data.axes=[x-coordinate,y-coordinate]", "data.channel_axis={tensor:1}"
    batch = whole(train_on(path, "data.inputs=[nu]", "data.targets=[tensor]", *options))
    np.testing.assert_array_equal(batch.y, u[:3].reshape(3, 12, 1))
    np.testing.assert_array_equal(batch.tensors["x"], -batch.y)
    assert batch.tensors["pos"][0, 5].tolist() == pytest.approx([1, 0.1])


def test_pdebench_compressible_flow(tmp_path):
    u = counting(5, 2, 3, 4)
    path = write_hdf5(tmp_path / "a.hdf5", {"Vx": u, "density": -u} | AXES)
    options = "data.axes=[x-coordinate,y-coordinate]", "data.time_axis=1"
    batch = whole(train_on(path, "data.targets=[density,Vx]", *options))
    np.testing.assert_array_equal(batch.y[..., 1], u[:3].reshape(3, 2, 12).transpose(0, 2, 1))
    np.testing.assert_array_equal(batch.y[..., 0], -batch.y[..., 1])


def test_pdebench_groups(tmp_path):
    u, grid = counting(5, 2, 3, 4, 2), {"grid/x": counting(3), "grid/y": counting(4)}
    arrays = {f"{i:04}/{k}": a for i in range(5) for k, a in (grid | {"data": u[i]}).items()}
    options = "data.targets=[data]", "data.axes=[grid/x,grid/y]", "data.time_axis=0"
    batch = whole(train_on(write_hdf5(tmp_path / "a.h5", arrays), *options))
    np.testing.assert_array_equal(batch.y, u[:3].reshape(3, 2, 12, 2).transpose(0, 2, 1, 3))
    assert len(batch.tensors["pos"]) == 1


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_netcdf_axes_go_by_name(tmp_path, format):
    u = counting(3, 5, 3)
    data = xarray.Dataset({"u": (("lat", "run", "lon"), u)}, {"lat": [0, 1, 2], "lon": [5, 6, 7]})
    data.to_netcdf(tmp_path / "a.nc", format=format)
    options = "data.targets=[u]", "data.axes=[lon,lat]", "data.sample_axis=run"
    batch = whole(train_on(tmp_path / "a.nc", *options))
    np.testing.assert_array_equal(batch.y[..., 0], u.transpose(1, 2, 0)[:3].reshape(3, 9))
    assert batch.tensors["pos"][0, 1].tolist() == [5, 1]


@pytest.fixture
def cases(tmp_path):
    for n in (10, 2, 1, 11, 3):
        np.savez(tmp_path / f"case_{n}.npz", pos=counting(n + 1, 2), y=np.full(n + 1, n))
    return tmp_path


def test_files_of_differing_sizes_find_their_parameters_by_name(cases):
    rows = "".join(f"{n},5;Case_{n}\n" for n in (3, 99, 11, 10, 1, 2))
    (cases / "runs.csv").write_text("Re;name\n" + rows)
    batch = whole(train_on(cases, f"data.table={cases}/runs.csv", "data.params=[re]"))
    assert batch.tensors["params"][:, 0].tolist() == [1.5, 2.5, 3.5]
    assert batch.values("y")[:, 0].tolist() == [1, 1, 2, 2, 2, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([1, 2, 3, 10], "names case_11.npz, got 0"),
        ([1, 2, 3, 3, 10, 11], "names case_3.npz, got 2"),
    ],
)
def test_each_file_needs_exactly_one_row(cases, names, message):
    (cases / "runs.csv").write_text("name,Re\n" + "".join(f"case_{n},1\n" for n in names))
    with pytest.raises(ValueError, match=f"runs.csv: expected one row that {message}"):
        train_on(cases, f"data.table={cases}/runs.csv", "data.params=[Re]")


def test_text_among_the_parameters_is_named_with_its_file(cases):
    rows = "".join(f"case_{n},{'high' if n == 3 else n}\n" for n in (1, 2, 3, 10, 11))
    (cases / "runs.csv").write_text("name,Re\nUnits,-\n" + rows)
    with pytest.raises(ValueError, match=r"case_3\.npz: Re: expected numbers, got the text 'high'"):
        train_on(cases, f"data.table={cases}/runs.csv", "data.params=[Re]")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": np.array([1, np.nan])}, "case_3.npz: y: expected finite values"),
        ({"y": np.ones((2, 3))}, "case_3.npz: expected .*'out_channels': 1.*'out_channels': 3"),
        ({"p": np.ones(2)}, r"case_3.npz: expected an array 'y' .* found \['p', 'pos'\]"),
    ],
)
def test_the_bad_file_in_a_folder_is_named(cases, arrays, message):
    np.savez(cases / "case_3.npz", pos=counting(2, 2), **arrays)
    with pytest.raises(ValueError, match=message):
        train_on(cases)
