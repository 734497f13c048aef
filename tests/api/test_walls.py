"""Learning from the shape, and predicting from it alone."""

import numpy as np
import onnxruntime
import pytest
import pyvista
import torch

import lno_plugin
from lno_plugin import dataset, derivative, load
from lno_plugin.shapes.facets import area_vectors
from tests.helpers import TINY_SIZES, read_all


def flow(radius, cells=24):
    """Potential flow round a cylinder, on a graded mesh with a far field: the mesh and its wall."""
    angles, r = np.meshgrid(
        np.arange(cells + 1) / cells * 2 * np.pi, radius * 40 ** np.linspace(0, 1, 14)
    )
    x, y = r * np.cos(angles), r * np.sin(angles)
    x[:, -1], y[:, -1] = x[:, 0], y[:, 0]
    grid = pyvista.StructuredGrid(x, y, 0 * x)
    grid["phi"] = (x * radius / r**2).ravel("F")
    wall = pyvista.lines_from_points(np.c_[x[0], y[0], 0 * x[0]])
    return grid.cast_to_unstructured_grid(), wall


def write_case(path, radius, cells=24):
    interior, wall = flow(radius, cells)
    boundary = pyvista.MultiBlock({"body": wall})
    pyvista.MultiBlock({"internal": interior, "boundary": boundary}).save(path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cylinders")
    for index, radius in enumerate(np.linspace(0.6, 1.4, 30)):
        write_case(folder / f"{index}.vtm", radius, cells=20 + index % 7)
    options = {"targets": ["phi"], "walls": ["body"], "model_options": TINY_SIZES, "epochs": 25}
    return lno_plugin.train(str(folder / "*.vtm"), out=folder / "run", **options)


def error(found, truth):
    return np.linalg.norm(np.ravel(found) - truth) / np.linalg.norm(truth)


def test_a_new_design_needs_only_its_surface(lno, run):
    assert run.model.task.stretch
    mesh, wall = flow(1.03, cells=31)
    write_case("new.vtm", 1.03, cells=31)
    wall.extrude((0, 0, 5), capping=False).triangulate().save("shape.stl")
    mesh.save("points.vtu")
    lno("predict", f"run={run.folder}", "input=new.vtm", "output=whole.npz")
    lno("predict", f"run={run.folder}", "input=shape.stl", "query=points.vtu", "output=alone.npz")
    whole, alone = (read_all(f"{name}.npz")["phi"].ravel() for name in ("whole", "alone"))
    assert error(whole, mesh["phi"]) < 0.08
    assert error(alone, whole) < 0.01


def segments(radius, cells):
    points = flow(radius, cells)[1].points
    return np.stack([points[:-1], points[1:]], axis=1)


def test_the_answer_belongs_to_the_shape_and_the_query_alone(run):
    model, query = load(run.folder), flow(1.0)[0].points
    expected = model(wall=segments(1.0, 100), query=query)
    assert (
        error(model(wall=segments(1.0, 1000)[::-1, ::-1], query=query), expected.flatten().numpy())
        < 0.01
    )
    assert error(model(wall=segments(0.8, 100), query=query), expected.flatten().numpy()) > 0.1
    torch.testing.assert_close(model(wall=segments(1.0, 100), query=query[5:7]), expected[:, 5:7])
    with pytest.raises(ValueError, match="expected wall= and query="):
        model(None, query)


def test_derivatives_pass_through_the_features(run):
    model, wall = load(run.folder).double(), segments(1.0, 100)
    query = torch.tensor([[[1.3, 0.4, 0.0]]], dtype=torch.float64, requires_grad=True)
    step = torch.tensor([1e-6, 0, 0], dtype=torch.float64)
    up, down = (model(wall=wall, query=query + sign * step) for sign in (1, -1))
    slope = derivative(model(wall=wall, query=query), query)[0, 0, 0]
    assert slope.item() == pytest.approx((up - down).item() / 2e-6, rel=1e-3)


def test_an_exported_program_takes_the_models_inputs(lno, run):
    arguments = {"wall": segments(1.0, 40), "query": flow(1.0)[0].points}
    lno_plugin.export(run, "m.onnx")
    given = {name: t.float().numpy() for name, t in run.model.inputs(**arguments).items()}
    (found,) = onnxruntime.InferenceSession("m.onnx").run(None, given)
    np.testing.assert_allclose(found, run.model(**arguments), atol=1e-4)


def test_a_volume_without_the_named_walls_is_refused(lno, run):
    pyvista.ImageData(dimensions=(3, 3, 3)).save("box.vti")
    message = lno("predict", f"run={run.folder}", "input=box.vti", "output=a.npz", fails=True)
    assert "expected walls, as in training" in message


def plates(count=12):
    """Rectangles, with the distance from the edge as the target."""
    for width in np.linspace(1, 2, count):
        mesh = pyvista.Plane(i_size=width, i_resolution=8, j_resolution=6).triangulate()
        pos = np.asarray(mesh.points[:, :2])
        y = ([width / 2, 0.5] - abs(pos)).min(1)
        yield {"pos": pos, "triangles": mesh.regular_faces, "y": y}


@pytest.mark.parametrize("model", ["lno", "transolver", "gnot"])
@pytest.mark.parametrize("has_inputs", [False, True])
def test_every_model_gets_the_features_with_or_without_input_fields(lno, model, has_inputs):
    samples = [
        sample | ({"x": sample["pos"][:, :1] + 7} if has_inputs else {}) for sample in plates()
    ]
    run = lno_plugin.train(samples, model=model, epochs=1)
    case = run.model.task.case(item := run.splits.samples["train"].item(0))
    features = case.tensors["x" if model == "transolver" else "query_features"][0]
    logs = features[:, 1 if has_inputs and model == "transolver" else 0]
    torch.testing.assert_close(
        run.model.task.shape_view.lengths[0] * logs.sinh(), item.y.flatten().float()
    )
    if has_inputs:
        torch.testing.assert_close(
            case.tensors["x"][..., 0], case.tensors["pos"][..., 0] + 7, atol=0.13, rtol=0
        )


def test_walls_are_left_alone_if_asked_or_if_they_never_change(train):
    assert not train(list(plates()), walls=[]).model.task.sees_walls
    [first] = plates(1)
    same = [first | {"params": [k], "y": k * first["y"]} for k in range(1, 13)]
    assert train(same).model(params=[[2.0]]).shape == (1, 63, 1)


def test_openfoam_walls_come_from_the_patch_types(real_data):
    cases = real_data / "formats/openfoam"
    data = dataset("files", train=cases, targets=["p"], val_size=0, test_size=0)
    wall = data.read().samples["train"].item(0).wall
    assert 0.3 < np.hypot(wall[..., 0], wall[..., 1]).min() < abs(wall).max() < 1
    with pytest.raises(ValueError, match=r"expected 'hull', found .*body \(wall\)"):
        data.changed({"walls": ["hull"]}).read()


def test_a_step_takes_a_bounded_part_of_a_large_mesh(train):
    pos, level = torch.rand(40_000, 2), torch.rand(12, 1, 1)
    sizes = []

    def noting(prediction, batch):
        sizes.append((batch.pos.shape[1], batch.query.shape[1]))
        return (prediction - batch.y).square().mean()

    train({"pos": pos, "x": level.expand(-1, 40_000, 1), "y": level * pos[:, :1]}, loss=noting)
    assert set(sizes) == {(2**14, 2**11)}


def test_a_surface_file_is_wound_alike_however_its_cells_are(lno):
    sphere = pyvista.Sphere(theta_resolution=8, phi_resolution=8)
    faces = sphere.regular_faces.copy()
    faces[::3] = faces[::3, ::-1]
    mixed = pyvista.PolyData.from_regular_faces(sphere.points, faces)
    mixed["p"] = mixed.points[:, 0]
    mixed.save("a.vtp")
    data = dataset("files", train="a.vtp", targets=["p"], val_size=0, test_size=0)
    wall = torch.tensor(data.read().samples["train"].item(0).wall)
    outwards = (area_vectors(wall) * wall.mean(1)).sum(1) > 0
    assert outwards.all() or not outwards.any()


def test_the_seams_between_the_pieces_of_a_mesh_are_no_walls(lno):
    halves = [pyvista.Plane(center=(x, 0, 0), i_resolution=2, j_resolution=2) for x in (0, 1)]
    pieces = pyvista.merge(halves, merge_points=False).cast_to_unstructured_grid()
    pieces["p"] = pieces.points[:, 0]
    pieces.save("a.vtu")
    data = dataset("files", train="a.vtu", targets=["p"], val_size=0, test_size=0)
    wall = data.read().samples["train"].item(0).wall
    assert np.linalg.norm(wall[:, 1] - wall[:, 0], axis=1).sum() == pytest.approx(6)


def test_workers_find_the_features_that_one_process_does(run, monkeypatch):
    task, data = run.model.task, run.splits.samples["val"]
    alone = task.cases(data)
    monkeypatch.setattr("lno_plugin.tasks.steady._WORTH_FORKING", 1)
    for found, expected in zip(task.cases(data), alone, strict=True):
        assert found.name == expected.name
        torch.testing.assert_close(found.tensors, expected.tensors)
