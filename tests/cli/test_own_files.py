"""From solver output to predictions that open in ParaView."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import pyvista

from lno_plugin import load
from lno_plugin.cli import main
from tests.helpers import TINY, metrics, ramps, read_all

FEW = ["data.n_train=8", "data.n_val=1", "data.n_test=1"]


def suggested(output):
    return shlex.split(next(line for line in output.splitlines() if line.startswith("lno ")))[1:]


def plate(cells, speed):
    mesh = (
        pyvista.Plane(i_resolution=cells, j_resolution=4).triangulate().cast_to_unstructured_grid()
    )
    mesh.clear_data()
    mesh["static(p)"] = 1e5 + speed * mesh.points[:, 0]
    mesh["u (m/s)"] = speed * (mesh.points + 1)
    mesh.cell_data["T"] = speed + mesh.cell_centers().points[:, 1]
    return mesh


def write_cases(cells):
    Path("my runs").mkdir()
    speeds = np.linspace(1, 2, len(cells))
    for index, (n, speed) in enumerate(zip(cells, speeds, strict=True)):
        plate(n, speed).save(f"my runs/run{index}.vtu")
    rows = [f"run{index},{speed}" for index, speed in enumerate(speeds)]
    Path("my runs/log.csv").write_text("\n".join(["case,inlet speed", *rows[::-1]]))


def test_from_a_folder_of_differing_meshes_to_a_vtu_in_three_commands(lno):
    write_cases(range(3, 23))
    listing = lno("inspect", "my runs")
    assert "u (m/s)" in listing
    assert "T (cells)" in listing
    lno(*suggested(listing), *TINY, "train.epochs=60", "out=run")
    truth = plate(30, 1.5)
    truth.save("new.vtu")
    Path("new.csv").write_text("case,inlet speed\nnew,1.5\n")
    lno("predict", "run=run", "input=new.vtu", "table=new.csv", "output=answer.vtu")

    answer = pyvista.read("answer.vtu")
    assert (answer.n_cells, answer.point_data.keys()) == (truth.n_cells, ["static(p)", "u (m/s)"])
    for name in answer.point_data:
        np.testing.assert_allclose(answer[name], truth[name], atol=0.2)

    truth.extract_surface(algorithm="geometry").save("new.stl")
    lno("predict", "run=run", "input=new.stl", "table=new.csv", "output=answer.vtp")
    assert pyvista.read("answer.vtp")["u (m/s)"].mean() == pytest.approx(1.5, abs=0.1)
    lno("predict", "run=run", "input=my runs", "table=my runs/log.csv", "output=all.h5")
    assert read_all("all.h5")["19/u (m/s)"].shape == (115, 3)
    with pytest.raises(ValueError, match="expected wall= and query="):
        load("run")(None, truth.points, params=[[1.5]])
    np.savez("new.npz", pos=truth.points)
    options = "run=run", "input=new.npz", "table=new.csv", "output=a.vtu"
    assert "expected walls, as in training" in lno("predict", *options, fails=True)


def test_a_run_that_weighed_its_points_refuses_points_without_weights(lno):
    write_cases(range(3, 13))
    data = "data=files", "data.train=my runs", "data.targets=[T]", "data.walls=[]"
    lno("train", *data, *TINY, "train.epochs=1", "out=run")
    np.savez("new.npz", pos=(points := plate(5, 1).points))
    with pytest.raises(ValueError, match="expected quadrature weights, as in training"):
        load("run")(None, points)
    options = "run=run", "input=new.npz", "output=a.vtu"
    assert "weights come from a mesh's cells" in lno("predict", *options, fails=True)


def test_cell_data_on_one_mesh_is_predicted_from_parameters_alone(lno, capsys):
    write_cases([6] * 20)
    data = "data.train=my runs", "data.table=my runs/log.csv", "data.params=[inlet speed]"
    lno("train", "data=files", *data, "data.targets=[T]", *TINY, "train.epochs=60", "out=run")
    Path("sweep.csv").write_text("inlet speed\n1.25\n1.75\n")

    lno("predict", "run=run", "input=sweep.csv", "output=T.vtu")
    np.testing.assert_allclose(
        pyvista.read("T_1.vtu").cell_data["T"], plate(6, 1.75)["T"], atol=0.1
    )

    Path("probes.csv").write_text("X;Y\n0,1;0,25\n0;-0,25\n")
    lno("predict", "run=run", "input=sweep.csv", "query=probes.csv", "output=T.csv")
    assert read_all("T.csv")["T"] == pytest.approx([1.5, 1, 2, 1.5], abs=0.1)

    plate(9, 0).save("finer.vtu")
    Path("sweep.csv").write_text("inlet speed\n1500\n")
    assert main(["predict", "run=run", "input=sweep.csv", "query=finer.vtu", "output=far.vtu"]) == 0
    assert "params, channel 0: values from 1500 to 1500 lie far outside" in capsys.readouterr().err
    assert pyvista.read("far.vtu").cell_data["T"].shape == (72,)


def test_a_grid_is_written_as_cells_with_each_value_at_its_node(lno):
    lno("generate", "data.resolution=5", *FEW, "out=a.npz")
    lno("train", "data=files", "data.train=a.npz", *TINY, "train.epochs=1", "out=run")
    x, pos = np.full((1, 5, 7, 1), 3.0), np.stack(np.mgrid[0:1:5j, 0:1:7j], axis=-1)
    np.savez("new.npz", x=x, pos=pos)
    lno("predict", "run=run", "input=new.npz", "output=a.vtu")
    mesh = pyvista.read("a.vtu")
    assert mesh.compute_cell_sizes()["Area"] == pytest.approx([1 / 24] * 24)
    expected = load("run")(x.reshape(1, -1, 1), mesh.points[:, :2])
    np.testing.assert_allclose(mesh["y"], expected.flatten(), atol=1e-7)


@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("data=darcy data.resolution=6", "a.pt"),
        ("data=burgers data.resolution=8 data.frames=6 data.viscosity=0.1", "a.h5"),
        ("data=navier_stokes data.frames=6", "a.npz"),
        ("data=elasticity data.resolution=16", "a.h5"),
        ("data=elasticity data.resolution=16 ", "plates"),
    ],
)
def test_generated_files_train_as_the_generator_itself_does(lno, data, out):
    command = suggested(lno("generate", *data.split(), *FEW, f"out={out}"))
    lno(*command, "data.weights=[]", *TINY, "train.epochs=1", "out=files")
    task = [option for option in command if option.startswith("task=")]
    lno("train", *data.split(), *FEW, *task, *TINY, "train.epochs=1", "out=direct")
    assert metrics("files")["test"]["rel_l2"] == pytest.approx(
        metrics("direct")["test"]["rel_l2"], rel=1e-3
    )
    assert "exists" in lno("generate", f"out={out}", fails=True)
    lno(*suggested(lno("inspect", out)), *TINY, "train.epochs=1", "out=inspected")


def test_leaks_are_pointed_out(lno, capsys):
    arrays = ramps(20)
    np.savez("a.npz", **arrays, kelvin=arrays["y"] * 5 + 273)
    np.savez(
        "b.npz",
        pos=arrays["pos"],
        x=arrays["x"][:3],
        y=arrays["y"][:3],
        kelvin=arrays["y"][:3] * 5 + 273,
    )
    command = [
        "train",
        "data=files",
        "data.train=a.npz",
        "data.split=last",
        *TINY,
        "train.epochs=1",
    ]
    assert main(command) == 0
    assert "warning" not in capsys.readouterr().err
    assert main([*command, "data.test=b.npz", "data.inputs=[x,kelvin]"]) == 0
    err = capsys.readouterr().err
    assert "channel 1 of the inputs ['x', 'kelvin'] is just the target 'y', rescaled" in err
    assert json.loads(Path("runs/files-2/split.json").read_text())["unused"] == [0, 1, 2]


def test_neither_a_constant_coordinate_nor_a_fields_unit_changes_any_error(lno):
    arrays = {name: array.astype(float) for name, array in ramps().items()}
    arrays["q"] = np.cos(arrays["y"])
    arrays["q"][::7] = 0
    np.savez("a.npz", **arrays)
    np.savez(
        "b.npz", **arrays | {"q": arrays["q"] * 1000, "pos": np.insert(arrays["pos"], 1, 7, axis=1)}
    )
    for name in "ab":
        lno(
            "train",
            "data=files",
            f"data.train={name}.npz",
            "data.targets=[y,q]",
            *TINY,
            "train.epochs=2",
            f"out={name}",
        )
    for field in "yq":
        a, b = (metrics(name)["test"]["fields"][field]["rel_l2"] for name in "ab")
        assert b == pytest.approx(a, rel=0.01)


def test_inputs_that_are_one_and_the_same_mesh_each_get_an_answer(lno):
    pos = np.random.default_rng(0).random((12, 9, 2))
    np.savez("a.npz", pos=pos, y=pos.sum(-1), notes=np.array([{"solver": "mine"}]))
    lno(*suggested(lno("inspect", "a.npz")), *TINY, "train.epochs=1", "out=run")
    np.savez("new.npz", pos=pos[[3, 3, 3]])
    lno("predict", "run=run", "input=new.npz", "output=b.npz")
    np.testing.assert_allclose(read_all("b.npz")["y"], load("run")(None, pos[[3] * 3]), rtol=1e-5)
