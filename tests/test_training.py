from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from lno_plugin.cli.config import compose
from lno_plugin.data import Dataset, Samples
from lno_plugin.data.scaling import Scaler
from lno_plugin.evaluation.errors import Errors
from lno_plugin.surrogate import fitting
from lno_plugin.tasks import Rollout, Steady
from lno_plugin.training import job, muon, optimiser, settings
from lno_plugin.training.batches import Batches
from lno_plugin.training.losses import RelativeLoss
from lno_plugin.training.plain import fit
from lno_plugin.training.ranks import Ranks
from lno_plugin.training.sizing import default_sizes

DEFAULTS = settings.Settings(**compose("train", ["train.device=cpu", "train.lr=1e-2"])["train"])


def samples(y, fields=None, **more):
    tensors = {"pos": torch.rand(1, y.shape[1], 2), "y": y} | more
    return Samples(tensors, fields or {"y": y.shape[-1]})


def dataset(batch):
    return Dataset.of([batch[i : i + 1] for i in range(len(batch))])


def score(prediction, batch):
    return Errors().add(prediction, batch).summary()


def test_errors_are_per_sample_and_per_field():
    y = torch.tensor([[[3.0, 1e5], [4, 1e5]], [[0, 1e5], [1, 1e5]]])
    prediction = y + torch.tensor([[[0.0, 0], [1, 0]], [[0, 0], [-1, 0]]])
    result = score(prediction, samples(y, {"shear": 1, "p": 1}))
    assert result["fields"]["shear"] == pytest.approx(
        {"rel_l2": 0.6, "rmse": 0.5**0.5, "max_error": 1}
    )
    assert result["rel_l2"] == pytest.approx(0.3)


def test_padding_and_all_zero_samples_leave_errors_and_loss_finite():
    y = torch.tensor([[2.0, torch.nan], [0, 0]])[..., None]
    batch = samples(y, mask=torch.tensor([[True, False], [True, True]]))
    prediction = torch.ones(2, 2, 1, requires_grad=True)
    expected = {"rel_l2": 0.5, "rmse": 1, "max_error": 1}
    assert score(prediction, batch)["fields"]["y"] == pytest.approx(expected)
    assert score(prediction[1:], batch[[1]])["rel_l2"] is None
    RelativeLoss(Scaler(1), batch.fields)(prediction, batch, Ranks()).sum().backward()
    assert prediction.grad.isfinite().all()


def test_a_nan_prediction_is_not_left_out_of_the_error():
    y = torch.ones(2, 3, 1)
    assert score(y * torch.tensor([1, torch.nan]).view(2, 1, 1), samples(y))["rel_l2"] == torch.inf


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e5)])
def test_predicting_the_mean_costs_one_in_any_unit(scale, offset):
    batch = samples(torch.randn(8, 500, 1).double() * scale + offset)
    scaler = Scaler(1)
    for part in batch.values("y").split(1500):
        scaler.observe(part)
    assert scaler.scale.item() == pytest.approx(batch.y.std(correction=0).item(), rel=1e-9)
    loss = RelativeLoss(scaler, batch.fields)(
        scaler.shift.expand_as(batch.y), batch, Ranks()
    ).mean()
    assert loss.item() == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("bf16", [False, True])
def test_muon_takes_the_steps_of_torchs_own_optimisers(monkeypatch, bf16):
    monkeypatch.setattr(muon, "has_fast_bf16", lambda device: bf16)
    ours = torch.nn.Sequential(*(torch.nn.Linear(*n) for n in [(16, 48), (48, 16), (16, 48)]))
    theirs, start = deepcopy(ours), parameters_to_vector(ours.parameters())
    optimisers = [
        optimiser.make_optimiser(ours, 1e-2, 0.1),
        torch.optim.Muon([layer.weight for layer in theirs], 1e-2, 0.1),
        torch.optim.AdamW([layer.bias for layer in theirs], 2.5e-3, (0.9, 0.95), weight_decay=0),
    ]
    for size in (1, 1e-3, 1):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad = size * torch.randn_like(mine)
            other.grad = mine.grad.clone()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1)
        for each in optimisers:
            each.step()
    found, expected = (parameters_to_vector(m.parameters()) - start for m in (ours, theirs))
    assert (found - expected).norm() < 0.03 * expected.norm()


def test_a_restored_optimiser_follows_later_rates_and_keeps_its_state():
    def step(model, stepper, share):
        for group in stepper.param_groups:
            group["lr"] *= share
        stepper.zero_grad()
        model(torch.eye(16)).sin().sum().backward()
        stepper.step()

    first = torch.nn.Linear(16, 16)
    step(first, original := optimiser.make_optimiser(first), 1)
    second = deepcopy(first)
    restored = optimiser.make_optimiser(second)
    restored.load_state_dict(deepcopy(original.state_dict()))
    step(first, original, 0.1)
    step(second, restored, 0.1)
    torch.testing.assert_close(second.state_dict(), first.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(restored.state_dict()["state"], original.state_dict()["state"])


@pytest.mark.parametrize(
    ("points", "hardware", "batch_size", "precision"),
    [(256, True, 8, "fp32"), (100_000, True, 1, "bf16"), (50_000, False, 1, "fp32")],
)
def test_automatic_settings(monkeypatch, points, hardware, batch_size, precision):
    monkeypatch.setattr(settings, "has_fast_bf16", lambda device: hardware)
    data = dataset(samples(torch.rand(8, points, 1), x=torch.rand(8, points, 1)))
    resolved = replace(DEFAULTS, points=None).resolve(data, fitting.start(data, "lno"))
    assert (resolved.batch_size, resolved.precision, resolved.minutes) == (batch_size, precision, 2)
    assert resolved.queries == max(points // 8, 256)


@pytest.mark.parametrize(
    ("meshes", "budget", "batch_size"),
    [
        (1, {"minutes": 1}, 8),
        (1, {"minutes": 8}, 16),
        (1, {"epochs": 1}, 4),
        (8, {"minutes": 1}, 4),
    ],
)
def test_the_batch_is_doubled_where_that_saves_time(meshes, budget, batch_size):
    data = dataset(samples(torch.rand(8, 20, 1)).updated(pos=torch.rand(meshes, 20, 2)))
    resolved = replace(DEFAULTS, **budget).resolve(data, fitting.start(data, "lno"))
    assert resolved.batch_size == batch_size


def test_longer_runs_have_lower_rates():
    data = dataset(samples(torch.rand(8, 20, 1)))
    surrogate = fitting.start(data, "lno")
    rates = [settings.Settings(minutes=m).resolve(data, surrogate).lr for m in (2, 8, 30)]
    assert rates == [0.02, 0.01, 0.005]


def test_a_model_that_answers_only_at_its_points_is_asked_at_all_of_them():
    data = dataset(samples(torch.rand(8, 300, 1)))
    assert DEFAULTS.resolve(data, fitting.start(data, "transolver")).queries == "all"


@pytest.mark.parametrize(
    ("meshes", "minutes", "expected"),
    [(1, 1, (1, 3, 64)), (1, 3, (1, 4, 144)), (8, 3, (3, 1, 64)), (8, 20, (3, 2, 64))],
)
def test_the_model_is_sized_to_the_data_and_the_budget(meshes, minutes, expected):
    data = Dataset.of([samples(torch.zeros(1, 500, 1)) for _ in range(meshes)] * 8)
    sizes = default_sizes(data, Steady(), replace(DEFAULTS, minutes=minutes), {})
    assert (sizes["n_stages"], sizes["n_layers"], sizes["n_latents"]) == expected


@pytest.mark.parametrize(
    ("chosen", "name", "size"),
    [({"n_stages": 1}, "n_layers", 4), ({"hidden_channels": 256}, "point_channels", 128)],
)
def test_a_chosen_size_carries_to_the_others(chosen, name, size):
    data = Dataset.of([samples(torch.zeros(1, 500, 1)) for _ in range(8)])
    assert default_sizes(data, Steady(), DEFAULTS, chosen)[name] == size


def make_job(**changes):
    data = dataset(samples(torch.rand(20, 5, 1), x=torch.rand(20, 5, 1)))
    surrogate = fitting.start(data, "lno", options={"hidden_channels": 8, "n_stages": 1})
    return job.Job(
        surrogate,
        data,
        data.subset(range(4)),
        replace(DEFAULTS, **changes).resolve(data, surrogate),
        seed=0,
    )


def test_the_schedule_follows_a_budget_in_minutes(monkeypatch):
    timed = make_job(minutes=1)
    monkeypatch.setattr(job, "perf_counter", lambda: 1.5 * timed.progress.steps)
    fit(timed)
    assert timed.progress.steps == 40
    assert [row["lr"] for row in timed.progress.history] == pytest.approx(
        [1e-2 * (1 - (step - 1) / 40) / 0.95 for step in range(4, 41, 4)]
    )


@pytest.mark.parametrize(
    ("precision", "n_val", "keeps_the_best"),
    [("fp32", 4, True), ("bf16", 4, True), ("fp32", 1, False)],
)
def test_earlier_weights_are_kept_only_if_clearly_better(precision, n_val, keeps_the_best):
    wild = make_job(epochs=12, precision=precision)
    start, validation = wild.surrogate.predict, wild.validation
    untrained = [item.updated(y=start(item).detach()) for item in validation.cases]
    validation.cases = Dataset.of(untrained[:n_val])
    fit(wild)
    losses = [row["val_loss"] for row in wild.progress.history]
    assert wild.progress.steps == 12 * len(wild.batches)
    assert min(losses) < losses[-1]
    assert validation.score().loss == (min(losses) if keeps_the_best else losses[-1])


@pytest.mark.parametrize("budget", [{"minutes": 1}, {"epochs": 1}])
def test_long_trajectories_are_validated_within_a_tenth_of_the_budget(monkeypatch, budget):
    times, y = tuple(range(1000)), torch.rand(11, 5, 1000, 1)
    data = dataset(replace(samples(y), times=times))
    task = Rollout().resolve(data)
    examples = task.examples(data.subset([0]))
    sizes = {"hidden_channels": 8, "n_stages": 1, "n_layers": 0}
    surrogate = fitting.start(examples, "lno", options=sizes, task=task)
    resolved = replace(DEFAULTS, batch_size=4, **budget).resolve(examples, surrogate)
    clock = {True: 0.0, False: 0.0}  # in training and in validation: a step costs three calls

    def tick(model, *_):
        clock[model.training] += 0.3 if model.training else 0.1

    surrogate.model.register_forward_hook(tick)
    monkeypatch.setattr(job, "perf_counter", lambda: sum(clock.values()))
    fit(timed := job.Job(surrogate, examples, data.subset(range(1, 11)), resolved, seed=0))
    assert 0 < clock[False] <= 0.1 * sum(clock.values())
    assert timed.progress.history[-1]["val_rel_l2"] > 0
    assert "epochs" in budget or sum(clock.values()) == pytest.approx(60, abs=0.3)


def make_batches(data, size, queries):
    surrogate = fitting.start(data, "lno")
    return Batches(
        data, surrogate, replace(DEFAULTS, batch_size=size, queries=queries, points=None)
    )


def test_every_epoch_has_every_sample_in_a_new_order():
    batches = make_batches(dataset(samples(torch.arange(10.0).view(10, 1, 1))), size=4, queries=1)
    first, second = (torch.cat([b.y for b in batches]).flatten().tolist() for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(10))


def test_a_step_takes_a_random_share_of_many_queries_with_their_targets():
    query = torch.rand(1, 100, 2)
    data = dataset(samples(query[..., :1].expand(2, -1, -1), query=query))
    first, second = make_batches(data, size=1, queries=10)
    assert first.y.shape == (1, 10, 1)
    assert torch.equal(first.y, first.tensors["query"][..., :1])
    assert not torch.equal(first.y, second.y)


def test_a_small_sample_beside_a_large_one_keeps_all_its_queries():
    items = [samples(torch.zeros(1, n, 1)) for n in (5, 200)]
    data = Dataset.of([item.updated(y=item.tensors["pos"][..., :1]) for item in items])
    [batch] = make_batches(data, size=2, queries=10)
    assert sorted(batch.output_mask.sum(1).tolist()) == [5, 10]
    assert torch.equal(batch.values("y"), batch.values("query")[:, :1])


def test_the_papers_schedule_is_torchs_one_cycle():
    theirs, ours = (torch.optim.AdamW([torch.zeros(1)], betas=(0.9, 0.99)) for _ in range(2))
    cycle = torch.optim.lr_scheduler.OneCycleLR(theirs, 1, 1000, pct_start=0.2, div_factor=1e4)
    for step in range(999):
        expected = theirs.param_groups[0]
        optimiser.follow_the_cycle(ours, step / 1000)
        assert optimiser.schedule(step / 1000, "adamw") == pytest.approx(expected["lr"], abs=0.01)
        assert ours.param_groups[0]["betas"] == pytest.approx(expected["betas"], abs=1e-3)
        theirs.step()
        cycle.step()


def test_a_single_answer_for_each_sample_gets_a_small_model_and_large_batches():
    one = torch.rand(64, 1, 1)
    data = dataset(samples(one).updated(pos=torch.rand(1, 50, 2), query=torch.rand(1, 1, 2)))
    sizes = default_sizes(data, Steady(), DEFAULTS, {})
    assert (sizes["n_stages"], sizes["n_layers"], sizes["n_latents"]) == (1, 2, 16)
    assert DEFAULTS.resolve(data, fitting.start(data, "lno")).batch_size == 32
