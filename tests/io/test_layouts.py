"""How samples lie in files and folders, and the roles that names must not take by chance."""

import h5py
import numpy as np
import pytest
import torch
import xarray

from lno_plugin.data.scaling import Scaler, varying_axes
from lno_plugin.datasets.summary import describe
from lno_plugin.support import progress
from tests.helpers import counting, splits, whole
from tests.io.meshes import one, read, square, values, with_fields

POS = counting(6, 2)


def save(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        np.savez(path, **arrays)
    return path


def test_a_column_named_like_a_field_is_the_parameter(tmp_path):
    with_fields(square(1), {"U": [1, 2, 3, 4], "k": [0, 0, 0, 1]}).save(tmp_path / "a.vtu")
    (tmp_path / "runs.csv").write_text("case,U\na,9\n")
    sample = one(tmp_path, table=tmp_path / "runs.csv", targets="U", params="U")
    assert (sample.tensors["params"].tolist(), values(sample).tolist()) == ([[9]], [1, 2, 3, 4])
    with pytest.raises(ValueError, match="U: expected a parameter or a target"):
        one(tmp_path, targets="U", params="U")
    with pytest.raises(ValueError, match=r"k: .* varies from point to point"):
        one(tmp_path, targets="U", params="k")


@pytest.mark.parametrize("target", ["u", "y"])
def test_an_obstacles_mask_is_not_taken_for_padding(tmp_path, target):
    solid = np.eye(6, dtype=bool)[1:5]
    path = save(tmp_path / "a.npz", pos=POS, mask=solid, **{target: counting(4, 6)})
    with pytest.raises(ValueError, match=r"is `mask` false for padding.*data.mask=\[\]"):
        read(path, targets=target)
    assert whole(read(path, targets=target, inputs="mask")[0]).output_mask is None
    assert whole(read(path, targets=target, mask="mask")[0]).output_mask.tolist() == solid.tolist()
    for other in splits(*options(path, target), "data.mask=[]").samples.values():
        assert whole(other).output_mask is None


def options(path, target):
    test = save(
        path.with_name("test.npz"),
        **{n: a + 1 if n == target else a for n, a in np.load(path).items()},
    )
    return "data=files", f"data.train={path}", f"data.test={test}", f"data.targets=[{target}]"


@pytest.mark.parametrize(("real", "filler"), [(np.tri(4, 6) > 0, None), (np.eye(4, 6) > 0, 0)])
def test_mask_is_still_the_standard_name_for_padding(tmp_path, real, filler):
    u = counting(4, 6) if filler is None else np.where(real, counting(4, 6), filler)
    data, _ = read(save(tmp_path / "a.npz", pos=POS, mask=real, u=u), targets="u")
    assert values(whole(data)).tolist() == u[real].tolist()


def test_nan_at_the_same_points_of_every_sample_is_land(tmp_path):
    u = counting(4, 6)
    u[:, 2] = np.nan
    for index, row in enumerate(u):
        save(tmp_path / f"{index}.npz", pos=POS, x=row, y=row)
    batch = whole(read(tmp_path)[0])
    assert values(batch).tolist() == values(batch, "x").tolist() == u[np.isfinite(u)].tolist()

    u[3, 4] = np.nan
    save(tmp_path / "3.npz", pos=POS, x=u[3], y=u[3])
    with pytest.raises(ValueError, match=r"3.npz: y: .* same points.*data.gaps=any"):
        read(tmp_path)
    assert values(whole(read(tmp_path, gaps="any")[0])).tolist() == u[np.isfinite(u)].tolist()


def test_nan_in_one_frame_of_a_trajectory_is_no_land(tmp_path):
    y = counting(1, 3, 6)
    y[0, 2, 4] = np.nan
    with pytest.raises(ValueError, match="y: expected finite values"):
        read(save(tmp_path / "a.npz", pos=POS, y=y), time_axis=1)


def test_declared_gaps_are_masked_wherever_they_are(tmp_path):
    u = np.where(np.eye(4, 6), np.nan, counting(4, 6))
    data = xarray.Dataset({"u": (("run", "x"), u)}, {"x": counting(6)})
    data.to_netcdf(tmp_path / "a.nc", encoding={"u": {"_FillValue": -999}})
    batch = whole(read(tmp_path / "a.nc", targets="u", axes="x")[0])
    assert values(batch).tolist() == u[np.isfinite(u)].tolist()


def test_dimension_names_line_arrays_up(tmp_path):
    lat, lon = np.meshgrid(counting(3), 10 * counting(3), indexing="ij")
    arrays = {
        "u": (("run", "x", "y"), np.stack([lat.T] * 3)),
        "depth": (("x", "y"), lon.T),
        "mask": (("x", "run", "y"), np.stack([lat.T > 0] * 3, axis=1)),
        "lat": (("y", "x"), lat),
        "lon": (("x", "y"), lon.T),
    }
    xarray.Dataset(arrays).to_netcdf(tmp_path / "a.nc")
    batch = whole(read(tmp_path / "a.nc", targets="u", inputs="depth", pos=["lat", "lon"])[0])
    pos = batch.tensors["pos"].expand(3, -1, -1)
    assert torch.equal(torch.cat([batch.y, batch.tensors["x"]], dim=-1), pos)
    assert torch.equal(batch.tensors["mask"], pos[..., 0] > 0)


@pytest.mark.parametrize("a_file_for_each_step", [False, True])
def test_times_are_converted_to_the_first_files_units(tmp_path, a_file_for_each_step):
    for index, (unit, hour) in enumerate([("hours", 1), ("seconds", 3600)]):
        hours = np.array([index] if a_file_for_each_step else [0, 1])
        time = "valid_time", hour * hours, {"units": f"{unit} since 2000-01-01"}
        u = ("valid_time", "x"), counting(6) + hours[:, None]
        data = xarray.Dataset({"u": u}, {"x": counting(6), "valid_time": time})
        data.to_netcdf(tmp_path / f"{index}.nc")
    data, _ = read(tmp_path, targets="u", axes="x", time_axis="time")
    found = [(sample.times, sample.y[0, 5, :, 0].tolist()) for sample in data]
    assert found == [((0, 1), [5, 6])] * (1 if a_file_for_each_step else 2)


def test_a_folder_of_files_with_several_samples_each(tmp_path):
    p, stress = counting(2, 3, 5, 4, 6), counting(2, 3, 5, 4, 6, 2, 2)
    grid = {"dimensions/x": counting(4), "dimensions/y": counting(6)}
    for i in (0, 1):
        fields = {"t0_fields/p": p[i], "t2_fields/s": stress[i], "scalars/Re": 10.0 + i}
        save(tmp_path / f"part{i}.h5", **grid, **fields)
    names = {"targets": ["t0_fields/p", "t2_fields/s"], "axes": list(grid), "params": "scalars/Re"}
    batch = whole(read(tmp_path, time_axis=1, **names)[0])
    np.testing.assert_array_equal(batch.y[..., 0], p.reshape(6, 5, 24).swapaxes(1, 2))
    np.testing.assert_array_equal(batch.y[..., 1:], stress.reshape(6, 5, 24, 4).swapaxes(1, 2))
    assert batch.tensors["params"][:, 0].tolist() == [10] * 3 + [11] * 3


def test_a_file_that_could_be_a_grid_or_several_meshes_is_asked_about(tmp_path):
    clouds = np.random.default_rng(0).random((3, 30, 2))
    save(tmp_path / "clouds/a.npz", pos=clouds, y=clouds[..., 0])
    with pytest.raises(ValueError, match="one sample or several"):
        read(tmp_path / "clouds")
    assert len(read(tmp_path / "clouds", sample_axis=0)[0]) == 3
    save(tmp_path / "grid/a.npz", pos=np.stack(np.mgrid[:3, :30], -1), y=clouds[..., 0])
    assert one(tmp_path / "grid").shape == (3, 30)


@pytest.mark.parametrize("pattern", ["", "batch*/*.npy"])
def test_every_folder_of_npy_files_counts(tmp_path, pattern):
    for index, y in enumerate(counting(3, 4, 6)):
        (tmp_path / f"batch{index}").mkdir()
        np.save(tmp_path / f"batch{index}/pos.npy", POS)
        np.save(tmp_path / f"batch{index}/y.npy", y)
    assert values(whole(read(tmp_path / pattern)[0])).tolist() == counting(72).tolist()


def test_folders_within_folders_find_their_rows_by_run_number(tmp_path):
    for run in (2, 10, 1):
        save(tmp_path / f"run_{run}/out/result.npz", pos=POS, y=np.full(6, run))
        (tmp_path / f"run_{run}/forces.csv").write_text("t,cd\n0,1\n")
    (tmp_path / "runs.csv").write_text("run,Re\n10,100\n1,10\n2,20\n")
    data, _ = read(tmp_path, tmp_path / "runs.csv", params="Re")
    found = [(s.name, s.y.max().item(), s.tensors["params"].item()) for s in data]
    assert found == [("run_1", 1, 10), ("run_2", 2, 20), ("run_10", 10, 100)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["1/volume_1", "1/wall_1", "2/volume_2", "2/wall_2"], r"one kind.*'.*/\*/volume_\*.npz'"),
        (["train/1", "test/2"], "expected one split, got the folders test, train"),
    ],
)
def test_folders_of_unlike_files_are_not_mixed(tmp_path, files, message):
    for file in files:
        save(tmp_path / f"{file}.npz", pos=POS, y=counting(6))
    with pytest.raises(ValueError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("group", ["{}", "sample_{:03}", "runs/case{}"])
def test_groups_with_any_numbered_names(tmp_path, group):
    own = {f"{group.format(n)}/y": np.full(6, n) for n in (10, 1, 2)}
    data, _ = read(save(tmp_path / "a.h5", pos=POS, params=[[5], [6], [7]], **own))
    assert [(s.y.max(), s.tensors["params"].item()) for s in data] == [(1, 5), (2, 6), (10, 7)]


def test_numbered_groups_that_the_user_names_are_not_samples(tmp_path):
    arrays = {"level1/u": counting(4, 6), "level2/u": -counting(4, 6)}
    data, _ = read(
        save(tmp_path / "a.h5", pos=POS, **arrays), inputs="level1/u", targets="level2/u"
    )
    assert values(whole(data)).tolist() == (-counting(24)).tolist()


def test_a_long_table_is_a_trajectory_and_never_a_steady_cloud(tmp_path):
    rows = [f"{t},{x},{10 * t + x}" for t in (0, 0.5) for x in (1, 2, 3)]
    (tmp_path / "a.csv").write_text("\n".join(["time,x,u", *rows]))
    sample = one(tmp_path / "a.csv", targets="u", time_axis="time")
    assert (sample.times, sample.y[0, :, :, 0].tolist()) == ((0, 0.5), [[1, 6], [2, 7], [3, 8]])
    with pytest.raises(ValueError, match="at 2 times in the column 'time'; set task=rollout"):
        one(tmp_path / "a.csv", targets="u")
    assert one(tmp_path / "a.csv", targets="u", pos=["time", "x"]).y.shape == (1, 6, 1)


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
def test_numbered_tables_and_arrays_are_steps_for_a_task_in_time(tmp_path, suffix):
    for run, step in np.ndindex(2, 3):
        file, u = tmp_path / f"run{run}_step{step}{suffix}", counting(6) + 10 * step + 100 * run
        if suffix == ".csv":
            np.savetxt(file, np.c_[POS, u], delimiter=",", header="x,y,u", comments="")
        else:
            save(file, pos=POS, u=u)
    data, _ = read(tmp_path, targets="u", time_axis="time")
    assert [s.y[0, 1, :, 0].tolist() for s in data] == [[1, 11, 21], [101, 111, 121]]
    assert len(read(tmp_path, targets="u")[0]) == 6


def test_times_and_moving_points_for_each_sample(tmp_path):
    time, pos = np.array([[0, 1, 2], [0, 2, 5]]), counting(2, 3, 6, 2)
    data, _ = read(
        save(tmp_path / "a.npz", pos=pos, time=time, y=counting(2, 3, 6)), time_axis="time"
    )
    assert [sample.times for sample in data] == [(0, 1, 2), (0, 2, 5)]
    np.testing.assert_array_equal(whole(data).tensors["pos"], pos[:, 0])


@pytest.mark.parametrize("shape", [(6,), (6, 1), (1, 6)])
def test_a_field_stored_once_serves_all_samples(tmp_path, shape):
    path = save(
        tmp_path / "a.npz", pos=POS, k=counting(*shape), f=-counting(4, 6), y=counting(4, 6)
    )
    x = whole(read(path, inputs=["k", "f"])[0]).tensors["x"]
    np.testing.assert_array_equal(x, np.dstack([np.tile(counting(6), (4, 1)), -counting(4, 6)]))


def test_an_input_that_starts_to_vary_in_a_later_file_is_not_frozen(tmp_path):
    for index in (0, 1):
        save(tmp_path / f"{index}.npz", pos=POS, f=index * counting(3, 6), y=counting(3, 6))
    with pytest.raises(ValueError, match=r"1.npz: f: .* name it in data.forcing"):
        read(tmp_path, inputs="f", time_axis=0)
    data, _ = read(tmp_path, forcing="f", time_axis=0)
    assert data.item(1).tensors["forcing"][0, 1, :, 0].tolist() == [1, 7, 13]


def test_a_complex_field_is_two_channels(tmp_path):
    batch = whole(read(save(tmp_path / "a.npz", pos=POS, y=counting(4, 6) * (1 - 2j)))[0])
    assert batch.fields == {"y": 2}
    np.testing.assert_array_equal(batch.y, counting(4, 6, 1) * [1, -2])


@pytest.mark.parametrize(
    ("low", "high", "dtype", "varying"),
    [
        ([0, 0, 0.05], [1, 1, 0.05000001], torch.float32, [0, 1]),
        ([0, 0, 0.05], [1, 1, 0.05000001], torch.float64, [0, 1]),
        ([-3e-8, 0, 0], [3e-8, 1, 1], torch.float32, [1, 2]),
        ([0, 0, 0], [1, 1, 1e-7], torch.float64, [0, 1, 2]),  # a thin film
        ([0, 0, 0], [1e7, 1, 1], torch.float32, [0, 1, 2]),  # seconds and metres
        ([5e6, 4e5, 0], [5e6 + 0.1, 4e5 + 100, 3], torch.float64, [0, 1, 2]),  # a map
    ],
)
def test_a_coordinate_that_is_constant_up_to_rounding_is_constant(low, high, dtype, varying):
    box = Scaler(3)
    box.observe(torch.tensor([low, high], dtype=dtype))
    assert varying_axes(box) == varying


def test_the_summary_says_what_was_understood(tmp_path):
    for index in range(10):
        mesh = with_fields(square(2), cells={"T": [index, 1, 2, np.nan], "k": index})
        mesh.field_data["Re"] = [float(index)]
        mesh.save(tmp_path / f"{index}.vtu")
    names = "data.inputs=[k]", "data.targets=[T]", "data.params=[Re]"
    assert describe(splits("data=files", f"data.train={tmp_path}", *names)).splitlines() == [
        "samples     8 train, 1 val, 1 test",
        "positions   4 in 2-D (1 of 3 coordinates constant): cell centres; weighted",
        "inputs      k",
        "parameters  Re",
        "targets     T",
        "masked      25 % of the points, where values are missing",
    ]


def test_reading_shows_its_progress_in_a_log(tmp_path, monkeypatch, capsys):
    for index in range(3):
        save(tmp_path / f"{index}.npz", pos=POS, y=counting(6))
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    read(tmp_path)
    assert capsys.readouterr().err.splitlines()[-1] == "Reading files: 2 of 3"
