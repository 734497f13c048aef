"""Optima over a run's parameters, where the exact ones are known."""

import numpy as np
import pandas as pd
import pytest

import lno_plugin
from lno_plugin import optimise


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """`cost` has its least at (0.7, 0.4) and another minimum near a = −0.7; `load` is a + b."""
    pos = np.linspace(0, 1, 5)[:, None]
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 150, 1))
    cost = (a**2 - 0.49) ** 2 + 0.02 * (a - 0.7) ** 2 + (b - 0.4) ** 2
    data = {"pos": pos, "a": a, "b": b, "u": cost + 0 * pos.T, "v": 2 * (a + b) * pos.T}
    options = {"quantities": {"cost": {"mean": "u"}, "load": {"integral": "v"}}, "model": "process"}
    out = tmp_path_factory.mktemp("bowl") / "run"
    return lno_plugin.train(data, params=["a", "b"], targets=["u", "v"], out=out, **options)


def test_the_command_writes_each_minimum_with_its_interval(lno, run):
    printed = lno("optimise", f"run={run.folder}", "minimise=cost", "output=best.csv")
    table = pd.read_csv("best.csv")
    np.testing.assert_allclose(table[["a", "b"]], [[0.7, 0.4], [-0.67, 0.4]], atol=0.02)
    assert (table["cost_low"] < table["cost_high"]).all()
    assert "design_2" in printed


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"minimise": "cost", "bounds": {"a": (0.8, 1), "b": 0}}, (0.8, 0)),
        (
            {"minimise": "cost", "bounds": {"a": 0.7}, "constraints": {"load": (None, 0.9)}},
            (0.7, 0.2),
        ),
        ({"minimise": "cost", "bounds": {"b": 0}, "constraints": {"load": 0.25}}, (0.25, 0)),
        ({"match": {"load": 0.3}, "bounds": {"b": 0.5}}, (-0.2, 0.5)),
        ({"maximise": "load", "bounds": {"a": (-3, 3), "b": 0}}, (1, 0)),
        ({"maximise": "load", "bounds": {"a": (0, 1.5), "b": 0}, "novelty": None}, (1.5, 0)),
    ],
)
@pytest.mark.filterwarnings("ignore:unlike the training", "ignore:.*outside the training range")
def test_bounds_constraints_and_novelty_hold(run, options, expected):
    best = optimise(run, starts=2, **options).best
    assert (best["a"].item(), best["b"].item()) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "expected one of minimise=NAME"),
        ({"minimise": "drag"}, r"a quantity among \['cost', 'load'\], got 'drag'"),
        ({"minimise": "cost", "bounds": {"c": 1}}, r"parameters among \['a', 'b'\], got 'c'"),
        ({"minimise": "cost", "bounds": {"a": (1, 0)}}, r"bounds\.a: expected \[LOW,HIGH\]"),
        ({"minimise": "cost", "bounds": {"a": 0, "b": 0}}, "expected something to vary"),
        ({"minimise": "cost", "constraints": {"load": ">1"}}, r"constraints\.load: expected"),
        ({"minimise": "cost", "constraints": {"load": (5, None)}}, "the nearest has load = 1"),
    ],
)
def test_what_cannot_be_found_is_refused(run, options, message):
    with pytest.raises(ValueError, match=message):
        optimise(run, starts=1, **options)


def test_a_run_with_input_fields_is_optimised_for_one_input(lno):
    pos, (height, a) = np.linspace(0, 1, 5)[:, None], np.random.default_rng(0).random((2, 60, 1))
    data = {"pos": pos, "x": height * pos.T, "params": a, "y": (a - height) ** 2 + pos.T}
    run = lno_plugin.train(data, model="process", quantities={"cost": {"mean": "y"}})
    with pytest.raises(ValueError, match="expected input=, the case whose parameters are varied"):
        optimise(run, minimise="cost")
    np.savez("case.npz", x=0.3 * pos.T)
    best = optimise(run, minimise="cost", input="case.npz", starts=1).best
    assert best["params"].item() == pytest.approx(0.3, abs=0.03)
