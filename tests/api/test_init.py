"""Going on from a finished run."""

import numpy as np
import pytest
import torch

import lno_plugin
from lno_plugin import Run, evaluate
from tests.helpers import ROOT, TINY_DARCY, TINY_SIZES, metrics, ramps

ARRAYS = ramps(80)


def rows(indices):
    return ARRAYS | {name: ARRAYS[name][indices] for name in "xy"}


@pytest.fixture(scope="module")
def earlier():
    return lno_plugin.train(rows(slice(40)), model_options=TINY_SIZES, epochs=2)


@pytest.mark.parametrize("split", ["random", "last"])
def test_new_samples_are_added_and_the_old_keep_their_use(earlier, split):
    order = np.random.default_rng(1).permutation(80)
    later = lno_plugin.train(rows(order), init=earlier, epochs=6, split=split)
    for name, sizes in {"train": 65, "val": 7, "test": 8}.items():
        members = order[later.splits.members[name]]
        assert set(members[members < 40]) == set(earlier.splits.members[name])
        assert len(members) == sizes
    assert later.metrics["val"]["rel_l2"] < 0.5 * earlier.metrics["val"]["rel_l2"]
    assert torch.equal(later.model.scalers["y"].scale, earlier.model.scalers["y"].scale)


def test_samples_of_a_run_two_steps_back_are_still_known(earlier):
    later = lno_plugin.train(rows(slice(40, 80)), init=earlier, epochs=1)
    assert evaluate(later, rows(slice(40)))["test"]["samples"] == 4


def test_it_never_ends_worse_than_it_began(earlier):
    later = lno_plugin.train(rows(slice(40)), init=earlier, epochs=1, lr=30)
    assert later.history["val_rel_l2"].iloc[-1] > earlier.metrics["val"]["rel_l2"]
    assert later.metrics["val"] == earlier.metrics["val"]


def test_the_command_goes_on_with_the_runs_own_data_or_with_more(lno, train):
    for name, indices in {"old": slice(40), "new": slice(40, 80)}.items():
        np.savez(name, xy=ARRAYS["pos"], a=ARRAYS["x"][indices], u=ARRAYS["y"][indices])
    train("old.npz", pos="xy", inputs=["a"], targets=["u"], loss="l1", kernel=False, out="a")
    lno("train", "init=a", "train.epochs=4", "train.kernel=false", "out=longer")
    assert metrics("longer")["test"]["rel_l2"] < metrics("a")["test"]["rel_l2"]
    assert Run.open("longer").config["train"]["loss"] == "l1"
    lno("train", "init=a", "data=files", "data.train=[old.npz,new.npz]", "train.epochs=1", "out=b")
    assert metrics("b")["test"]["samples"] == 8
    for option in ("model.n_latents=9", "model=gnot", "task=rollout"):
        assert "as in the run of init" in lno("train", "init=a", option, fails=True)


def test_a_run_in_format_1_can_be_gone_on_from(lno):
    stored = ROOT / "tests/runs/version_1/rollout"
    lno("train", f"init={stored}", "train.epochs=3", "out=run")
    assert metrics("run")["val"]["rel_l2"] < metrics(stored)["val"]["rel_l2"]


def test_samples_that_were_validated_on_never_become_a_test(earlier):
    later = lno_plugin.train(rows(slice(40)), init=earlier, epochs=1, val_size=0, test_size=8)
    assert set(later.splits.members["test"]) == set(earlier.splits.members["test"])


def test_a_comparison_keeps_the_split_of_a_run_in_memory(earlier, lno):
    models = {"fresh": {"model_options": TINY_SIZES}, "more": {"init": earlier}}
    folder = lno_plugin.compare(rows(slice(None)), models, epochs=1).folder
    assert Run.open(folder / "more").uses.items() >= earlier.uses.items()
    with pytest.raises(FileExistsError, match="init="):  # it would be scored on other samples
        lno_plugin.compare(ARRAYS, {"fresh": models["fresh"]}, epochs=1, out=folder)


FRAMES = {"pos": np.linspace(0, 1, 5)[:, None], "y": np.random.default_rng(0).random((9, 20, 5))}


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ({"split": "frames"}, {"split": "frames", "test_size": 0.3}),
        ({"split": "frames"}, {"split": "frames", "val_size": 1}),
        ({"split": "frames"}, {"split": "random"}),
        ({"split": "random"}, {"split": "frames"}),
    ],
)
def test_frames_keep_their_use(train, first, then):
    run = train(FRAMES, time_axis=1, task="rollout", **first)
    more = FRAMES | {"y": np.concatenate([FRAMES["y"], 2 * FRAMES["y"]])}
    with pytest.raises(ValueError, match="as in the earlier run"):
        train(more, init=run, **then)
    assert train(more, init=run, **first).uses.items() >= run.uses.items()
    assert set(train(more, init=run, val_size=0, test_size=0).uses.values()) == {"train"}


def test_generated_samples_are_recognised_after_training_on_their_file(lno, train):
    lno("generate", *TINY_DARCY, "out=all.npz")
    run = train("all.npz", val_size=0, test_size=0)
    darcy = lno_plugin.dataset("darcy", resolution=9, n_train=32, n_val=4, n_test=6)
    found = evaluate(run, darcy)
    assert {name: found[name]["samples"] for name in found} == {"train": 4, "test": 2}
    with pytest.raises(ValueError, match="expected samples in val that have no other use"):
        train(darcy, init=run)
