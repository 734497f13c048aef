import ast
import inspect
import sys

import pytest
import torch

from lno_neuralop.fno import GridFNO
from lno_plugin import LNO
from lno_plugin.baselines import GNOT, DeepONet, Transolver
from lno_plugin.nn import Operator, variants
from lno_plugin.nn.fast.products import ExactLinear
from lno_plugin.nn.layers import Embedding, readout
from lno_plugin.nn.network import Network
from lno_plugin.nn.stages import Stage
from lno_plugin.nn.trunk import Scores, Trunk
from tests.helpers import ROOT
from tests.invariances import CHECKS, example


@pytest.mark.parametrize("kind", [LNO, Transolver, GNOT, DeepONet, GridFNO])
def test_every_model_has_the_operators_call(kind):
    assert inspect.signature(kind.forward, eval_str=True) == inspect.signature(Operator.forward)


def test_nn_imports_only_torch():
    imported = set()
    for path in (ROOT / "lno_plugin/nn").rglob("*.py"):
        depth = len(path.relative_to(ROOT / "lno_plugin/nn").parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                imported.add(node.module.split(".")[0])
            elif isinstance(node, ast.ImportFrom):
                assert node.level <= depth, path
    assert imported - sys.stdlib_module_names == {"torch", "jaxtyping"}


class LinearScores(Trunk):
    def __init__(self, sizes):
        super().__init__()
        self.linear = torch.nn.Linear(sizes.pos_dim, sizes.n_latents)

    def forward(self, pos):
        scores = self.linear(pos)
        return Scores(scores, scores)


def build_linear(sizes):
    width = sizes.point_channels
    branch = Embedding(ExactLinear(sizes.pos_dim + sizes.in_channels, width), 0)
    stages = [Stage(width, sizes.hidden_channels, 1, sizes.n_heads) for _ in range(sizes.n_stages)]
    head = readout(width, sizes.out_channels, 0)
    return Network(sizes, LinearScores(sizes), branch, stages, head)


def test_a_new_variant_takes_one_line_and_gets_tiles_masks_and_weights(monkeypatch):
    variant = variants.Variant(build_linear, interval=(-9, 9), sizes={"n_latents": 5})
    monkeypatch.setitem(variants.VARIANTS, "linear", variant)
    channels = {"in_channels": 2, "out_channels": 3, "param_channels": 3, "query_channels": 2}
    model = LNO.from_options(architecture="linear", pos_dim=2, tile_size=4, **channels).double()
    assert model.network.trunk.linear.out_features == 5
    for check in CHECKS:
        check(model, example())
