"""The Gaussian process that follows the network."""

import numpy as np
import onnxruntime
import pytest
import torch

import lno_plugin
from lno_plugin import compare, export, load
from lno_plugin.baselines.inputs import UnsuitableError
from tests.helpers import TINY_SIZES

POS = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), -1).reshape(81, 2)
RNG = np.random.default_rng(0)


def solution(params, amplitude, pos):
    """Linear in the input field's amplitude, and smooth in a parameter that spans decades."""
    decay = np.exp(-pos[:, :1] * np.log(params[:, None]) / 4)
    return 2 + amplitude[:, None] * decay * np.cos(pos[:, 1:])


def family(count=80, rng=RNG):
    params, amplitude = 10 ** rng.uniform(0, 2, (count, 1)), rng.uniform(-1, 1, (count, 1))
    x = amplitude[:, None] * POS[:, :1] + np.zeros((count, 1, 1))
    return {"pos": POS, "x": x, "params": params, "y": solution(params, amplitude, POS)}


@pytest.fixture(scope="module")
def run():
    return lno_plugin.train(family(), epochs=2, model_options=TINY_SIZES)


@pytest.fixture
def case():
    arrays = family(3, np.random.default_rng(1))
    return {name: torch.tensor(arrays[name]) for name in ("x", "pos", "params")}


def network_alone(run, **inputs):
    stage, run.model.stage = run.model.stage, None
    answer = run.model(**inputs)
    run.model.stage = stage
    return answer


def test_it_beats_the_network_on_a_smooth_family_and_both_are_reported(run):
    scores = run.metrics["test"]
    assert scores["rel_l2"] < 1e-4 < 1e-2 < scores["network_alone"]["rel_l2"]


def test_it_answers_between_the_nodes_with_the_right_derivatives(run):
    params, query = torch.tensor([[20.0]]).double(), torch.rand(1, 40, 2).double()
    params.requires_grad_(), query.requires_grad_()
    found = run.model(0.5 * POS[None, :, :1], POS, query, params=params)
    expected = 2 + 0.5 * (-query[..., :1] * params.log() / 4).exp() * query[..., 1:].cos()
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
    ours, true = (torch.autograd.grad(u.sum(), (params, query)) for u in (found, expected))
    torch.testing.assert_close(ours[0], true[0], rtol=0.01, atol=0)
    torch.testing.assert_close(ours[1], true[1], atol=0.01, rtol=0)


def test_order_padding_neighbours_and_other_queries_change_nothing(run, case):
    query = torch.rand(12, 2).double()
    expected, same = run.model(**case, query=query), {"atol": 1e-5, "rtol": 0}
    order = torch.randperm(81)
    x = torch.cat([torch.full((3, 4, 1), torch.nan), case["x"][:, order]], dim=1)
    pos = torch.cat([torch.full((4, 2), torch.nan), case["pos"][order]])
    mask = (torch.arange(85) >= 4).expand(3, -1)
    torch.testing.assert_close(
        run.model(x, pos, query, params=case["params"], mask=mask), expected, **same
    )
    alone = run.model(case["x"][1:2], case["pos"], query[5:7], params=case["params"][1:2])
    torch.testing.assert_close(alone, expected[1:2, 5:7], **same)


def test_decode_and_bind_include_it(run, case):
    query = torch.rand(12, 2).double()
    expected = run.model(**case, query=query)
    torch.testing.assert_close(run.model.decode(run.model.encode(**case), query), expected)
    bound = run.model.bind(case["pos"], query)
    torch.testing.assert_close(bound(case["x"], params=case["params"]), expected)


def test_it_holds_a_little_below_the_range_of_a_parameter_with_a_logarithmic_scale(run):
    params, amplitude = np.array([[0.5]]), np.array([[0.5]])
    found = run.model(0.5 * POS[None, :, :1], params=params)
    np.testing.assert_allclose(found, solution(params, amplitude, POS), atol=2e-3)


def test_it_steps_aside_for_inputs_on_other_points(run, case):
    fewer = case | {"x": case["x"][:, 1:], "pos": case["pos"][1:]}
    torch.testing.assert_close(run.model(**fewer), network_alone(run, **fewer))
    assert (run.model(**case) - network_alone(run, **case)).abs().max() > 0.01


def test_it_steps_aside_for_inputs_unlike_any_that_it_knows(train):
    """Four input fields recur, so validation samples have them too, but a new case does not."""
    fields, params = RNG.normal(size=(5, 81, 1)), RNG.uniform(1, 2, (120, 1))
    x = fields[np.arange(120) % 4]
    y = np.tanh(x * params[:, None]) + 0.3 * RNG.normal(size=x.shape)
    run = train({"pos": POS, "x": x, "params": params, "y": y})
    known, new = ({"x": x[None], "params": [[1.5]]} for x in (fields[0], fields[4]))
    assert (run.model(**known) - network_alone(run, **known)).abs().max() > 0.1
    torch.testing.assert_close(run.model(**new), network_alone(run, **new))


def test_an_input_field_that_never_varies_may_come_in_another_precision(train):
    params = RNG.uniform(1, 5, (40, 1))
    x = np.tile(np.sin(POS[:, :1]), (40, 1, 1))
    run = train(
        {"pos": POS, "x": x, "params": params, "y": solution(params, np.ones((40, 1)), POS)}
    )
    found = run.model(x[:1].astype(np.float32), params=[[2.5]])
    np.testing.assert_allclose(found, solution(np.array([[2.5]]), np.ones((1, 1)), POS), atol=1e-4)


def test_each_field_keeps_it_only_as_far_as_validation_says(train):
    arrays = family(200) | {"noise": 1 + RNG.normal(size=(200, 81, 1))}
    run = train(arrays, targets=["y", "noise"], epochs=3)
    shares = sum(process.shares for process in run.model.stage.processes)
    assert shares.tolist() == pytest.approx([1, 0], abs=0.06)


def test_a_final_fit_keeps_it_without_validation_samples(train, case):
    run = train(family(), val_size=0, test_size=0)
    expected = family(3, np.random.default_rng(1))["y"]
    np.testing.assert_allclose(run.model(**case), expected, atol=1e-3)


def test_it_is_saved_and_exported(run, case, tmp_path):
    run.save(tmp_path / "run")
    inputs = case | {"pos": case["pos"].expand(3, -1, -1), "query": torch.rand(3, 30, 2)}
    inputs = {name: inputs[name].float() for name in ("x", "pos", "query", "params")}
    expected = run.model(**inputs)
    torch.testing.assert_close(load(tmp_path / "run")(**inputs), expected)
    for suffix in ("pt2", "onnx"):
        export(tmp_path / "run", tmp_path / f"model.{suffix}")
    program = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(program(*inputs.values()), expected)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [found] = session.run(["y"], {name: tensor.numpy() for name, tensor in inputs.items()})
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_units_and_offsets_do_not_matter(train):
    arrays = family()
    raw = {"pos": 1e6 + 1e3 * POS, "x": 5 + 1e-6 * arrays["x"], "params": 1e4 * arrays["params"]}
    scores = train(raw | {"y": 2e6 + 0.02 * arrays["y"]}).metrics["test"]
    assert scores["fields"]["y"]["rmse"] < 0.02 * 2e-4


def test_going_on_from_a_run_fits_it_again(run, lno):
    longer = lno_plugin.train(family(160), init=run, epochs=1)
    assert longer.metrics["test"]["rel_l2"] < 1e-4


def test_it_can_be_switched_off_and_says_where_it_does_not_apply(train):
    assert train(family(), kernel=False).model.stage is None
    run = train(family(20) | {"pos": RNG.random((20, 81, 2))})
    assert (run.model.stage, run.config["train"]["kernel"]) == (None, False)


def test_the_process_is_a_model_by_itself(lno, case):
    table = compare(family(), ["process"], epochs=1, out="models").table
    assert "process" in table.to_string()
    expected = family(3, np.random.default_rng(1))["y"]
    np.testing.assert_allclose(load("models/process")(**case), expected, atol=1e-3)
    with pytest.raises(ValueError, match="all points of the training mesh"):
        load("models/process")(case["x"][:, 1:], POS[1:], params=case["params"])
    with pytest.raises(UnsuitableError, match="one mesh"):
        lno_plugin.train(family(20) | {"pos": RNG.random((20, 81, 2))}, model="process")


def test_a_field_that_shrinks_with_a_parameter_is_followed_below_the_range():
    def flow(speeds):
        return speeds[:, None] ** 2 * np.cos(3 * POS[:, :1] + speeds[:, None] / 50)

    speeds, slow = np.geomspace(3, 80, 30)[:, None], np.array([[1.5]])
    run = lno_plugin.train({"pos": POS, "params": speeds, "y": flow(speeds)}, model="process")
    miss = run.model(params=slow).numpy() - flow(slow)
    assert np.linalg.norm(miss) < 0.1 * np.linalg.norm(flow(slow))  # half, without an amplitude
