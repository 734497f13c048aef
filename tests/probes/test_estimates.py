from dataclasses import replace

import numpy as np
import pytest
import torch

from lno_plugin import Sensors, place
from lno_plugin.evaluation.linear import GappyPOD
from lno_plugin.inference.kriging import correction
from lno_plugin.inference.views import Averaged
from lno_plugin.io import Layout
from lno_plugin.shapes.stencils import Ruler
from lno_plugin.surrogate import fitting
from tests.helpers import TINY_SIZES
from tests.probes.fields import POINTS, PROBES, TIMES, plate, plates, trajectories, wave


def test_the_linear_estimate_of_windows_is_the_regression_on_their_readings():
    rng, times = np.random.default_rng(0), np.arange(40.0)
    values = rng.normal(size=(2, 40, 49)).cumsum(1).cumsum(2)
    records, probes = trajectories(values, times), [3, 30]
    task = Sensors(probes=POINTS[probes], window=3).resolve(records)
    linear, cases = replace(GappyPOD.of(task, records), ridge=0.5), task.cases(records)[range(76)]

    mean = values.mean((0, 1))
    x = (cases.tensors["x"].numpy() - mean[probes, None]).reshape(76, 6) / values.std()
    y = cases.y[..., 0].numpy() - mean
    cross = x.T @ y / 76
    slopes = np.linalg.solve(x.T @ x / 76 + 0.5 * np.eye(6), cross)
    np.testing.assert_allclose(linear(cases)[..., 0], mean + x @ slopes, atol=2e-3)
    first = task.cases(records).item(0)
    variance = linear.variance(linear.fit(first), first, 0.5).flatten()
    np.testing.assert_allclose(variance, (y**2).mean(0) - (cross * slopes).sum(0), rtol=1e-3)


def test_one_probes_history_tells_a_travelling_wave_and_its_current_reading_does_not():
    record = trajectories(wave(np.arange(60.0), POINTS)[None], np.arange(60.0))

    def error(window):
        task = Sensors(probes=[[0.5, 0.5]], window=window).resolve(record)
        cases = task.cases(record)[range(50)]
        return (GappyPOD.of(task, record)(cases) - cases.y).abs().mean()

    assert error(3) < 1e-3 < 0.2 < error(1)


def test_noise_that_training_lacked_is_noticed_and_not_amplified():
    rng = np.random.default_rng(0)
    values = plate(rng.normal(size=(40, 3)), TIMES, POINTS)
    train = trajectories(values + 1e-3 * rng.normal(size=values.shape), TIMES)
    task = Sensors(probes=PROBES).resolve(train)
    linear, case = GappyPOD.of(task, train), replace(task, noise=0.05).cases(plates(1)).item(0)
    assert 0.02 < linear.fit(case).noise(linear.ridge).sqrt() < 0.1
    assert (linear(case) - case.y).abs().mean() < 0.03


def test_the_correction_restores_a_smooth_miss_but_not_noise_and_ignores_other_queries():
    pos, query, ruler = torch.rand(1, 400, 2), torch.rand(1, 200, 2), Ruler([1.0, None])

    def miss(points):
        return (2 * torch.pi * points[..., :1]).sin() * points[..., 1:]

    residuals = torch.cat([miss(pos), torch.randn(1, 400, 1)])
    smooth, noise = both = correction(residuals, pos, query, ruler, 0.2, 0.003)
    assert (smooth - miss(query)[0]).abs().mean() < 0.01
    assert noise.std() < 0.3
    moved = query[:, :5] + torch.tensor([1, 0])
    alone = correction(residuals, pos, moved, ruler, 0.2, 0.003)
    torch.testing.assert_close(alone, both[:, :5], atol=1e-3, rtol=0)


def averaged(layout, **options):
    """An untrained network, which knows no symmetry, and a case for it."""
    data = plates(2)
    task = Sensors(**options).resolve(data)
    surrogate = fitting.start(task.examples(data), "lno", TINY_SIZES, task, layout)
    return Averaged(surrogate), task.cases(data).item(0)


def test_the_mean_over_mirror_images_is_symmetric_though_the_network_is_not():
    model, case = averaged(Layout(mirrors=[["x", 0.5], ["x", "y"]], odd=["u"]), share=0.2)
    given, swapped = case.tensors, [0, 2, 1]
    image = case.updated(
        x=-given["x"], pos=given["pos"][..., swapped], query=given["query"][..., swapped]
    )
    torch.testing.assert_close(model(image), -model(case), atol=1e-5, rtol=0)
    assert (model.surrogate.predict(image) + model.surrogate.predict(case)).abs().mean() > 0.01


def test_the_mean_over_shifts_moves_with_the_readings():
    model, case = averaged(Layout(period=[7 / 6, None]), share=0.2, shifts=[1])
    answers = [model(model.task.shifted(case, [shift])) for shift in (0, 0.3)]
    alone = [model.surrogate.predict(model.task.shifted(case, [shift])) for shift in (0, 0.3)]
    assert torch.dist(*answers) < 0.5 * torch.dist(*alone)


@pytest.mark.parametrize(
    ("options", "count"),
    [({"region": [None, [0, 0.5]]}, 2), ({"probes": PROBES}, 1), ({"probes": 4}, 4)],
)
def test_no_view_has_sensors_where_training_had_none(options, count):
    model, _ = averaged(Layout(mirrors=[["x", 0.5], ["y", 0.5]]), **options)
    assert len(model.views) == count


@pytest.mark.parametrize("plane", [0.5, 0.4])
def test_placing_learns_from_mirror_images_if_they_share_the_mesh(plane):
    x, rng = np.linspace(0, 1, 11, dtype=np.float32), np.random.default_rng(0)
    y = rng.normal(size=(60, 1)) * np.exp(-(((x - 0.2) / 0.1) ** 2))
    data = {"pos": x[:, None], "y": y[..., None]}
    placed = place(data, 2, task=Sensors(noise=0.05), mirrors=[["x", plane]])
    assert [0.2] in placed.probes.values()
    assert ([0.8] in placed.probes.values()) == (plane == 0.5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.2, 0.8]),
        ({"allowed": [[(0, 0.1)], [(0.7, 1)]]}, [0.1, 0.8]),
        ({"task": Sensors(noise=0.05, recover="params")}, [0.8]),
    ],
)
def test_probes_go_where_the_unknown_shows_most(options, expected):
    x, weights = np.linspace(0, 1, 21), np.random.default_rng(0).normal(size=(120, 2))
    bumps = np.exp(-(((x - [[0.2], [0.8]]) / 0.1) ** 2))
    data = {"pos": x[:, None], "y": (weights @ bumps)[..., None], "params": weights[:, 1:]}
    placed = place(data, len(expected), **{"task": Sensors(noise=0.05)} | options)
    assert sorted(np.ravel([*placed.probes.values()])) == pytest.approx(expected)
    last = placed.errors.iloc[-1]
    assert last["placed"] < 0.5 * last["random"]
