"""Numbers that are read off fields: their values, and their way through training and prediction."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvista
import torch

import lno_plugin
from lno_plugin import dataset
from lno_plugin.data.picking import thinned
from lno_plugin.evaluation.gauge import Gauge
from lno_plugin.evaluation.parity import parity_scores
from lno_plugin.evaluation.quantities import parse_quantities, regions_of
from lno_plugin.reports.summary import format_summary
from lno_plugin.shapes.smoothing import smoothed
from tests.api.test_walls import flow, segments
from tests.helpers import TINY_SIZES, read_all

PRESSURE = {"force": "x", "shear": None}


def measured(data, quantities, **options):
    """The true quantities of the first sample."""
    parsed = parse_quantities(quantities)
    options |= {"measured": regions_of(parsed), "val_size": 0, "test_size": 0}
    splits = dataset("files", train=data, **options).read()
    train = splits.samples["train"]
    gauge = Gauge.fit(parsed, train, splits.layout, None)
    first = gauge.attach_all(train).item(0)
    return dict(zip(gauge.quantities, gauge.read(first, first.y)[0].tolist(), strict=True))


@pytest.mark.parametrize("case", ["case_000", "case_001"])
@pytest.mark.parametrize("targets", [["p", "wallShearStress"], ["p", "U", "wallShearStress"]])
def test_loads_are_those_of_openfoam(real_data, case, targets):
    folder = real_data / "formats/openfoam" / case
    for kind in ("force", "moment"):
        last = (folder / f"postProcessing/forces/0/{kind}.dat").read_text().splitlines()[-1]
        total = np.array(re.findall(r"\((.*?)\)", last)[0].split(), float)
        loads = {axis: {kind: axis, "patches": ["body"]} for axis in "xyz"}
        found = [*measured(folder, loads, targets=targets).values()]
        assert np.linalg.norm(found - total) < 1e-5 * np.linalg.norm(total)


def write_box(path, flipped):
    """The box [0, 2] × [0, 1] × [0, 3], with p = 5x and U = (x, 0, 0), and its two ends."""
    box = pyvista.ImageData(dimensions=(5, 3, 4), spacing=(0.5, 0.5, 1)).cast_to_unstructured_grid()
    sides = box.extract_surface(algorithm="dataset_surface", pass_pointid=False, pass_cellid=False)
    is_end = sides.cell_centers().points[:, 0] == 2
    faces = sides.regular_faces.copy()
    faces[flipped] = faces[flipped, ::-1]
    patches = {
        name: pyvista.PolyData.from_regular_faces(sides.points, faces[own]).clean()
        for name, own in {"end": is_end, "rest": ~is_end}.items()
    }
    for block in (box, *patches.values()):
        block["p"], block["U"] = 5 * block.points[:, 0], block.points * [1, 0, 0]
    box.field_data["speed"], box.field_data["towards"] = [2.0], [3.0, 4.0, 0.0]
    pyvista.MultiBlock({"inside": box, "boundary": pyvista.MultiBlock(patches)}).save(path)


@pytest.mark.parametrize("flipped", [slice(0), slice(None), slice(None, None, 3)])
def test_each_kind_has_its_exact_value_however_the_faces_are_wound(lno, flipped):
    write_box("box.vtm", flipped)
    end = PRESSURE | {"patches": ["end"]}
    quantities = {
        "all": (PRESSURE, 30),  # the gradient times the volume
        "end": (end | {"ambient": 4, "scale": 2}, 36),
        "slanted": (end | {"force": "towards"}, 18),
        "coefficient": (end | {"density": 5, "speed": "speed", "area": 3}, 1),
        "dragged": (end | {"pressure": None, "shear": "U"}, 6),
        "opposed": (end | {"pressure": None, "shear": "U", "shear_sign": -1}, -6),
        "turn": ({"moment": "z", "shear": None, "patches": "end", "about": [0, 2, 0]}, 45),
        "outflow": ({"flux": "U", "patches": ["end", "rest"]}, 6),
        "total": ({"integral": "p"}, 30),
        "level": ({"mean": "U:0"}, 1),
        "outlet": ({"mean": "p", "patches": ["end"]}, 10),
        "fastest": ({"max": "U"}, 2),
        "least": ({"min": "p", "patches": ["end"]}, 10),
        "probe": ({"value": "p", "at": [0.8, 0.3, 1.1]}, 4),
    }
    options = {"targets": ["p", "U"], "blocks": ["interior", "boundary"]}
    defined = {name: own for name, (own, _) in quantities.items()}
    found = measured("box.vtm", defined, params=["speed", "towards"], **options)
    assert found == pytest.approx({name: v for name, (_, v) in quantities.items()}, rel=1e-3)


@pytest.mark.parametrize("turn", [1, -1])
def test_a_surface_alone_is_a_bodys(lno, turn):
    sphere = pyvista.Sphere().scale((1, 2, 3))
    points, triangles = np.array(sphere.points), sphere.regular_faces[:, ::turn]
    body = pyvista.PolyData.from_regular_faces(points, triangles)
    body["p"] = points[:, 0]
    body.save("body.vtp")
    arrays = [{"pos": points, "triangles": triangles.copy(), "p": points[:, 0]}]
    for data in ("body.vtp", arrays):  # pushed towards the lower pressure, as by buoyancy
        found = measured(data, {"push": PRESSURE}, targets=["p"])
        assert found["push"] == pytest.approx(-sphere.volume, rel=1e-5)


def test_arrays_are_integrated_by_their_grid_or_their_weights():
    x, y = np.meshgrid([0, 0.5, 2], [0, 1, 3, 4], indexing="ij")
    grid = {"pos": np.stack([x, y], -1), "y": (x * y)[None]}
    assert measured(grid, {"sum": {"integral": "y"}})["sum"] == pytest.approx(16)
    cloud = {"pos": np.array([[0, 0], [1, 3], [2, 1.0]]), "y": np.array([[1, 2, 6.0]])}
    assert measured(cloud, {"level": {"mean": "y"}})["level"] == 3
    assert measured(cloud | {"weights": [3.0, 1, 0]}, {"sum": {"integral": "y"}})["sum"] == 5
    with pytest.raises(ValueError, match=r"quantities\.sum.*cells, a grid or data\.weights"):
        measured(cloud, {"sum": {"integral": "y"}})


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ({"max": "p", "min": "p"}, "expected one of force"),
        ({"max": "T"}, r"a field among \['p', 'U'\], got 'T'"),
        ({"max": "p", "about": [0, 0]}, "expected options among patches, scale, weight, got about"),
        ({"force": "x"}, "add it to data.targets, or set shear to null"),
        (PRESSURE, "expected p on the patch wall; data.blocks"),
        (PRESSURE | {"speed": 3}, "expected area beside speed"),
        (PRESSURE | {"force": [0, 0]}, "force: expected x, y, z, a vector"),
        ({"mean": "p", "patches": ["typo"]}, "expected p on the patch typo"),
        ({"value": "p", "at": [9, 0, 0]}, "expected a point within the mesh"),
    ],
)
def test_a_quantity_that_cannot_be_read_is_refused(lno, quantity, message):
    write_box("box.vtm", slice(0))
    with pytest.raises(ValueError, match=f"quantities.q.*{message}"):
        measured("box.vtm", {"q": quantity}, targets=["p", "U"])


def test_the_scores_of_a_quantity():
    scores = parity_scores(torch.tensor([1.0, 2, 4, 5]), torch.tensor([1.0, 3, 2, 5]))
    expected = {"median_rel_error": 0.25, "mean_error": 0.75, "max_error": 2, "r2": 0.5}
    assert scores == pytest.approx(expected | {"rank_correlation": 0.8})
    assert parity_scores(torch.ones(2), torch.ones(2))["r2"] is None


def test_the_loss_of_some_points_is_that_of_all():
    pos = np.linspace(0, 2, 200)[:, None]
    data = {"pos": pos, "y": np.array([[1.0], [3]]) + 0 * pos.T}
    splits = dataset("files", train=data, val_size=0, test_size=0).read()
    parsed = parse_quantities({"sum": {"integral": "y", "weight": 3}, "top": {"max": "y"}})
    gauge = Gauge.fit(parsed, splits.samples["train"], splits.layout, None)
    batch = gauge.attach_all(splits.samples["train"])[[0, 1]]
    for own in (batch, thinned(batch, 20, np.random.default_rng(0))):
        # The integrals are 2 and 6, so their deviation is 2, and each is off by 1.
        assert gauge.loss(own.y + 0.5, own).tolist() == pytest.approx([1.5, 1.5])


def test_a_weight_trains_for_its_quantity(train):
    rng, pos = np.random.default_rng(0), np.linspace(0, 1, 40)[:, None]
    params = rng.random((40, 1))
    # Rare spikes, which the l1 loss of the field ignores, make up the mean.
    y = 1 + 0.1 * params + 20 * params * (rng.permuted(np.tile(pos.T, (40, 1)), axis=1) == 0)
    errors = []
    for weight in (0, 3):
        quantities = {"level": {"mean": "y", "weight": weight}}
        options = {"loss": "l1", "epochs": 8, "kernel": False, "quantities": quantities}
        run = train({"pos": pos, "params": params, "y": y}, **options)
        errors.append(run.metrics["test"]["quantities"]["level"]["mean_error"])
    assert errors[1] < errors[0] / 3


def write_case(path, radius, cells=24):
    """A cylinder whose pressure is −x on its wall, so that its drag is its area."""
    interior, wall = flow(radius, cells)
    for block in (interior, wall):
        x, y, _ = block.points.T
        block["p"] = -x * radius**2 / (x * x + y * y)
    boundary = pyvista.MultiBlock({"body": wall})
    pyvista.MultiBlock({"internal": interior, "boundary": boundary}).save(path)
    return wall


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cylinders")
    for index, radius in enumerate(np.linspace(0.6, 1.4, 40)):
        write_case(folder / f"{index}.vtm", radius, cells=30 + index % 7)
    quantities = {"drag": PRESSURE, "ahead": {"value": "p", "at": [-2, 0]}, "top": {"max": "p"}}
    options = {"targets": ["p"], "walls": ["body"], "blocks": ["interior", "body"], "val_size": 10}
    options |= {"model_options": TINY_SIZES, "epochs": 20, "quantities": quantities}
    return lno_plugin.train(str(folder / "*.vtm"), out=folder / "run", **options)


def test_quantities_are_scored_and_saved_with_the_run(lno, run):
    scores = run.metrics["test"]["quantities"]
    assert scores["drag"]["median_rel_error"] < 0.1
    assert scores["drag"]["rank_correlation"] == pytest.approx(1)
    assert (run.folder / "parity.png").exists()
    assert lno_plugin.evaluate(run.folder)["test"]["quantities"] == scores
    printed = lno("evaluate", f"run={run.folder}", "parity=parity.svg")
    assert re.search(r"test +drag .* 1\.0000", printed)
    assert "predicted drag" in Path("parity.svg").read_text()


def test_a_summary_needs_only_the_surfaces(lno, run):
    Path("designs").mkdir()
    for name, radius in {"=small": 0.8, "large": 1.2}.items():
        wall = write_case(f"{name}.vtm", radius, cells=32)
        wall.extrude((0, 0, 5), capping=False).triangulate().save(f"designs/{name}.stl")
    with pytest.warns(UserWarning, match="top is left empty for =small"):
        found = lno_plugin.predict(run.folder, "designs", summary="designs.csv")
    assert not found.files
    table = pd.read_csv("designs.csv")
    assert table["name"].tolist() == ["'=small", "large"]
    assert table["drag"].tolist() == pytest.approx([np.pi * 0.64, np.pi * 1.44], rel=0.1)
    assert table["ahead"].tolist() == pytest.approx([0.32, 0.72], rel=0.15)
    assert (table["drag_low"] < table["drag"]).all()
    assert table["top"].isna().all()
    assert (table["novelty"] < 1).all()

    whole = lno_plugin.predict(run, "large.vtm", "flow.vtu", grid=[3, 3]).summary
    assert whole["drag"][0] == pytest.approx(table["drag"][1], rel=0.02)
    assert whole["top"][0] == pytest.approx(1.2, rel=0.15)
    assert "exists" in lno(
        "predict", f"run={run.folder}", "input=designs", "summary=designs.csv", fails=True
    )


def test_the_terminal_keeps_quantities_whose_names_begin_alike():
    columns = {"name": ["a"], "drag": 2.0, "drag_low": 1.5, "drag_high": 2.5, "drag_p": 1.25}
    columns |= {"drag_p_low": np.nan, "drag_p_high": np.nan, "novelty": 1.04, "strange": "why"}
    header, row = format_summary(pd.DataFrame(columns)).splitlines()
    assert header.split() == ["name", "drag", "drag_p", "novelty"]
    assert row.split() == ["a", "2", "±", "0.5", "1.25", "1.04"]


def test_new_weights_on_the_training_mesh_count():
    pos, params = np.array([[0, 0], [1, 3], [2, 1.0]]), np.linspace(1, 2, 20)[:, None]
    data = {"pos": pos, "weights": np.ones(3), "params": params, "y": params * [1, 2, 3]}
    run = lno_plugin.train(data, model="process", quantities={"sum": {"integral": "y"}})
    usual, heavy = (run.assess(params=[[1.5]], weights=[w] * 3).quantities for w in (1.0, 2.0))
    assert (usual["sum"].item(), heavy["sum"].item()) == pytest.approx((9, 18), rel=1e-2)


def test_a_wall_in_memory_may_run_either_way_round(run):
    wall = torch.as_tensor(segments(1.0, 40))[..., :2]
    forth, back = (run.assess(wall=own).quantities["drag"].item() for own in (wall, wall.flip(1)))
    assert forth == pytest.approx(back, rel=1e-4)
    assert forth == pytest.approx(np.pi, rel=0.1)
    with pytest.raises(ValueError, match="segments that all run the same way round"):
        run.assess(wall=torch.cat([wall[:20], wall[20:].flip(1)]))


def test_sensitivities_are_the_slopes_of_the_quantities(lno, run):
    wall = write_case("new.vtm", 1.0, cells=32)
    wall.extrude((0, 0, 5), capping=False).triangulate().save("shape.stl")
    lno("optimise", f"run={run.folder}", "input=shape.stl", "sensitivities=slopes.vtp")
    surface = pyvista.read("slopes.vtp")
    slopes = {
        f"{name}_{kind}" for name in ("ahead", "drag") for kind in ("sensitivity", "smoothed")
    }
    assert {*surface.point_data} == {"area", "normal", *slopes}
    points, lines = np.array(surface.points), surface.lines.reshape(-1, 3)[:, 1:]
    assert (points * surface["normal"]).sum(1).min() > 0.99

    for push in (np.ones(len(points)), np.exp(-4 * (points[:, 0] + 1) ** 2)):
        moves = 2e-3 * push[:, None] * surface["normal"]
        after, before = (run.assess(wall=(points + m)[lines]).quantities for m in (moves, -moves))
        for name in ("drag", "ahead"):
            slope = (surface[f"{name}_sensitivity"] * surface["area"]) @ push
            assert slope == pytest.approx((after[name] - before[name]).item() / 4e-3, rel=0.01)


def test_smoothing_removes_ripples_and_keeps_the_sides_of_a_plate_apart():
    x, side = torch.cartesian_prod(torch.linspace(0, 1, 200), torch.tensor([-1.0, 1])).double().T
    points, normals = torch.stack([x, 1e-4 * side], 1), torch.stack([0 * x, side], 1)
    ripples, areas = 1 - 2 * (torch.arange(400) // 2 % 2), 1 + x
    values = (side * x + ripples)[:, None]
    found = smoothed(values, points, normals, areas, width=0.03)
    assert (found[:, 0] - side * x).abs().max() < 0.1
    assert (areas @ found).item() == pytest.approx((areas @ values).item())


@pytest.mark.filterwarnings("ignore:top is left empty")
def test_a_shape_is_optimised_through_any_parametrisation(run):
    def circle(size):
        return {"wall": size * torch.as_tensor(segments(1.0, 32)), "area": np.pi * size**2}

    options = {"design": circle, "bounds": {"size": (0.1, 3)}, "minimise": "drag", "starts": 1}
    best, table = lno_plugin.optimise(run, constraints={"area": (2, None)}, **options)
    assert best["size"].item() == pytest.approx((2 / np.pi) ** 0.5, rel=0.01)
    assert table["area"][0] >= 2
    assert 0.4 < lno_plugin.optimise(run, **options).best["size"] < 0.65  # the least in training


def test_a_number_in_a_table_is_a_target(lno):
    Path("cars").mkdir()
    lengths = np.linspace(1, 2, 24)
    for index, length in enumerate(lengths):
        _, wall = flow(1.0, 16)
        wall.scale((length, 1, 1)).save(f"cars/c{index}.vtp")
    pd.DataFrame({"case": [f"c{i}" for i in range(24)], "cd": 1 / lengths}).to_csv(
        "cd.csv", index=False
    )
    options = {"table": "cd.csv", "targets": ["cd"], "model_options": TINY_SIZES}
    run = lno_plugin.train("cars", epochs=12, **options)
    assert run.metrics["test"]["quantities"]["cd"]["median_rel_error"] < 0.05
    found = lno_plugin.predict(run, "cars/c0.vtp", "out.npz", grid=[2, 2])
    assert found.summary["cd"][0] == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(read_all("out.npz")["cd"], found.summary["cd"][0], rtol=1e-6)


def test_numbers_alone_are_learnt_on_the_walls(lno):
    write_case("a.vtm", 1.0)
    Path("cd.csv").write_text("case,cd\na,1.5\n")
    options = {"table": "cd.csv", "walls": ["body"], "val_size": 0, "test_size": 0}

    def farthest(targets):
        splits = dataset("files", train="a.vtm", targets=targets, **options).read()
        return splits.samples["train"].item(0).output_pos[..., :2].norm(dim=-1).max()

    assert farthest(["cd"]) < 1.01 < farthest(["p", "cd"])


def test_a_number_is_learnt_beside_a_field(train):
    rng = np.random.default_rng(0)
    pos, params = rng.random((12, 2)), rng.random((30, 1))
    data = {"pos": pos, "params": params, "u": params * pos[:, 0], "cost": 1 + params[:, 0] ** 2}
    run = train(data, targets=["cost", "u"])
    assert run.model.description.fields == {"u": 1, "cost": 1}
    assert run.assess(params=[[0.5]]).quantities["cost"].item() == pytest.approx(1.25, rel=1e-2)
