"""For equal weights the adapters are the core model, and share its invariances."""

import pytest
import torch
from torch_geometric.data import Batch, Data

import lno_neuralop
import lno_plugin
import lno_pyg
from tests.invariances import CHECKS, assert_same, example

SIZES = {"in_channels": 2, "out_channels": 3, "pos_dim": 2, "param_channels": 3}
SIZES |= {"query_channels": 2, "hidden_channels": 16, "n_latents": 6, "n_heads": 2}


def through_neuralop(core):
    model = lno_neuralop.LNO(**core.arguments).double()
    model.core.load_state_dict(core.state_dict())
    return lambda pos, query, **inputs: model(input_geom=pos, output_queries=query, **inputs)


def through_pyg(core):
    model = lno_pyg.LNO(**core.arguments).double()
    model.core.load_state_dict(core.state_dict())

    def call(x, pos, query, weights, params, query_features, mask=None, query_mask=None):
        mask = torch.ones(x.shape[:2], dtype=torch.bool) if mask is None else mask
        if query_mask is None:
            query_mask = torch.ones(query_features.shape[:2], dtype=torch.bool)
        graphs = [
            Data(
                x=x[i, real],
                pos=pos.expand(len(x), -1, -1)[i, real],
                weights=weights.expand(len(x), -1)[i, real],
                params=params[i],
                query_pos=query.expand(len(x), -1, -1)[i, asked],
                query_features=query_features[i, asked],
            )
            for i, (real, asked) in enumerate(zip(mask, query_mask, strict=True))
        ]
        u = x.new_zeros(*query_mask.shape, 3)
        u[query_mask] = model(Batch.from_data_list(graphs, follow_batch=["query_pos"]))
        return u

    return call


@pytest.mark.parametrize("side", [1, 1000], ids=["metres", "millimetres"])
@pytest.mark.parametrize("architecture", ["rotary", "paper"])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("host", [lambda core: core, through_neuralop, through_pyg])
def test_hosts_agree_with_the_core_and_are_invariant(host, shared, architecture, side):
    options = SIZES | {"architecture": architecture, "n_layers": 1, "bounds": [(0, side)] * 2}
    core = lno_plugin.LNO.from_options(**options).double()
    model, inputs = host(core), example(shared, scale=side)
    assert_same(model(**inputs), core(**inputs))
    for check in CHECKS:
        check(model, inputs)
