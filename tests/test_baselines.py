import numpy as np
import pytest
import torch
from neuralop.models import FNO

import lno_neuralop
from benchmarks import peers
from lno_neuralop.fno import GridFNO
from lno_plugin import load
from lno_plugin.baselines import GNOT, DeepONet, Transolver
from lno_plugin.baselines.inputs import UnsuitableError
from lno_plugin.data import Dataset, Samples
from lno_plugin.evaluation import classical
from lno_plugin.tasks import Sensors, Task
from tests import invariances
from tests.helpers import metrics, ramps

CHANNELS = {"in_channels": 2, "out_channels": 3, "param_channels": 3, "query_channels": 2}
SCALAR = {"in_channels": 1, "out_channels": 1, "pos_dim": 2}
GRID = torch.cartesian_prod(torch.arange(6) / 6, torch.arange(5) / 5)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", [DeepONet, GNOT])
@pytest.mark.parametrize("check", [c for c in invariances.CHECKS if c.__name__ != "other_queries"])
def test_operators_with_free_queries_are_invariant(kind, check, shared):
    options = {"n_experts": 2} if kind is GNOT else {"n_places": 16}
    model = kind(**CHANNELS, pos_dim=2, hidden_channels=8, **options).double()

    def masked(query_mask=None, **inputs):
        u = model(**inputs, query_mask=query_mask)
        return u if query_mask is None else u.where(query_mask[..., None], 0)

    check(masked, invariances.example(shared))


def test_transolver_ignores_the_order_of_points_and_padding():
    model, x, order = (
        Transolver(**SCALAR).double(),
        torch.rand(2, 30, 1).double(),
        torch.randperm(30),
    )
    pos = GRID.double()
    invariances.assert_same(model(x[:, order], pos[order]), model(x, pos)[:, order])
    mask = (torch.arange(30) < 20).expand(2, -1)
    padded = model(x.where(mask[..., None], torch.nan), pos, mask=mask)
    invariances.assert_same(padded[:, :20], model(x[:, :20], pos[:20]))


@pytest.mark.parametrize("convolve", [False, True])
def test_transolver_gives_physicsnemos_outputs_for_its_weights(convolve):
    pytest.importorskip("physicsnemo")
    sizes = {"hidden_channels": 16, "n_layers": 2, "n_heads": 2, "n_slices": 4}
    theirs = peers.PhysicsNeMo(
        "Transolver", **SCALAR, sizes=sizes, grid=(6, 5) if convolve else None
    )
    w = {name: torch.randn_like(t) / 3 + t for name, t in theirs.model.state_dict().items()}
    theirs.model.load_state_dict(w)
    ours = Transolver(**SCALAR, **sizes, convolve=convolve)
    sources = {"embed.0": "preprocess.layers.0", "embed.2": "preprocess.layers.2"}
    sources |= {"head.0": "blocks.1.ln_mlp2.0", "head.1": "blocks.1.ln_mlp2.1"}
    in_layers = {"attention_norm": "ln_1", "slices": "Attn.in_project_slice", "mlp.0": "ln_mlp1.0"}
    in_layers |= {"qkv": "Attn.qkv_project", "output": "Attn.out_linear"}
    in_layers |= {"mlp.1": "ln_mlp1.1.layers.0", "mlp.3": "ln_mlp1.1.layers.2"}
    sources |= {f"layers.{i}.{a}": f"blocks.{i}.{b}" for a, b in in_layers.items() for i in (0, 1)}
    for name, parameter in ours.state_dict().items():
        module, _, kind = name.rpartition(".")
        attention = f"blocks.{name.split('.')[1]}.Attn"
        if kind == "temperature":
            parameter.copy_(w[f"{attention}.temperature"].view_as(parameter))
        elif module.endswith("project"):
            parameter.copy_(
                torch.cat([w[f"{attention}.in_project_{p}.{kind}"] for p in ("x", "fx")])
            )
        else:
            parameter.copy_(w[f"{sources[module]}.{kind}"])
    x = torch.randn(2, 30, 1)
    torch.testing.assert_close(ours(x, GRID), theirs(x, GRID), rtol=1e-4, atol=1e-5)


def test_transolver_is_registered_with_neuraloperator():
    model = lno_neuralop.get_model({"model": {"name": "transolver", "convolve": True}})
    x = torch.rand(2, 1, 6, 5)
    torch.testing.assert_close(model(x).flatten(2).mT, model.core(x.flatten(2).mT, GRID))


def test_fno_is_neuraloperators_on_a_grid_in_any_order():
    torch.manual_seed(0)
    ours = GridFNO(**SCALAR, n_modes=4, hidden_channels=8, n_layers=2, use_channel_mlp=True)
    torch.manual_seed(0)
    theirs = FNO((4, 4), 3, 1, hidden_channels=8, n_layers=2, positional_embedding=None)
    x, order = torch.rand(2, 30, 1), torch.randperm(30)
    image = torch.cat([GRID.expand(2, -1, -1), x], dim=-1).mT.unflatten(2, (6, 5))
    expected = theirs(image).flatten(2).mT
    torch.testing.assert_close(ours(x[:, order], GRID[order]), expected[:, order])
    with pytest.raises(UnsuitableError, match="one full grid"):
        ours(x[:, 1:], GRID[1:])
    with pytest.raises(UnsuitableError, match="only at its input points"):
        ours(x, GRID, GRID + 0.1)


@pytest.mark.parametrize("model", ["fno", "transolver", "deeponet", "gnot"])
def test_every_baseline_learns_and_loads(lno, model):
    x = ramps(points=30)["x"]
    y = 1 + x.mean(1, keepdims=True) * GRID.numpy()[:, :1]
    np.savez("a.npz", pos=GRID.numpy(), x=x, y=y)
    data = "data=files", "data.train=a.npz", "data.split=last"
    lno(
        "train",
        *data,
        f"model={model}",
        "train.epochs=10",
        "train.adamw_ratio=1",
        "train.lr=1e-2",
        "out=run",
    )
    test = metrics("run")["test"]
    assert test["rel_l2"] < 0.5 * test["training_mean"]["rel_l2"]
    errors = np.linalg.norm(load("run")(x, GRID).numpy() - y, axis=1) / np.linalg.norm(y, axis=1)
    assert errors[-6:].mean() == pytest.approx(test["rel_l2"], rel=1e-3)


def planes(count):
    """Fields that are linear in their two parameters and in the position."""
    params, pos = torch.rand(count, 2).double(), GRID[None].double()
    batch = Samples({"pos": pos, "params": params, "y": 5 + pos @ params[..., None]}, {"y": 1})
    return Dataset.of([batch[i : i + 1] for i in range(count)])


def test_pod_interpolation_is_exact_for_a_linear_family():
    predictors, test = classical.classical_predictors(Task(), planes(20), planes(2)), planes(5)
    batch = test[range(5)]
    torch.testing.assert_close(predictors["pod_interpolation"](batch), batch.y, atol=1e-5, rtol=0)
    assert 1e-3 < (predictors["nearest_neighbour"](batch) - batch.y).abs().max() < 0.6


def test_gappy_pod_and_interpolation_recover_a_plane_from_its_corners():
    train = planes(20)
    corners = [[x, y] for x in (0.0, 0.84) for y in (0.0, 0.8)]
    task = Sensors(sensors=corners).resolve(train)
    predictors = classical.classical_predictors(task, train, planes(4))
    batch = task.cases(planes(3))[range(3)]
    assert predictors.keys() == {"gappy_pod", "interpolation"}
    for predict in predictors.values():
        torch.testing.assert_close(predict(batch), batch.y, atol=1e-3, rtol=0)
