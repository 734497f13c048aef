"""The options that `lno inspect` suggests, which must read the right thing."""

import shlex

import numpy as np
import pytest
import xarray

from tests.helpers import counting, splits
from tests.io.meshes import square, with_fields, write_pvd
from tests.io.test_layouts import POS, save
from tests.io.test_solver_formats import write_case

rng = np.random.default_rng(0)


@pytest.fixture
def suggested(lno):
    def read(path):
        [line] = [line for line in lno("inspect", path).splitlines() if line.startswith("lno ")]
        options = shlex.split(line)[2:]
        found = splits(*options)
        return found.layout, found.samples["train"].item(0), options

    return read


def test_numbers_flags_and_coordinates_on_a_mesh_are_no_targets(suggested, tmp_path):
    for index in range(4):
        mesh = square()
        points = {"p": rng.random(25), "x": mesh.points[:, 0], "GlobalNodeId": counting(25)}
        with_fields(mesh, points, {"p": rng.random(16), "cellID": counting(16), "zero": 0})
        mesh.cell_data.update({"C": mesh.cell_centers().points, "material": np.arange(16)})
        mesh.cell_data["vtkGhostType"] = np.zeros(16, np.uint8)
        mesh.save(tmp_path / f"{index}.vtu")
    (tmp_path / "runs.csv").write_text("case,speed,torque-op\n0,1,5\n1,2,6\n2,3,7\n3,4,8\n")
    layout, sample, _ = suggested(tmp_path)
    assert (layout.targets, layout.params, sample.y.shape) == (["p"], ["speed"], (1, 16, 1))


def test_openfoam_cases_are_steady_if_their_scheme_is(suggested, tmp_path):
    for index in range(3):
        case = write_case(tmp_path / f"case{index}", {t: t + index for t in range(6)})
        (case / "system").mkdir()
    assert "task=rollout" in suggested(tmp_path)[2]
    (tmp_path / "case0/system/fvSchemes").write_text("ddtSchemes { default steadyState; }")
    assert not suggested(tmp_path)[1].times


def test_uneven_times_ask_for_spacetime(suggested, tmp_path):
    frames = {time: with_fields(square(1), {"p": rng.random(4)}) for time in (0, 1, 2, 4, 8, 9)}
    *_, options = suggested(write_pvd(tmp_path / "a.pvd", frames))
    assert {"task=spacetime", "data.split=frames"} < set(options)


def test_files_that_state_their_times_are_a_trajectory(suggested, tmp_path):
    for step in range(9):
        mesh = with_fields(square(1), {"p": rng.random(4)})
        mesh.field_data["TimeValue"] = [step / 2]
        mesh.save(tmp_path / f"flow_{step}.vtu")
    assert suggested(tmp_path)[1].times[:3] == (0, 0.5, 1)


def test_a_netcdf_grid_goes_by_its_dimensions_and_bounds_are_no_targets(suggested, tmp_path):
    lat = counting(5)
    arrays = {
        "sst": (("time", "lat", "lon"), np.broadcast_to(lat[:, None], (9, 5, 5))),
        "lat_bnds": (("lat", "bnds"), lat[:, None] + [-0.5, 0.5]),
    }
    xarray.Dataset(arrays, {"time": counting(9), "lat": lat, "lon": 10 * lat}).to_netcdf("a.nc")
    layout, sample, _ = suggested("a.nc")
    assert (layout.targets, layout.axes) == (["sst"], ["lon", "lat"])
    assert sample.y[0, :, 0, 0].tolist() == sample.tensors["pos"][0, :, 1].tolist()


SIDES = {"x": counting(6), "y": counting(8)}


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"x": counting(6), "y": counting(6), "u": (9, 6, 6)}, {"axes": ["x", "y"]}),
        (SIDES | {"u": (9, 8, 6)}, {"axes": ["y", "x"]}),
        ({"x": (6,), "y": (6,), "u": (9, 6), "Re": (9,)}, {"pos": ["x", "y"], "params": ["Re"]}),
        ({"coords": (6, 2), "node_id": (6,), "u": (9, 6, 3)}, {"pos": ["coords"]}),
        (SIDES | {"u": (9, 2, 6, 8)}, {"channel_axis": {"u": 1}}),
        (SIDES | {"t": counting(7), "u": (9, 7, 6, 8, 2)}, {"time_axis": 1, "times": ["t"]}),
        ({"pos": POS, "u": (9, 6), "mask": np.eye(9, 6, dtype=bool)}, {"inputs": ["mask"]}),
        ({"u": (9, 8, 8)}, {"grid_dim": 2}),
        ({"u": (9, 2, 8, 8)}, {"grid_dim": 2, "channel_axis": {"u": 1}}),
        (SIDES | {"u": (9, 6, 8), "height": (9,)}, {"axes": ["x", "y"], "params": ["height"]}),
        ({"x": (9, 6), "y": (9, 6), "u": (9, 6)}, {"pos": ["x", "y"]}),
    ],
)
def test_plain_arrays(suggested, tmp_path, arrays, expected):
    arrays = {name: rng.random(a) if isinstance(a, tuple) else a for name, a in arrays.items()}
    layout, _, _ = suggested(save(tmp_path / "a.npz", **arrays))
    assert layout.targets == ["u"]
    assert {option: getattr(layout, option) for option in expected} == expected


def test_a_tables_node_numbers_are_no_targets(suggested, tmp_path):
    header = "Node Number,X Location (mm),Y Location (mm),u,Re"
    for index in range(4):
        rows = np.c_[counting(6) + 1, rng.random((6, 3)), np.full(6, index + 1)]
        np.savetxt(tmp_path / f"{index}.csv", rows, delimiter=",", header=header, comments="")
    layout, sample, _ = suggested(tmp_path)
    assert (layout.targets, layout.params, sample.tensors["params"].shape) == (
        ["u"],
        ["Re"],
        (1, 1),
    )
