import textwrap
from pathlib import Path

import pytest
import torch
from neuralop import H1Loss, LpLoss, Trainer
from neuralop.data.transforms.data_processors import DefaultDataProcessor
from neuralop.data.transforms.normalizers import UnitGaussianNormalizer
from neuralop.losses.equation_losses import PoissonEqnLoss
from torch.utils.data import DataLoader
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader as GraphLoader

import lno_pyg
from lno_neuralop import LNO, PointCloudProcessor
from tests.helpers import TINY, TINY_DARCY, metrics

# The Trainer hands every key of a sample to the losses, which warn about it.
pytestmark = pytest.mark.filterwarnings("ignore:.*received unexpected keyword arguments")


def tiny(**options):
    sizes = {"in_channels": 1, "out_channels": 1, "hidden_channels": 16, "n_latents": 4}
    return LNO(**sizes | {"n_stages": 1} | options)


def train(model, loader, epochs, loss, trainer=(), **options):
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 100)
    options = {"test_loaders": {"test": loader}} | options
    return Trainer(model=model, n_epochs=epochs, **dict(trainer)).train(
        loader, optimizer=optimizer, scheduler=scheduler, training_loss=loss, **options
    )


def grids():
    ramp = torch.linspace(1, 2, 6).expand(1, 6, 6)
    levels = torch.linspace(1, 3, 16)
    return DataLoader([{"x": torch.full((1, 6, 6), a), "y": a * ramp} for a in levels], 4)


@pytest.mark.parametrize("mixed_precision", [False, True])
@pytest.mark.parametrize("loss", [LpLoss(d=2), H1Loss(d=2)])
def test_the_stock_trainer_trains_on_grids(loss, mixed_precision):
    options = {"mixed_precision": mixed_precision}
    assert train(tiny(), grids(), 25, loss, options)["test_l2"] < 0.25


def test_the_stock_trainer_resumes_from_its_checkpoint(tmp_path):
    trained = train(tiny(), grids(), 20, LpLoss(d=2), save_every=1, save_dir=tmp_path)
    resumed = train(tiny(), grids(), 20, LpLoss(d=2), resume_from_dir=tmp_path)
    assert resumed["test_l2"] < 2 * trained["test_l2"] < 0.5


def test_the_stock_trainer_rolls_out():
    class Rollout(DefaultDataProcessor):
        def preprocess(self, sample, step):
            return sample if step < 3 else None

        def postprocess(self, out, sample, step):
            return out, sample | {"x": out}

    model, loss, sample = tiny(), LpLoss(d=2), next(iter(grids()))
    trainer = Trainer(model=model, n_epochs=1, data_processor=Rollout())
    result = trainer.evaluate({"l2": loss}, [sample], "test", mode="autoregression")
    x, errors = sample["x"], []
    for _ in range(3):
        x = model(x)
        errors.append(loss(x, sample["y"]).item() / 4)
    assert result["test_l2"].item() == pytest.approx(sum(errors) / 3)


def test_the_stock_trainer_lowers_the_poisson_equation_loss():
    boundary, domain = torch.rand(1, 8, 2).round(), torch.rand(1, 30, 2, requires_grad=True)
    sample = {
        "x": torch.rand(1, 20, 3),
        "input_geom": torch.rand(1, 20, 2),
        "output_queries": {"boundary": boundary, "domain": domain},
        "output_source_terms_domain": torch.full((1, 30), 4.0),
        "y": {"boundary": torch.zeros(1, 8, 1)},
        "num_boundary": torch.tensor(8),
        "out_sub_level": 1,
    }

    class Unchanged(DefaultDataProcessor):
        def preprocess(self, sample):
            return sample

    class Loader(list):
        dataset = (sample,)

    model, loss = tiny(in_channels=3), PoissonEqnLoss(boundary_weight=1, interior_weight=1)
    before = loss(model(**sample), **sample).item()
    train(model, Loader([sample]), 60, loss, {"data_processor": Unchanged()}, test_loaders={})
    assert loss(model(**sample), **sample).item() < 0.05 * before


@pytest.mark.parametrize("free_queries", [False, True])
def test_the_processor_gives_the_mean_relative_error_over_graphs(free_queries):
    graphs = []
    for nodes, queries in [(5, 2), (30, 9), (1, 4), (12, 12), (7, 1)]:
        graph = Data(x=torch.rand(nodes, 1), pos=torch.rand(nodes, 2), y=torch.rand(nodes) + 1)
        if free_queries:
            graph.query_pos, graph.y = torch.rand(queries, 2), torch.rand(queries) + 1
        graphs.append(graph)
    loader = GraphLoader(graphs, 3, follow_batch=["query_pos"])
    normalizer = UnitGaussianNormalizer(torch.tensor(1.5), torch.tensor(0.3), eps=0)
    model, processor = tiny(), PointCloudProcessor(out_normalizer=normalizer)

    result = train(model, loader, 2, LpLoss(d=1), {"data_processor": processor})

    flat = lno_pyg.LNO(1, 1, 2)
    flat.core = model.core
    errors = [(flat(g)[:, 0] * 0.3 + 1.5 - g.y).norm() / g.y.norm() for g in graphs]
    assert result["test_l2"].item() == pytest.approx(sum(errors).item() / 5, rel=1e-5)


def test_the_processor_moves_every_tensor_of_a_point_cloud():
    cloud = torch.rand(2, 5, 2)
    sample = {"x": None, "input_geom": cloud, "output_queries": {"a": cloud}, "y": {"a": cloud}}
    moved = PointCloudProcessor().to("meta").preprocess(sample)
    assert moved["input_geom"].is_meta
    assert moved["output_queries"]["a"].is_meta


def test_both_trainers_report_the_same_metric(lno):
    for trainer in ("plain", "lightning", "neuralop"):
        lno("train", *TINY_DARCY, *TINY, "train.epochs=2", f"trainer={trainer}", f"out={trainer}")
    assert metrics("neuralop")["test"] == metrics("lightning")["test"] == metrics("plain")["test"]
    message = lno("train", *TINY_DARCY, "trainer=neuralop", "train.minutes=1", fails=True)
    assert "expected a budget in train.epochs" in message


def test_the_launcher_adds_lno_to_a_script_that_knows_only_fno(lno):
    files = {
        "config/__init__.py": """
            from zencfg import ConfigBase
            class ModelConfig(ConfigBase):
                arch: str
            class Small(ModelConfig):
                model_arch: str = "fno"
                data_channels: int = 3
                out_channels: int = 2
                n_modes: list[int] = [4, 4, 4]
                hidden_channels: int = 4
            class Default(ConfigBase):
                model: ModelConfig = Small()
            """,
        "scripts/train.py": """
            from neuralop import get_model
            from zencfg import make_config_from_cli
            from config import Default
            config = make_config_from_cli(Default).to_dict()
            print(config.model.n_modes, get_model(config).core.arguments)
            from torch.utils.data import DataLoader
            assert len(list(DataLoader([1, 2], num_workers=1))) == 2
            """,
    }
    for name, code in files.items():
        Path(name).parent.mkdir()
        Path(name).write_text(textwrap.dedent(code))
    options = "--model", "lno", "--model.n_latents", "7", "--model.bounds", "[[0,1],[0,2],[0,3]]"
    out = lno("run", "scripts/train.py", *options)
    assert (
        "[4, 4, 4] {'in_channels': 3, 'out_channels': 2, 'pos_dim': 3, 'hidden_channels': 64" in out
    )
    assert "'n_latents': 7" in out
    assert "[0.0, 3.0]]" in out
