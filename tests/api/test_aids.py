"""What every model gets: logarithmic scales, periods, increments and mirror images."""

import numpy as np
import onnxruntime
import pytest
import torch

import lno_plugin
from lno_plugin import Rollout, SpaceTime, dataset, export, load
from lno_plugin.runs.experiment import Experiment
from lno_plugin.runs.plan import prepare
from tests.helpers import TINY_SIZES, ramps

RNG = np.random.default_rng(0)
LINE = np.arange(32)[:, None] / 32
GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 5)] * 2, indexing="ij"), -1).reshape(25, 2)


def plan_for(data, **options):
    return prepare(Experiment.of(data, epochs=1, model_options=TINY_SIZES, **options))


def drifting(samples=12, frames=8):
    phases = RNG.random((samples, 1, 1, 1)) - 0.02 * np.arange(frames)[:, None, None]
    return {"pos": LINE, "y": np.sin(2 * np.pi * (LINE + phases))}


def test_only_positive_values_that_fill_decades_get_a_logarithmic_scale():
    shape = (100, 25)
    decades, falling_to_zero = 10 ** RNG.uniform(-3, 3, shape), RNG.uniform(1e-6, 1, shape)
    fields = np.stack([falling_to_zero, decades, decades - 1, RNG.uniform(1, 20, shape)], -1)
    params = np.stack([RNG.uniform(1, 5, 100), RNG.uniform(1, 100, 100)], -1)
    arrays = {"pos": GRID, "x": fields, "y": fields[::-1], "params": params}
    logs = plan_for(arrays).surrogate.description.logs
    channels = {name: [log.channel for log in each] for name, each in logs.items()}
    assert channels == {"x": [1], "y": [1], "params": [1]}
    assert not plan_for(arrays, logs=False).surrogate.description.logs


@pytest.mark.filterwarnings("ignore:.*training range")
def test_such_a_field_is_learnt_better_and_stays_positive_whatever_the_input(train):
    params = 10 ** RNG.uniform(-2, 2, (100, 1))
    arrays = {"pos": GRID, "params": params, "y": params[:, None] * (1 + GRID[:, :1])}
    plain, run = (
        train(arrays, epochs=8, kernel=False, logs=logs, out=f"{logs}") for logs in (False, True)
    )
    assert run.metrics["test"]["rel_l2"] < plain.metrics["test"]["rel_l2"] / 3
    answers = load("True")(params=[[-5.0], [0.0], [1.0], [1e12]])
    assert ((answers > 0) & answers.isfinite()).all()
    # The answers are float64, but the network rounds to float32, and otherwise in a batch.
    torch.testing.assert_close(answers[2].float(), run.model(params=[[1.0]])[0].float())


def test_a_run_with_a_period_repeats_exactly(train):
    arrays = drifting()
    model = train(arrays, task=Rollout(window=2), time_axis=1, period=[1]).model
    frames, query = arrays["y"][:2, :2], RNG.random((9, 1))
    expected = model.rollout(frames, LINE, query, steps=2)
    moved = model.rollout(frames, LINE + RNG.integers(-2, 3, LINE.shape), query + 3, steps=2)
    assert model.model.periodic == [True]
    torch.testing.assert_close(moved, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("period", "message"), [([0.5], "extent"), ([1, 1], "1 axes"), (1, "1 axes")]
)
def test_a_period_that_cannot_be_is_refused(period, message):
    with pytest.raises(ValueError, match=message):
        plan_for(drifting(), task="rollout", time_axis=1, period=period)


def test_time_is_no_periodic_axis_of_a_generator():
    data = dataset("burgers", resolution=12, frames=9, viscosity=0.1, n_train=4, n_val=1, n_test=1)
    assert plan_for(data, task="spacetime").surrogate.model.periodic == [False, True]


def test_a_network_that_answers_zero_repeats_the_latest_frame_at_any_query(train, tmp_path):
    run = train(drifting(), task=Rollout(window=2), time_axis=1, period=[1], kernel=False)
    for parameter in run.model.model.network.head.parameters():
        parameter.zero_()
    inputs = {
        "x": np.sin(2 * np.pi * (LINE + np.array([0.3, 0.1]))),
        "pos": LINE,
        "query": RNG.random((9, 1)),
    }
    inputs = {name: array[None].astype(np.float32) for name, array in inputs.items()}
    expected = np.sin(2 * np.pi * (inputs["query"] + 0.1))
    np.testing.assert_allclose(run.model(**inputs), expected, atol=2e-3)
    export(run, "model.onnx")
    [exported] = onnxruntime.InferenceSession("model.onnx").run(["y"], inputs)
    np.testing.assert_allclose(exported, expected, atol=2e-3)


def test_frames_that_do_not_resemble_each_other_are_not_stepped_by_increments():
    noise = {"pos": LINE, "y": RNG.normal(size=(12, 8, 32, 1))}
    assert not plan_for(noise, task="rollout", time_axis=1).surrogate.description.increments


@pytest.mark.parametrize("model", ["fno", "transolver"])
def test_models_without_queries_take_time_as_a_coordinate(model, lno):
    speed = RNG.random((30, 1, 1))
    y = 1 + speed[:, None] * np.arange(4)[:, None, None] * GRID[:, :1]
    arrays = {"pos": GRID, "x": speed + 0 * GRID[:, :1], "y": y}
    sizes = {"n_modes": 4, "hidden_channels": 16} if model == "fno" else {}
    options = {"task": SpaceTime(window=0), "time_axis": 1, "kernel": False}
    run = lno_plugin.train(arrays, model=model, model_options=sizes, epochs=15, **options)
    assert run.metrics["test"]["rel_l2"] < run.metrics["test"]["training_mean"]["rel_l2"] / 2
    assert run.model.rollout(x=arrays["x"][:2]).shape == (2, 4, 25, 1)


def flow(centre, pos):
    """The pressure, velocity and vorticity of a vortex, whose mirror image turns the other way."""
    offsets, strength = pos - centre[:, None, :2], centre[:, None, 2:]
    bump = np.exp(-(offsets**2).sum(-1, keepdims=True))
    velocity = strength * bump * offsets[..., ::-1] * [-1, 1]
    return {"p": -(strength**2) * bump, "U": velocity, "curl": strength * bump}


@pytest.mark.parametrize("pos", [GRID - 0.5, RNG.random((25, 2))])
def test_mirror_images_are_solutions_too(pos):
    params = RNG.uniform(-0.5, 0.5, (10, 3))
    arrays = {"pos": pos, "cx": params[:, :1], "cy": params[:, 1:2], "turn": params[:, 2:]}
    roles = {"inputs": ["U"], "targets": ["p", "curl"], "params": ["cx", "cy", "turn"]}
    declared = {
        "mirrors": [["x", 0], ["x", "y"]],
        "vectors": ["U", ["cx", "cy"]],
        "odd": ["curl", "turn"],
    }
    plan = plan_for(arrays | flow(params, pos), **roles, **declared)
    assert len(plan.mirrored) == 8 * len(plan.examples)
    assert len({tuple(image.tensors["params"][0].tolist()) for image in plan.mirrored}) == 64
    for image in plan.mirrored:
        given = {name: tensor.numpy() for name, tensor in image.tensors.items()}
        true = flow(given["params"], given["pos"])
        np.testing.assert_allclose(given["x"], true["U"], atol=1e-6)
        np.testing.assert_allclose(given["y"], np.dstack([true["p"], true["curl"]]), atol=1e-6)
    shares_its_mesh = len(plan.mirrored[range(64)].tensors["pos"]) == 1
    assert shares_its_mesh == (pos.min() < 0)


def test_an_epoch_takes_one_image_of_each_sample(train):
    data = ramps(20)
    steps = [
        train(data, mirrors=mirrors).metrics["training"]["step"] for mirrors in ([], [["x", 0.5]])
    ]
    assert steps == [4, 4]


def test_a_mirrored_wall_has_mirrored_features():
    data = dataset(
        "potential_flow", resolution=80, n_train=2, n_val=1, n_test=1, mirrors=[["y", 0]]
    )
    plan = plan_for(data)
    own, image = (plan.mirrored.item(index).tensors["query_features"][0, :, :3] for index in (0, 2))
    torch.testing.assert_close(image, own * torch.tensor([1, -1, 1]), atol=0.1, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mirrors": [["z", 0]]}, "planes on the axes x, y"),
        ({"mirrors": ["x", 0]}, "planes on the axes"),
        ({"mirrors": [["x", 0], ["x", 1]]}, "through one point"),
        ({"mirrors": [["x", 0]]}, "data.vectors: expected those of U, p"),
        ({"mirrors": [["x", 0]], "vectors": ["p"]}, "a component for each axis"),
        ({"mirrors": [["x", 0]], "vectors": [], "odd": ["w"]}, "data.odd: expected names"),
    ],
)
def test_symmetries_that_are_not_clear_are_refused(options, message):
    arrays = {"pos": GRID} | flow(RNG.random((10, 3)), GRID)
    with pytest.raises(ValueError, match=message):
        plan_for(arrays, targets=["U", "p"], **options)
