from dataclasses import replace

import numpy as np
import pytest
import torch

from lno_plugin import Sensors
from lno_plugin.io import Layout
from lno_plugin.surrogate import fitting
from lno_plugin.tasks.regions import at_times
from tests.helpers import TINY_SIZES
from tests.probes.fields import POINTS, PROBES, TIMES, plate, plates, trajectories, wave

DATA, PLACES = plates(4), np.array([*PROBES.values()])


def model_for(**options):
    task = Sensors(**options).resolve(DATA)
    return fitting.start(task.examples(DATA), "lno", TINY_SIZES, task)


def ask(model, places, times=TIMES, scale=1):
    pos = at_times(torch.tensor(places)[None], tuple(times))
    return model(scale * plate([1, 1, 1], times, places).reshape(1, -1, 1), pos, pos)


@pytest.mark.parametrize("option", ["probes", "sensors"])
def test_fixed_probes_read_between_the_points_at_the_regions_times(option):
    data = trajectories(plate(np.eye(3), TIMES, POINTS), TIMES)
    task = Sensors(**{option: PLACES}, region=[[0.5, 1.5]], frames=3).resolve(data)
    case = task.cases(data).item(1)
    assert case.values("pos").tolist() == [[t, *p] for t in (0.5, 1, 1.5) for p in PLACES]
    expected = plate([0, 1, 0], [0.5, 1, 1.5], PLACES).ravel()
    np.testing.assert_allclose(case.values("x")[:, 0], expected, atol=1e-3)


def test_training_draws_layouts_and_lets_spares_die_but_scoring_does_not():
    task, rng = Sensors(probes=8).resolve(DATA), np.random.default_rng(0)
    steps = [task.draw(task.examples(DATA), [0, 1], 9, rng).values("pos") for _ in range(30)]
    layouts = [pos[:, 1:].unique(dim=0) for pos in steps]
    assert all(len(pos) == 9 * len(places) for pos, places in zip(steps, layouts, strict=True))
    assert {len(places) for places in layouts} == {6, 7, 8}
    assert len(torch.cat(layouts).unique(dim=0)) > 40
    for dead in (0, 1):
        cases = task.with_pattern({"dead": dead}).cases(DATA)
        assert {len(case.values("pos")) for case in cases} == {9 * (8 - dead)}


def test_a_window_sees_the_past_alone_and_held_out_frames_only_once():
    times = np.arange(12.0)
    record = trajectories(wave(times, POINTS)[None], times)
    task = Sensors(probes=[[0.5, 0.5]], window=3).resolve(record)
    cases = task.cases(record.map(lambda item: replace(item, history=10)))
    assert [case.name for case in cases] == ["0 at t = 10", "0 at t = 11"]
    case = cases.item(0)
    np.testing.assert_allclose(case.values("x").T, wave([8, 9, 10], [[0.5]]), atol=1e-6)
    np.testing.assert_allclose(case.values("y").T, wave([10], POINTS), atol=1e-6)
    with pytest.raises(ValueError, match="expected frames 1 apart, as in training, got 2"):
        task.cases(trajectories(wave(times, POINTS)[None], 2 * times))


def test_shifts_move_sensors_and_queries_together_along_a_periodic_axis():
    task = Sensors(share=1, shifts=[1]).resolve(DATA)
    batch = task.draw(task.examples(DATA), [0], 999, np.random.default_rng(0))
    offsets = batch.values("query") - task.examples(DATA).item(0).values("query")
    assert offsets[0, 1] > 0.01
    torch.testing.assert_close(offsets, offsets[0, 1] * torch.eye(3)[1].double().expand(441, 3))
    assert torch.equal(batch.values("pos").unique(dim=0), batch.values("query"))
    with pytest.raises(ValueError, match=r"expected axes with a data\.period"):
        fitting.start(task.examples(DATA), "lno", task=task, layout=Layout(period=[None, 2]))


@pytest.mark.parametrize(
    ("options", "places", "changes", "message"),
    [
        (
            {"probes": PROBES},
            np.add(PLACES, [0, 0.03]),
            {},
            r"\(0.1, 0.23\), where inlet was at \(0.1, 0.2",
        ),
        ({"probes": PROBES}, PLACES[:2], {}, "of 3 to 4 probes, as in training, got 2"),
        ({"probes": PROBES, "spares": 0}, PLACES[:3], {}, "of all 4 probes"),
        ({"probes": 3}, PLACES, {}, r"got 4; for so many, train with task.probes=\[3,4\]"),
        ({"probes": 4}, PLACES, {"times": TIMES[:5]}, "got 20 of these 36 readings"),
        ({"probes": 4}, PLACES, {"times": TIMES / 60}, "times from 0 to 0.0333"),
        ({"probes": 4}, PLACES, {"scale": 100}, "u: expected readings near those of training"),
        ({"share": [0.2, 0.5]}, PLACES, {}, "expected readings all over the region"),
        ({"share": [0.2, 0.5]}, POINTS, {"times": TIMES[:4]}, r"to \(0.75, 1, 1\)"),
        ({"sensors": [[0, 0, 0], [2, 1, 1]]}, POINTS[:1], {"times": [0]}, "got none of 1"),
        ({"sensors": [[0, 0, 0]]}, POINTS[1:2], {"times": [0]}, "where sensor 1 was"),
    ],
)
def test_a_model_refuses_readings_unlike_those_of_training(options, places, changes, message):
    with pytest.raises(ValueError, match=message):
        ask(model_for(**options), places, **changes)


@pytest.mark.parametrize(
    "options",
    [{"probes": PROBES}, {"probes": [4, 9], "dropout": 0.1}, {"share": 0.02}, {"strides": [2, 3]}],
)
def test_a_model_takes_all_readings_that_it_was_trained_on(options):
    model, rng = model_for(**options), np.random.default_rng(1)
    for _ in range(40):
        model.check(model.task.draw(model.task.examples(DATA), [0], 4, rng))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probes": [0.2, 0.7]}, "a count, a range"),
        ({"probes": [[0.5, 1.4]]}, r"got P1 at \[0.5, 1.4\], where there are none"),
        ({"probes": [[0.5, 0.5], [0.5, 0.5]]}, "expected distinct places"),
        ({"probes": 4, "spares": 4}, "fewer than there are probes"),
        ({"dead": 1}, "none without task.probes"),
        ({"probes": 4, "window": 10}, "set data.time_axis=0"),
        ({"shifts": [0], "region": [[0, 1]]}, "leave free"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Sensors(**options).resolve(DATA)
