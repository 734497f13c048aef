import json
import os

import numpy as np
import pytest
import torch

from lno_plugin.cli.config import compose
from lno_plugin.data.formats import open_arrays, write_arrays
from lno_plugin.data.mean import TrainingMean
from lno_plugin.data.splits import hold_out
from lno_plugin.runs import read_data
from lno_plugin.training.metrics import score
from tests.helpers import ramps

SUFFIXES = [".npz", ".pt", ".h5", ".HDF5", ".NPZ"]


def splits(*options):
    return read_data(compose("train", list(options))["data"], training=True)


def read_all(path):
    with open_arrays(path) as arrays:
        return {name: np.asarray(arrays[name]) for name in arrays}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_formats_keep_their_arrays(tmp_path, suffix):
    arrays = ramps() | {"group/p": np.arange(3.0)}
    write_arrays(tmp_path / f"a{suffix}", arrays)
    np.testing.assert_equal(read_all(tmp_path / f"a{suffix}"), arrays)


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_truncated_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    write_arrays(path, ramps())
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(ValueError, match=f"cut{suffix}: "):
        read_all(path)


@pytest.mark.parametrize("suffix", [".npz", ".pt"])
def test_pickled_objects_are_never_run(tmp_path, suffix):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / f"a{suffix}"
    if suffix == ".pt":
        torch.save({"x": Payload()}, path)
    else:
        np.savez(path, x=np.array([Payload()]))
    with pytest.raises(ValueError, match=r"[Oo]bject"):
        read_all(path)
    assert not (tmp_path / "ran").exists()


def test_held_out_samples_partition_the_source():
    members = hold_out(50, {"val": 0.1, "test": 10}, "random", seed=0)
    assert {name: len(m) for name, m in members.items()} == {"train": 36, "val": 4, "test": 10}
    assert sorted(i for m in members.values() for i in m) == list(range(50))
    assert hold_out(5, {"val": 1, "test": 2}, "last", 0) == {
        "train": [0, 1],
        "val": [2],
        "test": [3, 4],
    }


@pytest.mark.parametrize("val", [[1], [9], [], ["2"]])
def test_a_split_file_must_name_distinct_samples_that_exist(tmp_path, val):
    (tmp_path / "s.json").write_text(json.dumps({"train": [0, 1], "val": val}))
    with pytest.raises(ValueError, match=r"s\.json: expected"):
        hold_out(5, {"val": 0.1}, str(tmp_path / "s.json"), 0)


def test_validation_comes_from_the_training_file_and_never_from_the_test_file(tmp_path):
    np.savez(tmp_path / "a.npz", **ramps(20))
    np.savez(tmp_path / "b.npz", **ramps(7, points=30, seed=1))
    found = splits("data=files", f"data.folder={tmp_path}", "data.train=a.npz", "data.test=b.npz")
    assert {name: len(s) for name, s in found.samples.items()} == {"train": 18, "val": 2, "test": 7}
    np.testing.assert_array_equal(found.samples["val"].y, ramps(20)["y"][found.members["val"]])


def test_neuralop_darcy(real_data):
    found = splits("data=neuralop_darcy", f"data.folder={real_data}/neuralop-darcy").samples
    assert [len(s) for s in found.values()] == [900, 100, 50, 50]
    for name in ("pos", "x"):
        fine = found["test_32"].tensors[name].unflatten(1, (32, 32))[:, ::2, ::2]
        assert torch.equal(fine.flatten(1, 2), found["test"].tensors[name])
    mean = TrainingMean.fit(found["train"]).predict(found["test"])
    assert score(mean, found["test"])["rel_l2"] == pytest.approx(0.487, abs=0.002)


def test_pina_holed_poisson(real_data):
    folder = real_data / "pina-holed-poisson"
    found = splits("data=pina_holed_poisson", f"data.folder={folder}")
    test = np.random.default_rng(0).permutation(121)[96:].tolist()
    raw = torch.load(folder / "holed_poisson.pt")
    assert found.members["test"] == test
    assert set(found.samples["test"].tensors) == {"pos", "y"}
    assert torch.equal(found.samples["test"].y[..., 0], raw["u"].T[test])
    assert torch.equal(found.samples["test"].tensors["pos"][..., 1], raw["y"].T[test])


def test_neuralop_burgers(real_data):
    found = splits("data=neuralop_burgers", f"data.folder={real_data}/neuralop-burgers").samples
    test = found["test"].tensors
    assert [len(s) for s in found.values()] == [720, 80, 400]
    assert torch.equal(test["query"][:, :16], test["pos"])
    assert test["query"][0, -1].tolist() == [1, 15 / 16]
    torch.testing.assert_close(test["y"][:, :16], test["x"], check_dtype=False)


def test_neuralop_navier_stokes(tmp_path):
    x = torch.rand(20, 8, 8)
    for split in ("train", "test"):
        torch.save({"x": x, "y": x.mT}, tmp_path / f"nsforcing_{split}_128.pt")
    test = splits("data=neuralop_navier_stokes", f"data.folder={tmp_path}").samples["test"]
    assert torch.equal(test.y.view(20, 8, 8), x.mT)
