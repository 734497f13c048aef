from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from lno_plugin import load
from lno_plugin.data import Dataset, Samples
from lno_plugin.tasks import Rollout, SpaceTime
from tests.helpers import TINY, counting, metrics, read_all


def trajectory(**tensors):
    y = torch.from_numpy(counting(1, 3, 6, 2))
    return Samples(
        {"pos": torch.rand(1, 3, 2), "y": y} | tensors, {"y": 2}, (3,), (0, 1, 2, 3, 4, 5)
    )


def test_a_rollout_is_fitted_on_true_windows_and_scored_on_its_own_output():
    task, item = Rollout(window=2, steps=3), trajectory(x=torch.full((1, 3, 1), -1.0))
    examples = task.examples(Dataset.of([item]))
    assert len(examples) == 4
    assert examples.item(3).tensors["x"][0, 0].tolist() == [-1, 6, 7, 8, 9]
    assert examples.item(3).y[0, 0].tolist() == [10, 11]

    def fibonacci(state):
        assert "y" not in state.tensors
        return state.tensors["x"][..., 1:3] + state.tensors["x"][..., 3:]

    case = task.case(item)
    assert task.predict(fibonacci, case)[0, 0].tolist() == [[2, 4], [4, 7], [6, 11]]
    assert case.y[0, 0, :, 0].tolist() == [4, 6, 8]


def test_in_spacetime_each_target_gets_its_own_time_and_place():
    task, item = SpaceTime(window=1), trajectory()
    example = task.examples(Dataset.of([item]))[[0]]
    assert example.tensors["query"][0, 7].tolist() == [3, *item.tensors["pos"][0, 1].tolist()]
    assert example.y[0, 7].tolist() == item.y[0, 1, 3].tolist()
    assert torch.equal(task.predict(lambda unfolded: unfolded.y, task.case(item)), item.y[:, :, 1:])


def waves(samples=24):
    """sin(2π (x - t - phase)), as (samples, frames, points)."""
    pos, time = np.arange(16) / 16, np.arange(8) / 10
    phase = np.random.default_rng(0).random((samples, 1, 1))
    return {"pos": pos, "time": time, "y": np.sin(2 * np.pi * (pos - time[:, None] - phase))}


@pytest.mark.parametrize(("task", "epochs"), [("rollout", 12), ("spacetime", 70)])
def test_both_tasks_learn_a_travelling_wave_and_continue_it(lno, task, epochs):
    arrays = waves()
    np.savez("waves.npz", **arrays)
    data = "data=files", "data.train=waves.npz", "data.time_axis=1"
    out = lno(
        "train", *data, f"task={task}", "task.window=2", *TINY, f"train.epochs={epochs}", "out=run"
    )
    result = metrics("run")["test"]
    assert result["rel_l2"] < 0.2
    assert np.sqrt(np.mean(np.square(result["per_step"]))) == pytest.approx(
        result["rel_l2"], rel=0.2
    )
    assert "test error by step" in out
    assert task == "spacetime" or result["rel_l2"] < result["last_frame"]["rel_l2"] / 5
    assert Image.open("run/prediction.gif").n_frames == len(result["per_step"]) == 6

    np.savez("start.npz", **arrays | {"y": arrays["y"][:3, :2], "time": arrays["time"][:2]})
    np.savez("fine.npz", query=np.arange(32) / 32)
    lno("predict", "run=run", "input=start.npz", "query=fine.npz", "steps=4", "output=a.npz")
    answer = read_all("a.npz")
    np.testing.assert_allclose(answer["time"], arrays["time"][2:6])
    np.testing.assert_allclose(answer["y"][:, :, ::2, 0], arrays["y"][:3, 2:6], atol=0.5)
    lno("predict", "run=run", "input=start.npz", "steps=2", "output=series/u.vtu")
    assert {f.name for f in Path("series").iterdir()} == {
        f"u_{i}_000{t}.vtu" for i in range(3) for t in (0, 1)
    }


def test_a_cylinder_flow_rollout_stands_beside_its_baselines(lno, real_data):
    data = "data=ezyrb_flow", f"data.folder={real_data}/ezyrb-flow"
    lno("train", *data, "task=rollout", "task.window=10", *TINY, "train.epochs=1", "out=run")
    result = metrics("run")["test"]
    assert len(result["per_step"]) == 10
    u = np.load(real_data / "ezyrb-flow/snapshots_vy.npy")
    repeated = result["last_frame"]["fields"]["snapshots_vy"]["rel_l2"]
    assert repeated == pytest.approx(np.linalg.norm(u[49:] - u[48]) / np.linalg.norm(u[49:]))
    assert result["recurrence"]["rel_l2"] < result["last_frame"]["rel_l2"] / 2
    assert load("run").description.axes == [0, 1]
    assert "last frame" in lno("evaluate", "run=run")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("data.time_axis=1", "expected task=rollout, task=spacetime or"),
        ("data.time_axis=1 task=rollout task.window=8", "expected at least 9 frames"),
        ("data.time_axis=1 task=rollout data.times=uneven", "expected evenly spaced times"),
        ("data.time_axis=0 task=rollout", "set data.sample_axis=none"),
    ],
)
def test_mistakes_in_time_are_named(lno, options, message):
    np.savez("a.npz", **waves(), uneven=np.arange(8) ** 2)
    assert message in lno("train", "data=files", "data.train=a.npz", *options.split(), fails=True)
