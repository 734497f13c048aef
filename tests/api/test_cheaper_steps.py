"""A trunk that learns in few steps, its remembered work, and compiled steps."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch

from lno_plugin import LNO, train
from lno_plugin.nn.fast import compiler
from tests.helpers import TINY_SIZES, ramps

OPTIONS = {"epochs": 2, "model_options": TINY_SIZES, "kernel": False, "device": "cpu"}


def test_the_trunk_learns_in_every_eighth_step_and_is_thawed_afterwards():
    model = LNO(in_channels=1, out_channels=1, pos_dim=2, **TINY_SIZES)
    trunk, places = model.network.trunk, []
    trunk.frequencies.requires_grad_(False)
    note = [lambda step: places.append(trunk.places.clone())]
    train(ramps(), model=model, epochs=2, device="cpu", callbacks=note)
    moved = [n for n in range(1, len(places)) if not torch.equal(places[n], places[n - 1])]
    assert moved == [8, 16, 24]
    assert (trunk.places.requires_grad, trunk.frequencies.requires_grad) == (True, False)


def test_a_frozen_trunks_work_is_kept_until_anything_that_it_depends_on_changes(monkeypatch):
    model = LNO(in_channels=1, out_channels=1, pos_dim=2, **TINY_SIZES)
    trunk, calls = model.network.trunk.requires_grad_(False), []
    monkeypatch.setattr(trunk, "couple", partial(counted, trunk.couple, calls))
    x, pos, weights = torch.randn(3, 20, 1), torch.rand(20, 2), torch.rand(20)

    def computes_anew():
        expected = deepcopy(model).eval()(x, pos, weights=weights)
        calls.clear()
        torch.testing.assert_close(model(x, pos, weights=weights), expected)
        return bool(calls)

    assert computes_anew()
    x.add_(1)
    assert not computes_anew()
    for changed in (pos, weights[:5], trunk.places, trunk.spacing):
        changed.mul_(0.8)
        assert computes_anew()
        assert not computes_anew()
    pos.requires_grad_()
    assert computes_anew()


def counted(function, calls, *arguments):
    calls.append(arguments)
    return function(*arguments)


def losses(**options):
    return train(ramps(), **OPTIONS, **options).history["train_loss"]


def test_only_usual_steps_are_compiled_and_they_learn_the_same(monkeypatch):
    calls = []
    monkeypatch.setattr(compiler, "_compiled_call", lambda: partial(counted, compiler._call, calls))
    np.testing.assert_array_equal(losses(compile=True, batch_size=5), losses(batch_size=5))
    # Of 20 steps, 2 have a short batch, and the trunk learns in 3, the warm-up's among them.
    assert len(calls) == 15


def test_without_a_compiler_the_steps_run_as_they_are(monkeypatch):
    def no_compiler():
        raise RuntimeError("No working C++ compiler found")

    monkeypatch.setattr(compiler, "_compiled_call", no_compiler)
    np.testing.assert_array_equal(losses(compile=True), losses())


@pytest.mark.parametrize(
    ("minutes", "meshes", "expected"),
    [(2, "own", False), (30, "own", True), (30, "ragged", False), (30, "shared", False)],
)
def test_long_runs_on_changing_points_of_one_shape_are_compiled(minutes, meshes, expected):
    rng = np.random.default_rng(0)
    positions = {
        "own": rng.random((40, 20, 2)),
        "ragged": [rng.random((n, 2)) for n in range(20, 60)],
        "shared": [rng.random((20, 2))] * 40,
    }
    data = [
        {"pos": pos, "x": rng.random((len(pos), 1)), "y": rng.random((len(pos), 1))}
        for pos in positions[meshes]
    ]
    stop = [lambda step: True]
    run = train(data, minutes=minutes, model_options=TINY_SIZES, device="cpu", callbacks=stop)
    assert run.config["train"]["compile"] is expected
