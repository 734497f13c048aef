"""Tables and containers as whole sources, with the options that users give."""

import numpy as np
import pandas as pd
import pytest
import xarray

from tests.helpers import splits


def samples_of(*options):
    data = splits("data=files", "data.split=last", *options)
    return [item for split in ("train", "val", "test") for item in data.samples[split]]


@pytest.fixture
def long_table(tmp_path):
    """u = 100 · sample + 10 t + x"""
    sample, t, x = (a.ravel() for a in np.meshgrid(range(4), [0, 1, 2], [0, 0.5], indexing="ij"))
    rows = {
        "sample": [f"1.{'0' * i}1" for i in sample],
        "t": t,
        "x": x,
        "u": 100 * sample + 10 * t + x,
    }
    pd.DataFrame(rows).to_csv(tmp_path / "long.csv", index=False)
    return f"data.train={tmp_path / 'long.csv'}", "data.targets=[u]"


def test_a_long_table_gives_trajectories(long_table):
    samples = samples_of(*long_table, "task=spacetime")
    assert [item.name for item in samples] == ["1.1", "1.01", "1.001", "1.0001"]
    assert samples[2].times == (0, 1, 2)
    assert samples[2].y[0, :, :, 0].tolist() == [[200, 210, 220], [200.5, 210.5, 220.5]]


def test_its_time_may_be_a_coordinate(long_table):
    first = samples_of(*long_table, "data.pos=[t,x]")[0]
    t, x = first.values("pos").T
    assert first.values("y")[:, 0].tolist() == (10 * t + x).tolist()
    assert len(t) == 6


def test_netcdf_files_in_other_units_have_the_same_times(tmp_path):
    times = {
        "hours since 2000-01-02": [0, 12, 24],
        "days since 2000-01-02": [0, 0.5, 1],
        "days since 2000-01-01": [1, 1.5, 2],
    }
    for index, (units, values) in enumerate(times.items()):
        axes = {"x": [0.0, 1.0], "time": ("time", values, {"units": units})}
        u = np.random.default_rng(index).random((3, 2))
        xarray.Dataset({"u": (("time", "x"), u)}, axes).to_netcdf(tmp_path / f"{index}.nc")
    options = "data.targets=[u]", "data.axes=[x]", "data.time_axis=time", "task=spacetime"
    assert {item.times for item in samples_of(f"data.train={tmp_path}", *options)} == {(0, 12, 24)}


def test_a_workbook_keyed_by_run_number_gives_the_parameters(tmp_path):
    for run in (3, 12, 7):
        (tmp_path / f"run_{run}").mkdir()
        (tmp_path / f"run_{run}/wall_{run}.csv").write_text(f"x,U\n0,{run}\n1,{run}\n")
    pd.DataFrame({"no": [1, 2, 3], "run": [12, 3, 7], "U": [1.2, 0.3, 0.7]}).to_excel(
        tmp_path / "runs.xlsx", index=False
    )
    source = f"data.train='{tmp_path}/run_*/wall_*.csv'", f"data.table={tmp_path}/runs.xlsx"
    samples = samples_of(*source, "data.params=[U]", "data.targets=[U]")
    assert [item.tensors["params"].item() for item in samples] == pytest.approx([0.3, 0.7, 1.2])
    assert [item.y.mean().item() for item in samples] == [3, 7, 12]
