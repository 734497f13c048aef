"""Folds, intervals, novelty, and the choice of what to simulate next."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import lno_plugin
from lno_plugin import Run, dataset, load
from lno_plugin.data import Dataset, Samples
from lno_plugin.datasets.folds import folds_of
from lno_plugin.inference.novelty import Novelty
from lno_plugin.surrogate import fitting
from lno_plugin.tasks import Steady
from tests.helpers import TINY_SIZES, ramps, read_all

POS = np.linspace(0, 1, 21)[:, None]
TOP = {"top": {"max": "y"}}


def waves(count, seed=0):
    """Two parameters to a field that a process learns roughly from a hundred samples."""
    a, b = np.random.default_rng(seed).uniform(1, 2, (2, count, 1))
    return {"pos": POS, "a": a, "b": b, "y": b * np.abs(np.sin(4 * a * POS.T + b))}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = {"params": ["a", "b"], "model": "process", "val_size": 80, "quantities": TOP}
    out = tmp_path_factory.mktemp("folds") / "run"
    return lno_plugin.train(waves(170), test=waves(200, 1), folds=3, out=out, **options)


def test_intervals_hold_their_share_of_new_values(run):
    model, new = load(run.folder), waves(300, 2)
    params = np.hstack([new["a"], new["b"]])
    (low, high), y = model.interval(params=params), torch.from_numpy(new["y"])[..., None]
    assert ((low <= y) & (y <= high)).double().mean() == pytest.approx(0.9, abs=0.04)
    errors, widths = (model(params=params) - y).abs().flatten(), (high - low).flatten()
    assert errors[widths > widths.median()].mean() > 2 * errors[widths < widths.median()].mean()

    found, top = Run.open(run.folder).assess(params=params), y.amax((1, 2))
    is_inside = (found.low["top"] <= top) & (top <= found.high["top"])
    assert is_inside.double().mean() == pytest.approx(0.9, abs=0.07)
    assert run.metrics["test"]["fields"]["y"]["covered"] == pytest.approx(0.9, abs=0.04)
    assert lno_plugin.evaluate(run.folder, waves(200, 1))["test"] == run.metrics["test"]


def test_each_training_sample_is_scored_by_the_member_that_never_saw_it(run):
    crossed = run.errors[run.errors["split"].str.startswith("fold")]
    assert crossed["name"].is_unique
    assert crossed["split"].value_counts().tolist() == [30, 30, 30]
    assert run.metrics["folds"]["rel_l2"] == pytest.approx(crossed["rel_l2"].mean())
    data = waves(170)
    for number, member in enumerate(run.model.members, 1):
        own = crossed[crossed["split"] == f"fold-{number}"]
        rows = own["name"].astype(int)
        answers = member(params=np.hstack([data["a"], data["b"]])[rows])[..., 0].numpy()
        errors = np.linalg.norm(answers - data["y"][rows], axis=1)
        np.testing.assert_allclose(
            errors / np.linalg.norm(data["y"][rows], axis=1), own["rel_l2"], 1e-3
        )
        assert len(member.stage.processes[0].known) == 60


def test_the_command_writes_intervals_and_names_strange_cases(lno, run):
    Path("new.csv").write_text("name,a,b\nusual,1.5,1.5\nodd,1.5,2.1\n")
    with pytest.warns(
        UserWarning, match=r"1 of 2\n  odd: novelty .* b = 2.1, outside the training"
    ):
        lno_plugin.predict(run.folder, "new.csv", "out.npz", summary="summary.csv")
    table, fields = pd.read_csv("summary.csv"), read_all("out.npz")
    assert list(table) == ["name", "a", "b", "top", "top_low", "top_high", "novelty", "strange"]
    assert table["novelty"][0] < 1 < table["novelty"][1]
    np.testing.assert_allclose(table["top"], fields["y"].max((1, 2)), 1e-6)
    np.testing.assert_allclose(
        fields["y_high"][0], run.model.interval(params=[[1.5, 1.5]])[1][0], 1e-5
    )
    assert "usual  1.5  1.5" in lno("predict", f"run={run.folder}", "input=new.csv")


def test_a_run_with_folds_is_exported_whole(lno, run):
    lno_plugin.export(run.folder, "all.pt2")
    pos, params = torch.tensor(POS).float()[None], torch.tensor([[1.2, 1.7]])
    found = torch.export.load("all.pt2").module()(pos, pos, params)
    torch.testing.assert_close(found, run.model(params=params).float(), atol=1e-4, rtol=0)


def test_an_interrupted_cross_validation_ends_as_an_unbroken_one(train):
    steps = []

    def interrupt(step):
        steps.append(step)
        if len(steps) == 6:  # in the second fold
            raise KeyboardInterrupt

    options = {"folds": 2, "epochs": 2, "kernel": False}
    with pytest.raises(KeyboardInterrupt):
        train(ramps(20), out="run", callbacks=[interrupt], **options)
    resumed = train(ramps(20), out="run", callbacks=[interrupt], **options)
    assert len(steps) == 9
    assert not list(Path("run").glob("**/checkpoint*"))
    whole = train(ramps(20), **options)
    whole.save("saved")
    for model in (resumed.model, load("saved")):
        torch.testing.assert_close(model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    with pytest.raises(ValueError, match="init: expected runs without folds"):
        train(ramps(20), init=whole)


def test_related_samples_share_a_split_and_a_fold():
    data = waves(60) | {"family": np.arange(60) % 12}
    splits = dataset("files", train=data, params=["a", "b"], groups="family").read()
    train = splits.samples["train"]
    parts = [train.subset(fold) for fold in folds_of(train, 4, seed=0)]
    parts += [splits.samples["val"], splits.samples["test"]]
    families = [{int(item.name) % 12 for item in part} for part in parts]
    assert sum(map(len, families)) == 12
    assert sum(map(len, parts)) == 60
    with pytest.raises(ValueError, match="folds: expected at most 9, the number of distinct"):
        folds_of(train, 10, seed=0)
    with pytest.raises(ValueError, match=r"data\.groups: expected a name among"):
        dataset("files", train=data, groups="typo").read()


def test_few_ordinary_cases_are_strange_and_none_that_was_validated_on(run):
    assert run.metrics["test"]["strange"] <= 20
    assert run.metrics["val"]["strange"] == 0


def test_input_fields_of_another_kind_are_strange_on_any_mesh(train):
    rng = np.random.default_rng(0)

    def sines(count, pos, waves=(1, 2)):
        return rng.normal(size=(count, 2)) @ np.sin(np.pi * np.outer(waves, pos))

    x = sines(80, POS)
    run = train(
        {"pos": POS, "load": x, "y": x.cumsum(1)},
        inputs=["load"],
        model="process",
        model_options={},
    )
    finer = np.linspace(0, 1, 41)[:, None]
    assert (run.assess(sines(50, finer)[..., None], finer).novelty > 1).sum() <= 5
    assert (run.assess(sines(9, POS, (5, 6))[..., None], POS).novelty > 1).all()
    spiked = x[:1, :, None] + 1.5 * (POS == 0.25)
    assert run.assess(spiked, POS).strange == ["the inputs near (0.25)"]
    assert run.assess(x[:1, :, None], POS * 0.5).novelty > 1
    np.savez("two.npz", pos=POS, load=np.ones((3, 21, 2)))
    with pytest.raises(ValueError, match="in_channels=1"):
        lno_plugin.predict(run, "two.npz")


def test_other_shapes_and_reversed_ones_are_strange():
    rng = np.random.default_rng(0)

    def closed(points):
        return np.stack([points, np.roll(points, -1, axis=0)], axis=1)

    def egg(count=40):
        t, (length, taper) = np.arange(count) / count * 2 * np.pi, rng.uniform([1, 0.2], [1.5, 0.4])
        return closed(np.c_[length * np.cos(t), np.sin(t) * (1 + taper * np.cos(t)) / 2])

    walls = [egg() for _ in range(60)]
    samples = [{"pos": w.mean(1), "wall": w, "y": w[:, 0, 0]} for w in walls]
    train, val, _ = dataset("files", train=samples).read().samples.values()
    task = Steady().resolve(train)
    novelty = Novelty.fit(fitting.start(task.examples(val), "lno", TINY_SIZES, task), train, val)

    def of(walls):
        return novelty(Dataset.of([Samples({}, wall=wall) for wall in walls]))

    assert (of([egg(200) for _ in range(20)])[0] > 1).sum() <= 2  # however finely they are meshed
    assert (of([egg() * [-1, 1] for _ in range(5)])[0] > 1).all()
    box, [reason] = of([closed(np.array([[1, 0.5], [-1, 0.4], [-1, -0.4], [1, -0.5]]))])
    assert box > 1
    assert "shape" in reason


def test_the_ranking_fills_the_gaps_and_repeats_nothing(lno):
    params = np.r_[np.linspace(0, 1, 15), np.linspace(4, 5, 15)][:, None]
    run = lno_plugin.train({"pos": POS, "params": params, "y": params + POS.T}, model="process")
    np.savez("candidates.npz", params=np.array([0.5, 2.5, 2.5, 1.7, 4.5])[:, None])
    with pytest.warns(UserWarning, match="unlike the training data"):
        lno_plugin.predict(run, "candidates.npz", summary="next.csv", rank=2)
    ranks = [line.rpartition(",")[2] for line in Path("next.csv").read_text().splitlines()]
    assert ranks == ["rank", "", "1", "", "2", ""]


def test_a_run_from_before_novelty_still_predicts(lno, run):
    shutil.copytree(run.folder, "old")
    Path("old/trust.safetensors").unlink()
    Path("new.csv").write_text("a,b\n1.5,1.5\n")
    assert lno_plugin.predict("old", "new.csv").summary["novelty"].isna().all()
    Path("old/folds.json").write_text(json.dumps({"format_version": 2}))
    assert "folds.json is damaged" in lno("predict", "run=old", "input=new.csv", fails=True)
