"""No figure looks better than the model is."""

import shutil

import numpy as np
import pytest
import torch
import yaml

from lno_plugin import Run, dataset, evaluate
from lno_plugin.evaluation.errors import Errors
from lno_plugin.reports.table import format_error, format_metrics
from lno_plugin.runs.migration import fingerprint_1
from tests.helpers import ramps, whole

ARRAYS = ramps(30)


def rows(indices, arrays=ARRAYS):
    return arrays | {name: arrays[name][indices] for name in "xy"}


def test_every_channel_is_learnt_whatever_its_unit_and_is_reported(train):
    pos, params = np.linspace(0, 1, 16)[:, None], np.random.default_rng(0).uniform(1, 2, (60, 2))
    large, small = 1e3 * params[:, :1] * pos.T, 1e-3 * params[:, 1:] * np.cos(6 * pos.T)
    run = train({"pos": pos, "params": params, "y": np.dstack([large, small])}, epochs=15)
    channels = run.metrics["test"]["fields"]["y"]["channels"]
    assert max(channel["rel_l2"] for channel in channels) < 0.05

    test = whole(run.splits.samples["test"])
    blind = {"test": Errors().add(test.y * torch.tensor([0.95, 0]), test).summary()}
    assert format_error(blind) == "Test error: 5.00 %, but 100 % in y:1"
    assert format_metrics(blind).splitlines()[3].split()[:3] == ["test", "y:1", "100"]


def test_a_channel_of_zeros_does_not_drown_a_small_field(train):
    y = np.dstack([1e-6 * ARRAYS["y"], 0 * ARRAYS["y"]])
    assert train(ARRAYS | {"y": y}, epochs=15).metrics["test"]["rel_l2"] < 0.1


def test_copies_of_a_sample_fall_in_one_split():
    twice = rows([*range(30), *range(30)])
    members = dataset("files", train=twice).read().members
    assert [len(members[name]) for name in ("train", "val", "test")] == [48, 6, 6]
    assert all({(i + 30) % 60 for i in members[name]} == {*members[name]} for name in members)


def test_copies_of_test_samples_are_not_trained_on_in_any_precision():
    test = {name: array.astype(float) for name, array in rows([3, 4]).items()}
    splits = dataset("files", train=ARRAYS, test=test).read()
    assert (splits.members["unused"], len(splits.samples["test"])) == ([3, 4], 2)


def test_samples_that_differ_only_beside_a_large_offset_are_no_copies():
    data = {"pos": ARRAYS["pos"], "y": 1e9 + ARRAYS["y"].astype(float)}
    assert len(dataset("files", train=data).read().uses) == 30


def test_evaluate_finds_its_test_samples_in_a_reordered_file(train):
    np.savez("a.npz", **ARRAYS)
    run = train("a.npz", out="run")
    np.savez("a.npz", **rows(np.random.default_rng(1).permutation(30)))
    assert evaluate("run")["test"]["rel_l2"] == pytest.approx(run.metrics["test"]["rel_l2"])
    with pytest.raises(ValueError, match=r"data\.test_size: expected 0\.1, as in training"):
        evaluate("run", test_size=0.5)


def test_evaluate_calls_samples_by_their_use(train):
    run = train(ARRAYS)
    found = evaluate(run, rows(np.arange(30)[::-1]))
    assert {name: found[name]["samples"] for name in found} == {"train": 24, "val": 3, "test": 3}
    assert found["test"]["rel_l2"] == pytest.approx(run.metrics["test"]["rel_l2"])


def test_a_trajectory_whose_early_frames_were_trained_on_is_no_test(train):
    y = np.random.default_rng(0).random((1, 20, 5))
    data = {"pos": np.linspace(0, 1, 5)[:, None], "y": y}
    run = train(data, time_axis=1, task="rollout", split="frames")
    assert evaluate(run, data).keys() == {"train"}


def to_format_1(run):
    config = run.config | {"fingerprint": fingerprint_1(run.splits.samples["train"])}
    (run.folder / "config.yaml").write_text(yaml.safe_dump(config))
    (run.folder / "samples.json").unlink()


def test_a_run_in_format_1_knows_how_its_frames_were_split(train):
    np.savez(
        "a.npz", pos=np.linspace(0, 1, 5)[:, None], y=np.random.default_rng(0).random((2, 20, 5))
    )
    run = train("a.npz", time_axis=1, task="rollout", split="frames", out="run")
    to_format_1(run)
    assert evaluate("run")["test"]["rel_l2"] == pytest.approx(run.metrics["test"]["rel_l2"])
    with pytest.raises(ValueError, match=r"earlier run \(frames 16 train, 2 val, 2 test\)"):
        train(init="run", test_size=5)


def test_a_run_in_format_1_knows_its_samples_while_its_data_is_unchanged(train):
    np.savez("a.npz", **ARRAYS)
    run = train("a.npz", out="run")
    to_format_1(run)
    assert Run.open("run").uses_among(run.splits) == run.uses
    assert evaluate("run", shutil.copy("a.npz", "b.npz"))["test"]["samples"] == 3
    np.savez("a.npz", **rows(np.arange(30)[::-1]))
    with pytest.raises(ValueError, match="it has changed"), pytest.warns(match="recognised"):
        evaluate("run")
    with pytest.warns(match="cannot be recognised"):
        evaluate("run", "b.npz")
    with pytest.warns(match="cannot be recognised"):
        train("b.npz", init="run")


@pytest.mark.parametrize(
    ("split", "name", "change"),
    [
        ("train", "pos", np.flipud),
        ("train", "y", np.negative),
        ("val", "y", np.flipud),
        ("test", "x", lambda x: x + 1e-6),
    ],
)
def test_the_fingerprint_changes_with_anything(split, name, change):
    data = {"train": rows(slice(20)), "val": rows(slice(20, 25)), "test": rows(slice(25, 30))}
    before = dataset("files", **data).read().fingerprints()
    data[split] |= {name: change(data[split][name])}
    after = dataset("files", **data).read().fingerprints()
    assert [key for key in before if before[key] != after[key]] == [split]
