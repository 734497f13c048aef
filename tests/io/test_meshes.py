"""Blocks, patches, ghosts and series, whatever the mesh's format."""

import json

import numpy as np
import pytest
import pyvista

from lno_plugin.io.formats import open_arrays
from tests.io.meshes import cube, face, one, read, square, values, with_fields, write_pvd


@pytest.fixture
def heated(tmp_path):
    """As SU2 nests it: a volume, and a wall with a boundary value and a field of its own."""
    volume = with_fields(cube(), cells={"T0": 300, "T": np.arange(8), "k": 2, "shear": 0})
    wall = with_fields(face(), cells={"T0": 350, "T": 9, "flux": [1, 2, 3, 6], "shear": 5})
    blocks = {"Internal": volume, "Boundary": pyvista.MultiBlock({"hot": wall})}
    pyvista.MultiBlock({"Zone 0": pyvista.MultiBlock(blocks)}).save(tmp_path / "a.vtm")
    return tmp_path / "a.vtm"


def test_the_interior_keeps_the_fields_that_patches_lack(heated):
    sample = one(heated, targets=["T", "k"])
    assert values(sample).tolist() == [[i, 2] for i in range(8)]
    assert sample.tensors["weights"].sum() == pytest.approx(1)


def test_boundary_values_are_inputs_that_count(heated):
    sample = one(heated, inputs=["T0", "k", "flux"], targets="T")
    x, weights = values(sample, "x"), sample.tensors["weights"][0].numpy()
    assert x[:8].tolist() == [[300, 2, 3]] * 8
    assert x[8:].tolist() == [[350, 2, flux] for flux in (1, 2, 3, 6)]
    assert (weights[:8].sum(), weights[8:].sum()) == pytest.approx((1, 0.25))
    assert values(sample).tolist() == list(range(8))


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"targets": "flux"}, [1, 2, 3, 6]),
        ({"targets": "shear"}, [5] * 4),
        ({"targets": "T", "blocks": "hot"}, [9] * 4),
        ({"targets": "T", "blocks": "patch"}, [9] * 4),
    ],
)
def test_a_field_of_the_wall_is_learnt_on_the_wall(heated, layout, expected):
    sample = one(heated, **layout)
    assert values(sample).tolist() == expected
    assert not sample.tensors["pos"][..., 2].any()


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (
            {"targets": ["k", "flux"], "places": {}},
            r"share a block.*'k': \['Internal'\], 'flux': \['hot'\]",
        ),
        ({"targets": "T", "inputs": "T"}, "got the solution as both"),
        ({"targets": "T", "blocks": "inlet"}, r"'inlet', found .*Boundary/hot \(patch\)"),
    ],
)
def test_fields_and_blocks_that_do_not_serve_are_named(heated, layout, message):
    with pytest.raises(ValueError, match=message):
        one(heated, **layout)


def test_patches_stay_within_reach(heated):
    with open_arrays(heated) as arrays:
        found = [(b.name, b.type, b.dataset.n_cells) for b in arrays.mesh.blocks]
    assert found == [("Internal", "interior", 8), ("hot", "patch", 4)]


def test_each_file_is_weighed_by_its_own_points_cells_and_ghosts(tmp_path, monkeypatch):
    monkeypatch.delattr("os.fork")  # so that one process reads them all, one after another
    wider = square().scale([2, 1, 1])
    halved = pyvista.UnstructuredGrid(
        {pyvista.CellType.TRIANGLE: np.array([[0, 4, 24]])}, wider.points
    )
    ghostly = wider.copy()
    ghostly.cell_data["vtkGhostType"] = (np.arange(16) < 4).astype(np.uint8)
    for index, mesh in enumerate([square(), square(), wider, ghostly, wider, halved]):
        with_fields(mesh, cells={"T": 1}).save(tmp_path / f"{index}.vtu")
    areas = [float(s.tensors["weights"].sum()) for s in read(tmp_path, targets="T")[0]]
    assert areas == pytest.approx([1, 1, 2, 1.5, 2, 1])


def test_one_vtm_may_list_another(tmp_path):
    with_fields(cube(), {"p": 1}).save(tmp_path / "a.vtu")
    pyvista.MultiBlock([with_fields(cube().translate((1, 0, 0)), {"p": 2})]).save(
        tmp_path / "b.vtm"
    )
    listed = '<DataSet index="0" file="a.vtu"/><DataSet index="1" file="b.vtm"/>'
    (tmp_path / "all.vtm").write_text(
        '<VTKFile type="vtkMultiBlockDataSet" version="1.0">'
        f"<vtkMultiBlockDataSet>{listed}</vtkMultiBlockDataSet></VTKFile>"
    )
    assert values(one(tmp_path / "all.vtm", targets="p")).tolist() == [1] * 27 + [2] * 27


@pytest.mark.parametrize("suffix", [".vtm", ".vtu"])
def test_a_shell_beside_a_solid_is_learnt_and_weighed(tmp_path, suffix):
    shell = with_fields(square(5).translate((2, 0, 0)), {"p": 2})
    both = pyvista.MultiBlock([with_fields(cube(), {"p": 1}), shell])
    (both if suffix == ".vtm" else both.combine()).save(tmp_path / f"a{suffix}")
    sample = one(tmp_path / f"a{suffix}", targets="p")
    p, weights = values(sample), sample.tensors["weights"][0].numpy()
    assert (weights[p == 1].sum(), weights[p == 2].sum()) == pytest.approx((1, 0.25))
    assert weights.min() > 0


@pytest.mark.parametrize(
    ("flag", "dead", "live"),
    [("vtkGhostType", 1, 0), ("vtkGhostType", 32, 16), ("avtGhostZones", 1, 0), ("IBlank", 0, 1)],
)
@pytest.mark.parametrize("suffix", [".vtu", ".vti"])
def test_ghost_and_blanked_cells_are_masked(tmp_path, flag, dead, live, suffix):
    mesh = (
        square()
        if suffix == ".vtu"
        else pyvista.ImageData(dimensions=(5, 5, 1), spacing=[0.25] * 3)
    )
    is_dead = mesh.cell_centers().points[:, 0] > 0.75
    with_fields(
        mesh, {"u": np.where(mesh.points[:, 0] > 0.8, -1, 7)}, {"T": np.where(is_dead, -1, 7)}
    )
    mesh.cell_data[flag] = np.where(is_dead, dead, live).astype(np.uint8)
    mesh.save(tmp_path / f"a{suffix}")
    for target, count in (("T", 12), ("u", 20)):
        sample = one(tmp_path / f"a{suffix}", targets=target)
        assert values(sample).tolist() == [7] * count
        assert sample.tensors["weights"].sum() == pytest.approx(0.75)


def test_points_that_a_resampling_missed_are_masked(tmp_path):
    grid = pyvista.ImageData(dimensions=(5, 3, 3), spacing=(0.4, 0.4, 0.4), origin=(0.1,) * 3)
    grid.sample(with_fields(cube(), {"T": 300})).save(tmp_path / "a.vti")
    assert values(one(tmp_path / "a.vti", targets="T")) == pytest.approx([300] * 27)


def test_inputs_on_the_cells_are_observed_there_and_answered_at_the_points(tmp_path):
    mesh = square(2)
    with_fields(mesh, {"u": mesh.points[:, 1], "f": mesh.points[:, 0]}, {"E": [1, 2, 3, 4]})
    mesh.save(tmp_path / "a.vtu")
    sample = one(tmp_path / "a.vtu", inputs=["E", "f"], targets="u")
    assert values(sample, "x").tolist() == [[1, 0.25], [2, 0.75], [3, 0.25], [4, 0.75]]
    np.testing.assert_array_equal(sample.tensors["pos"][0], mesh.cell_centers().points)
    np.testing.assert_array_equal(sample.tensors["query"][0], mesh.points)


def test_a_files_own_weights_and_normals_are_not_replaced(tmp_path):
    with_fields(square(1), {"weights": [1, 2, 3, 4], "normals": 7, "p": 0}).save(tmp_path / "a.vtu")
    sample = one(tmp_path / "a.vtu", targets="p", query_features="normals")
    assert sample.tensors["weights"].tolist() == [[1, 2, 3, 4]]
    assert values(sample, "query_features").tolist() == [7] * 4
    learnt = one(tmp_path / "a.vtu", targets="weights")
    assert values(learnt).tolist() == [1, 2, 3, 4]
    assert learnt.tensors["weights"].tolist() == [[0.25] * 4]


def bending(time):
    mesh = square(1)
    mesh.points[:, 2] = time * mesh.points[:, 0]
    fields = {"s": 10 * time, "E": [1, 2, 3, 4], "load": -time}
    return with_fields(mesh, fields | ({"late": time} if time else {"initial": 5}))


@pytest.fixture
def series(tmp_path):
    return write_pvd(tmp_path / "a.pvd", {time: bending(time) for time in (0, 1, 3)})


def test_a_steady_task_takes_the_last_time_and_what_was_written_only_at_the_first(series):
    sample = one(series, inputs="initial", targets="s")
    assert (values(sample).tolist(), values(sample, "x").tolist()) == ([30] * 4, [5] * 4)


def test_a_mesh_that_deforms_keeps_its_first_points_and_offers_its_motion(series):
    sample = one(series, targets=["s", "motion"], time_axis="time")
    assert sample.times == (0, 1, 3)
    assert not sample.tensors["pos"][..., 2].any()
    assert sample.y[0, 1].tolist() == [[0, 0, 0, 0], [10, 0, 0, 1], [30, 0, 0, 3]]


def test_a_series_tells_inputs_that_vary_from_those_that_are_repeated(series):
    [sample], layout = read(series, inputs=["E", "load", "initial"], targets="s", time_axis=0)
    assert (layout.inputs, layout.forcing) == (["E", "initial"], ["load"])
    assert sample.tensors["x"][0].tolist() == [[1, 5], [2, 5], [3, 5], [4, 5]]
    assert sample.tensors["forcing"][0, 0, :, 0].tolist() == [0, -1, -3]


def test_times_before_a_target_was_first_written_are_left_out(series):
    assert one(series, targets=["s", "late"], time_axis=0).times == (1, 3)


def test_a_mesh_that_is_rebuilt_serves_a_steady_task_only(tmp_path):
    path = write_pvd(tmp_path / "a.pvd", {n: with_fields(square(n), {"p": n}) for n in (1, 2)})
    assert values(one(path, targets="p")).tolist() == [2] * 9
    with pytest.raises(ValueError, match="same cells at all times"):
        one(path, targets="p", time_axis=0)


@pytest.mark.parametrize("listing", ["series", "legacy", "stated", "numbered"])
def test_a_file_for_each_step_makes_one_trajectory(tmp_path, listing):
    for step in (2, 10, 1):
        mesh = with_fields(square(1), {"p": step})
        if listing == "stated":
            mesh.field_data["TimeValue"] = [step / 2]
        mesh.save(tmp_path / f"flow_{step}.vtu")
    if name := {"series": "flow_{}.vtu", "legacy": "_{}"}.get(listing):
        files = [{"name": name.format(step), "time": step / 2} for step in (1, 2, 10)]
        (tmp_path / "flow.vtu.series").write_text(json.dumps({"files": files}))
    sample = one(tmp_path, targets="p", time_axis="time")
    assert sample.y[0, 0, :, 0].tolist() == [1, 2, 10]
    assert sample.times == ((1, 2, 10) if listing == "numbered" else (0.5, 1, 5))


@pytest.mark.parametrize(("layers", "expected"), [(1, 0), (2, 1e-17)])
def test_rounding_errors_across_a_mesh_of_one_layer_are_zero(tmp_path, layers, expected):
    mesh = pyvista.ImageData(dimensions=(3, 3, layers + 1))
    mesh.cell_data["U"] = np.tile([1, 1e-9, 1e-17], (mesh.n_cells, 1))
    mesh.save(tmp_path / "a.vti")
    assert values(one(tmp_path / "a.vti", targets="U"))[0].tolist() == [1, 1e-9, expected]
