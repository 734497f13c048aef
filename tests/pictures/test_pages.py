from types import SimpleNamespace

import numpy as np
import pytest
import torch
from matplotlib import colormaps

from lno_plugin.data import Samples
from lno_plugin.io import Layout
from lno_plugin.reports.figure import answer_page, comparison_page
from lno_plugin.tasks import Steady
from tests.pictures.test_views import centres, circle, lattice

DPI = 30
GRID = lattice(np.linspace(0, 1, 5), np.linspace(0, 2, 9))


def surrogate(fields=(), **layout):
    description = SimpleNamespace(layout=Layout(**layout), fields=fields)
    return SimpleNamespace(task=Steady(), description=description)


def sample(pos, y, fields, shape=(-1,), times=(), **others):
    tensors = {"pos": pos, "y": y} | others
    return Samples({n: torch.tensor(t)[None] for n, t in tensors.items()}, fields, shape, times)


def panels(page):
    """By their titles: the axes, the view, and its column of values."""
    return {a.get_title(): (a, view, panel.columns[-1]) for a, view, panel in page.slots}


def image(page, title):
    _, view, column = panels(page)[title]
    return view.image(column)


def colour_at(pixels, axes, place):
    column, row = axes.transData.transform(place).astype(int)
    return pixels[-1 - row, column, :3] / 255


def test_a_number_beside_fields_is_not_drawn():
    case = sample(GRID, GRID, {"p": 1, "cd": 1}, (5, 9))
    assert [*panels(answer_page(surrogate(case.fields, numbers=["cd"]), case, DPI))] == ["p"]


def test_each_panel_shows_what_its_title_says():
    x, y = GRID.T
    case = sample(GRID, np.c_[x, 3 * y, 4 * y], {"p": 1, "U": 2}, (5, 9), x=np.c_[x + y])
    prediction = case.y[0] * torch.tensor([3, -1, -1])
    page = comparison_page(surrogate(inputs=["k"]), case, prediction, [-1], DPI)
    x, y = centres(page.slots[0].view).transpose(2, 0, 1)
    expected = {"input: k": x + y, "p: truth": x, "p: prediction": 3 * x, "p: error": 2 * x}
    expected |= {"|U|: truth": 5 * y, "|U|: prediction": 5 * y, "|U|: error": 10 * y}
    assert [*panels(page)] == [*expected]
    for title, values in expected.items():
        np.testing.assert_allclose(image(page, title), values, atol=1e-5)
    limits = [slot.panel.colours.get_clim() for slot in page.slots[1:4]]
    assert limits == [(0, 3), (0, 3), (-2, 2)]


def test_longitude_runs_to_the_right_at_true_aspect_and_land_is_grey():
    is_sea = (GRID != [0.5, 1.5]).any(1)
    case = sample(GRID, GRID[:, :1], {"sst": 1}, (5, 9), mask=is_sea)
    page = answer_page(surrogate(case.fields, axes=["lat", "lon"]), case, DPI)
    page.show("")
    page.canvas.draw()
    axes, pixels = panels(page)["sst"][0], np.asarray(page.canvas.buffer_rgba())
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("lon", "lat")
    assert axes.bbox.width == pytest.approx(2 * axes.bbox.height)
    for lat in 0.2, 0.8:
        expected = colormaps["viridis"](lat)[:3]
        np.testing.assert_allclose(colour_at(pixels, axes, (0.5, lat)), expected, atol=0.06)
    np.testing.assert_allclose(colour_at(pixels, axes, (1.5, 0.5)), 0.65, atol=0.01)


def test_a_film_has_each_frame_in_the_colours_of_all():
    y = np.broadcast_to(np.arange(3.0)[:, None], (len(GRID), 3, 1))
    case = sample(GRID, y, {"u": 1}, (5, 9), times=(0, 1, 2, 3))
    page = comparison_page(surrogate(), case, case.y[0], [0, 1, 2], DPI)
    axes = panels(page)["u: truth"][0]
    shown = [colour_at(np.asarray(frame), axes, (0.5, 1)) for frame in page.film("abc")]
    np.testing.assert_allclose(shown, colormaps["viridis"]([0.0, 0.5, 1.0])[:, :3], atol=0.01)


def test_a_field_of_the_wall_is_drawn_along_it_and_the_others_round_it():
    pos = np.concatenate([circle(40, radius) for radius in np.linspace(1, 2, 8)])
    on_wall = np.arange(len(pos)) < 40
    y = np.c_[pos[:, 0], np.where(on_wall, pos[:, 1], np.nan)]
    case = sample(pos, y, {"p": 1, "shear": 1}, on_wall=on_wall)
    model = surrogate(case.fields, places={"shear": "wall"})
    volume, graph, outline = answer_page(model, case, DPI).slots
    assert np.nanmax(volume.view.image(0)) == pytest.approx(2, abs=0.05)
    np.testing.assert_allclose(np.hypot(graph.view.along, graph.view.values[:, 1]), 1)
    np.testing.assert_array_equal(outline.view.values[:, 1], outline.view.points[:, 1])


def test_names_stay_text():
    name = r"$\nonsense{$"
    case = sample(GRID, GRID[:, :1], {name: 1}, x=GRID)
    page = comparison_page(surrogate(pos=[name, "b"], inputs=[name]), case, case.y[0], [-1], DPI)
    page.show(name)
    page.canvas.draw()
    assert panels(page)[f"{name}: truth"][0].get_xlabel() == name


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
@pytest.mark.parametrize(("count", "wrong"), [(1, 0), (3, np.nan), (5, 3e38), (60, np.inf)])
def test_few_points_and_a_diverged_model_still_show_the_truth(dimension, count, wrong):
    pos = 1e6 + np.random.default_rng(0).random((count, dimension))
    case = sample(pos, np.full((count, 1), 2, np.float32), {"u": 1})
    page = comparison_page(surrogate(), case, torch.full((count, 1), wrong), [-1], DPI)
    page.show("")
    _, view, truth = page.slots[0]
    low, high = truth.colours.get_clim()
    assert 0 <= low < 2 <= high < 3
    np.testing.assert_allclose(view.values[:, 0], 2, rtol=1e-5)
