from dataclasses import replace

import numpy as np
import pytest
import torch

from lno_plugin.data import Dataset, Samples
from lno_plugin.inference.intervals import Calibration, half_widths
from lno_plugin.inference.tuning import best_weights
from lno_plugin.io.readings import read_readings
from lno_plugin.surrogate import fitting
from lno_plugin.tasks import Sensors

POS, TIMES = (torch.arange(16.0) / 16).view(1, 16, 1), tuple(np.linspace(0, 1, 9).tolist())
BAND = [[0.25, 0.75]]


def trajectories(count=6):
    """With every other kind of input that a sample can have."""

    def sample():
        tensors = {"pos": POS, "y": torch.randn(1, 16, 9, 1), "x": torch.rand(1, 16, 2)}
        tensors |= {"params": torch.rand(1, 3), "weights": torch.rand(1, 16)}
        return Samples(tensors, {"u": 1}, (16,), TIMES)

    return Dataset.of([sample() for _ in range(count)])


def at(item, pos):
    """A sample's values at (t, x)."""
    return item.y[0, (pos[:, 1] * 16).round().long(), (pos[:, 0] * 8).round().long()]


def drawn(task, data, seed=0):
    return task.draw(task.examples(data), [0], 20, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"share": 0.25}, 20),
        ({"strides": [5, 4]}, 4),
        ({"sensors": [[0.5, 0.51], [0.26, 0.0]]}, 2),
        ({"share": 0.001}, 1),
        ({"share": 1, "dropout": 0.999999}, 1),
    ],
)
def test_sensors_lie_in_the_region_and_read_the_field_there(options, count):
    data = trajectories()
    task = Sensors(region=BAND, faces=[0], **options).resolve(data)
    case, step = task.cases(data).item(0), drawn(task, data)
    for batch in (case, step):
        pos = batch.values("pos")
        assert len(pos) == count
        assert ((pos[:, 0] >= 0.25) & (pos[:, 0] <= 0.75)).all()
        assert torch.equal(batch.values("x"), at(data.item(0), pos))
        assert torch.equal(batch.values("y"), at(data.item(0), batch.values("query")))
    assert case.values("query")[:, 0].tolist() == [0] * 16 + [1] * 16
    assert step.y.shape[1] == 20


def test_patterns_are_redrawn_in_training_and_fixed_by_seed_in_evaluation():
    data = trajectories()
    task = Sensors(share=0.2).resolve(data)

    def evaluated(task, index):
        return task.cases(data).item(index).values("pos").tolist()

    assert evaluated(task, 0) == evaluated(task, 0) != evaluated(task, 1)
    assert evaluated(task, 0) != evaluated(replace(task, seed=1), 0)
    assert not torch.equal(drawn(task, data, 0).values("pos"), drawn(task, data, 1).values("pos"))


def test_noise_and_dropout_have_their_stated_size():
    data = trajectories(40).map(lambda item: item.updated(y=1e5 + 20 * item.y.double()))
    task = Sensors(share=1, noise=0.1, dropout=0.25).resolve(data)
    pairs = zip(task.cases(data), data, strict=True)
    errors = torch.cat([case.values("x") - at(item, case.values("pos")) for case, item in pairs])
    assert errors.std().item() == pytest.approx(2, rel=0.05)
    assert len(errors) == pytest.approx(0.75 * 40 * 144, rel=0.03)


@pytest.mark.parametrize("recover", ["targets", "inputs", "params"])
@pytest.mark.parametrize("training", [False, True])
def test_nothing_outside_the_observed_points_reaches_the_model(recover, training):
    data = trajectories()
    task = Sensors(recover=recover, region=BAND, share=0.1, noise=0.05).resolve(data)
    model = fitting.start(task.examples(data), "lno", task=task)

    def posed(item):
        alone = Dataset.of([item])
        return drawn(task, alone) if training else task.cases(alone).item(0)

    item = data.item(0)
    t, x = (posed(item).values("pos") * torch.tensor([8, 16])).round().long().T
    hidden = {
        name: torch.full_like(v, torch.nan) for name, v in item.tensors.items() if name != "pos"
    }
    hidden["y"][0, x, t] = item.y[0, x, t]
    assert torch.equal(model.predict(posed(item.updated(**hidden))), model.predict(posed(item)))
    hidden["y"][0, x[0], t[0]] += 1
    assert not torch.equal(model.predict(posed(item.updated(**hidden))), model.predict(posed(item)))


def test_samples_with_meshes_of_their_own_get_sensors_among_their_real_points():
    def sample(points):
        pos = torch.rand(1, 30, 2)
        mask = torch.arange(30)[None] < points
        y = torch.cat([pos[..., :1], -pos[..., :1]], -1).where(mask[..., None], torch.nan)
        return Samples({"pos": pos, "y": y, "mask": mask}, {"p": 1, "u": 1})

    data = Dataset.of([sample(10), sample(30)])
    task = Sensors(share=0.5, observe_fields=["u"]).resolve(data)
    batch = task.draw(task.examples(data), [0, 1], 20, np.random.default_rng(0))
    assert batch.tensors["mask"].sum(1).tolist() == [5, 15]
    assert torch.equal(batch.values("x"), -batch.values("pos")[:, :1])
    assert torch.equal(batch.values("y")[:, 0], batch.values("query")[:, 0])


@pytest.mark.parametrize("order", [1, 2])
def test_independent_members_count_by_their_inverse_variance_and_a_worse_copy_not_at_all(order):
    errors = torch.randn(2, 20_000) * torch.tensor([[1.0], [2.0]])
    weights = best_weights(torch.cat([errors, 3 * errors[:1]]), order)
    assert weights == pytest.approx([0.8, 0.2, 0], abs=0.02)


def test_calibrated_intervals_cover_their_share_of_new_values():
    def draw():
        spread = torch.rand(20_000, 2)
        return torch.randn(20_000, 2) * spread * torch.tensor([1, 50]), spread

    calibration = Calibration.fit(10, *draw(), coverage=0.9)
    error, spread = draw()
    half = half_widths([calibration], spread[None], Samples({"pos": torch.zeros(1, 10, 2)}))[0]
    assert (error.abs() <= half).double().mean(0).tolist() == pytest.approx([0.9, 0.9], abs=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y\n0.5,0.25,2\n0.75,0.5,-1\n",
        "\ufeffSensors\r\nU;X (m);Time [s]\r\n2;0,25;0,5\r\n;0,9;0,5\r\n-1;0,5;0,75\r\n",
        "time,Points:0,y\n0.5,0.25,2\n0.75,0.5,-1\n",
    ],
)
def test_readings_are_found_by_their_columns_names(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    [sample] = read_readings(tmp_path / "s.csv", {"y": 1}, dim=2, in_time=True)
    assert sample.values("pos").tolist() == [[0.5, 0.25], [0.75, 0.5]]
    assert sample.values("x").tolist() == [[2], [-1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,0.25,2\n", "expected one column each for t, x"),
        ("t,x,u,v\n0.5,0.25,2,3\n", r"expected 1 column of readings .* got \['u', 'v'\]"),
        ("t,x,u\n0.5,0.25,2\n0.5,0.5,broken\n", "the text 'broken' in row 2"),
        ("t,x,u\n0.5,0.2,1\n0.5,,2\n", "x: expected finite values"),
    ],
)
def test_unclear_readings_are_refused(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_readings(tmp_path / "s.csv", {"y": 1}, dim=2, in_time=True)
