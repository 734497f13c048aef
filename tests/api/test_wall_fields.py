"""Fields on the wall and in the volume, learnt in one run."""

import numpy as np
import onnxruntime
import pytest
import pyvista
import torch

import lno_plugin
from lno_plugin import load
from lno_plugin.data import Samples
from lno_plugin.data.picking import thinned
from lno_plugin.evaluation.errors import Errors
from tests.api.test_walls import error, flow, segments
from tests.helpers import TINY_SIZES, read_all
from tests.io.meshes import one, read

TARGETS = ["phi", "speed", "shear"]


def fields(points, radius):
    """`phi` is everywhere, `speed` is 0 on the wall, and `shear` is the wall's."""
    x, y, _ = np.asarray(points).T
    r = np.hypot(x, y)
    return {"phi": x * radius / r**2, "speed": 1 - radius / r, "shear": 5 + 2 * y / radius}


def write_case(path, radius, cells=24, strength=1):
    """As OpenFOAM stores it: every field in every block, with zeros where it has no meaning."""
    interior, wall = flow(radius, cells)
    for block, lacking in (interior, "shear"), (wall, "speed"):
        for name, values in fields(block.points, radius).items():
            block[name] = values * (0 if name == lacking else strength)
    interior.field_data["strength"] = [strength]
    boundary = pyvista.MultiBlock({"body": wall})
    pyvista.MultiBlock({"internal": interior, "boundary": boundary}).save(path)
    return interior, wall


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cylinders")
    for index, radius in enumerate(np.linspace(0.6, 1.4, 30)):
        write_case(folder / f"{index}.vtm", radius, cells=20 + index % 7)
    options = {"targets": TARGETS, "walls": ["body"], "model_options": TINY_SIZES, "epochs": 25}
    return lno_plugin.train(str(folder / "*.vtm"), out=folder / "run", **options)


def test_each_field_is_scaled_and_scored_where_it_exists(run):
    assert run.model.description.layout.places == {"shear": "wall", "speed": "volume"}
    scaler = run.model.scalers["y"]
    assert scaler.shift[2].item() == pytest.approx(5, abs=1e-3)
    assert scaler.scale[2].item() == pytest.approx(2**0.5, rel=0.03)
    assert scaler.low[2] > 2.99
    assert all(field["rel_l2"] < 0.1 for field in run.metrics["test"]["fields"].values())
    assert lno_plugin.evaluate(run.folder)["test"]["rel_l2"] == run.metrics["test"]["rel_l2"]


def test_errors_count_only_the_entries_that_exist():
    y = torch.tensor([[[1, np.nan], [1, np.nan], [1, 4]]])
    batch = Samples({"y": y, "on_wall": ~y[..., 1].isnan()}, fields={"p": 1, "shear": 1})
    scores = Errors().add(torch.tensor([[[1, 99], [1, np.nan], [1, 6]]]), batch).summary()
    assert scores["fields"]["shear"] == {"rel_l2": 0.5, "rmse": 2, "max_error": 2}


@pytest.mark.filterwarnings("error:.*outside the training range")
def test_a_surface_gets_the_walls_fields_and_queries_those_of_the_volume(lno, run):
    interior, wall = write_case("new.vtm", 1.03, cells=31)
    wall.extrude((0, 0, 5), capping=False).triangulate().save("shape.stl")
    interior.save("points.vtu")
    lno_plugin.predict(run, "shape.stl", "wall.vtp")
    lno("predict", f"run={run.folder}", "input=shape.stl", "query=points.vtu", "output=flow.vtu")
    for file, names in {"wall.vtp": ["phi", "shear"], "flow.vtu": ["phi", "speed"]}.items():
        found = pyvista.read(file)
        assert sorted(found.point_data) == names
        assert all(error(found[n], fields(found.points, 1.03)[n]) < 0.1 for n in names)

    lno("predict", f"run={run.folder}", "input=new.vtm", "output=both.npz")
    both, on_wall = read_all("both.npz"), np.repeat([False, True], [interior.n_points, 32])
    assert np.array_equal(np.isnan(both["speed"]).ravel(), on_wall)
    assert np.array_equal(np.isnan(both["shear"]).ravel(), ~on_wall)


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_a_warning_about_the_walls_own_features_points_to_the_shape(run):
    with pytest.warns(
        UserWarning, match="query_features and the wall's features.*the shape is like"
    ):
        run.model(wall=segments(9.0, 40), query=[[2.0, 0, 0]])


def test_a_call_and_an_exported_program_are_told_which_queries_are_on_the_wall(lno, run):
    model, arguments = load(run.folder), {"wall": segments(1.0, 40)}
    arguments["query"] = np.array([[0, 1, 0], [0, 2, 0.0]])
    assert model(**arguments)[0].isnan().tolist() == [[False, False, True]] * 2
    expected = model(**arguments, on_wall=[True, False])
    truth = [[0, np.nan, 7], [0, 0.5, np.nan]]
    np.testing.assert_allclose(expected[0], truth, rtol=0.1, atol=0.05)
    with pytest.raises(ValueError, match="on_wall: expected a flag for each query"):
        model(**arguments, on_wall=[True])

    lno_plugin.export(run, "m.onnx")
    given = model.inputs(**arguments, on_wall=[True, False])
    given = {name: tensor.float().numpy() for name, tensor in given.items()}
    (found,) = onnxruntime.InferenceSession("m.onnx").run(None, given)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("model", ["lno", "transolver"])
def test_one_mesh_for_all_samples_keeps_its_wall(lno, model):
    for index in range(12):
        interior, _ = write_case(f"{index}.vtm", 1, strength=1 + index)
    options = {"targets": TARGETS, "params": ["strength"], "epochs": 1, "model": model}
    lno_plugin.train("*.vtm", out="run", **options)
    np.savez("new.npz", strength=[2.5, 3.5])
    written = lno_plugin.predict("run", "new.npz", "out.npz").answers[0].y
    called = load("run")(params=[[2.5]])
    torch.testing.assert_close(written.float(), called.float(), equal_nan=True)
    assert called[0].isnan().sum(0).tolist() == [0, 25, interior.n_points]


def test_blocks_choose_the_places_of_fields_that_the_wall_has_all_of(lno):
    interior, wall = write_case("a.vtm", 1)
    assert one("a.vtm", targets=["phi", "shear"]).n_points == wall.n_points
    both, layout = read("a.vtm", targets=["phi", "shear"], blocks=["interior", "body"])
    assert layout.places == {"shear": "wall"}
    assert both.item(0).y[0].isnan().sum(0).tolist() == [0, interior.n_points]


def test_arrays_say_where_the_wall_is(train):
    pos, level = np.linspace(0, 1, 9)[:, None], np.arange(1, 13.0)[:, None]
    data = {"pos": pos, "params": level, "u": level * pos.T, "flux": level + 0 * pos.T}
    options = {"targets": ["u", "flux"], "places": {"flux": "wall"}}
    model = train(data | {"on_wall": pos[:, 0] == 0}, **options).model
    assert model(params=[[2.0]])[0, :, 1].isnan().tolist() == [False] + [True] * 8
    with pytest.raises(ValueError, match="expected points on patches, or where `on_wall`"):
        train(data, **options)


@pytest.mark.parametrize(("n_wall", "drawn"), [(3, {3}), (60, range(10, 19))])
def test_a_step_takes_the_walls_queries_first(n_wall, drawn):
    on_wall = torch.arange(400)[None] < n_wall
    batch = Samples({"pos": torch.rand(1, 400, 2), "y": torch.rand(1, 400, 1), "on_wall": on_wall})
    assert thinned(batch, 20, np.random.default_rng(0)).tensors["on_wall"].sum().item() in drawn
