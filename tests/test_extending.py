"""A task, or a variant of the model, takes one definition and one line."""

from dataclasses import dataclass
from importlib.metadata import EntryPoint, EntryPoints, distribution
from typing import ClassVar

import numpy as np
import pytest
import torch

from lno_plugin import load
from lno_plugin.nn import variants
from lno_plugin.nn.variants import rotary
from lno_plugin.support import registry
from lno_plugin.tasks import Task
from tests.helpers import TINY, metrics, ramps

TRAIN = "train", "data=files", "data.train=a.npz", *TINY, "out=run"


@dataclass(frozen=True)
class Power(Task):
    """Asks for a power of the targets."""

    name: ClassVar[str] = "power"
    exponent: int = 1

    def case(self, item):
        return item.updated(y=item.y**self.exponent)


def test_a_new_task_trains_by_name_and_loads(lno, monkeypatch):
    added = EntryPoint("power", "tests.test_extending:Power", "lno_plugin.tasks")
    installed = EntryPoints([*distribution("lno-plugin").entry_points, added])
    monkeypatch.setattr(
        registry, "_entries", lambda kind: installed.select(group=f"lno_plugin.{kind}s")
    )
    np.savez("a.npz", **(arrays := ramps()))
    lno(*TRAIN, "task=power", "task.exponent=2", "train.epochs=10")
    error = load("run")(arrays["x"]).numpy() - arrays["y"] ** 2
    assert np.linalg.norm(error) < 0.2 * np.linalg.norm(arrays["y"] ** 2)


def with_a_bounded_head(sizes):
    network = rotary.build(sizes)
    network.head = torch.nn.Sequential(network.head, torch.nn.Hardtanh(-0.5, 0.5))
    return network


def test_a_new_variant_trains_and_loads(lno, monkeypatch):
    monkeypatch.setitem(
        variants.VARIANTS, "bounded", variants.Variant(with_a_bounded_head, (-1, 1))
    )
    np.savez("a.npz", **(arrays := ramps()))
    lno(*TRAIN, "+model.architecture=bounded", "train.kernel=false", "train.epochs=3")
    model, test = load("run"), metrics("run")["test"]
    assert model.scalers["y"](model(arrays["x"])).max().item() == pytest.approx(0.5)
    assert test["rel_l2"] < test["training_mean"]["rel_l2"]
