import pytest
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.nn import SAGEConv, Sequential, to_hetero

import lno_pyg
from lno_plugin import load
from lno_plugin.nn import ragged
from lno_pyg import LNOConv
from tests.helpers import TINY, metrics
from tests.invariances import assert_same

SMALL = {"hidden_channels": 16, "n_latents": 4, "n_stages": 2}


def rand(*shape):
    return torch.rand(shape, dtype=torch.float64)


def shuffled_batch(*sizes):
    batch = torch.repeat_interleave(torch.tensor(sizes))
    return batch[torch.randperm(len(batch))]


@pytest.mark.parametrize("free_rows", [0, 2048], ids=["several groups", "one group"])
@pytest.mark.parametrize("free_queries", [False, True])
def test_each_graph_of_an_unsorted_batch_gets_its_own_answer(monkeypatch, free_rows, free_queries):
    monkeypatch.setattr(ragged, "FREE_ROWS", free_rows)
    conv = LNOConv(2, 3, 2, param_channels=1, query_channels=2, **SMALL).double()
    batch = shuffled_batch(9, 1, 0, 40, 8, 5)
    owner = shuffled_batch(3, 20, 0, 0, 4, 0) if free_queries else batch
    x, pos, weights, params = rand(63, 2), rand(63, 2), rand(63), rand(6, 1)
    query, features = rand(len(owner), 2), rand(len(owner), 2)
    queries = {"query": query, "query_batch": owner} if free_queries else {}

    out = conv(x, pos, batch, **queries, weights=weights, params=params, query_features=features)

    for graph in owner.unique():
        nodes, asked = batch == graph, owner == graph
        alone = conv.core(
            x[None, nodes],
            pos[nodes],
            query[asked] if free_queries else None,
            weights=weights[nodes],
            params=params[None, graph],
            query_features=features[None, asked],
        )
        assert_same(out[asked], alone[0] + (0 if free_queries else conv.root(x[nodes])))


def test_work_follows_the_total_number_of_points():
    sizes = [100_000] + [100] * 63 + torch.randint(1, 5000, (50,)).tolist()
    groups = ragged.Ragged(shuffled_batch(*sizes), torch.tensor(sizes)).groups()
    assert sum(group.rows.numel() for group in groups) < 1.3 * sum(sizes)
    assert len(groups) < 10


def test_a_nodes_own_features_reach_its_output_and_so_do_all_others():
    conv, x = LNOConv(1, 1, 2, **SMALL).double(), rand(200, 1).requires_grad_()
    batch = (torch.arange(200) >= 150).long()
    (influence,) = torch.autograd.grad(conv(x, rand(200, 2), batch)[0, 0], x)
    assert influence[0].abs() > 10 * influence[1:].abs().max()
    assert influence[1:150].all()
    assert not influence[150:].any()


def test_no_nodes_give_no_output():
    assert LNOConv(2, 3, 2)(rand(0, 2), rand(0, 2), torch.zeros(0).long()).shape == (0, 3)


def test_reset_parameters_starts_every_weight_anew():
    conv = LNOConv(2, 3, 2, **SMALL)
    for parameter in conv.parameters():
        parameter.data.fill_(torch.nan)
    conv.reset_parameters()
    assert all(parameter.isfinite().all() for parameter in conv.parameters())
    assert repr(conv) == "LNOConv(2, 3, pos_dim=2)"


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.local, self.conv = SAGEConv(2, 4).double(), LNOConv(4, 3, 2, **SMALL).double()

    def forward(self, x, edge_index, pos, batch):
        return self.conv(self.local(x, edge_index), pos, batch)


def test_in_sequential():
    mixed = Mixed()
    layers = [(mixed.local, "x, edge_index -> x"), (mixed.conv, "x, pos, batch -> x")]
    inputs = rand(9, 2), torch.randint(9, (2, 20)), rand(9, 2), shuffled_batch(4, 5)
    assert_same(Sequential("x, edge_index, pos, batch", layers)(*inputs), mixed(*inputs))


def test_under_to_hetero_each_node_type_gets_a_layer_of_its_own():
    sizes = {"fluid": 9, "wall": 4}
    edge_types = [("fluid", "to", "wall"), ("wall", "to", "fluid")]
    network = to_hetero(Mixed(), (list(sizes), edge_types))
    x, pos = ({kind: rand(n, 2) for kind, n in sizes.items()} for _ in range(2))
    batch = {kind: shuffled_batch(2, n - 2) for kind, n in sizes.items()}
    edges = {kind: torch.randint(4, (2, 10)) for kind in edge_types}

    out = network(x, edges, pos, batch)

    h = network.local["fluid__to__wall"]((x["fluid"], x["wall"]), edges[edge_types[0]])
    assert_same(out["wall"], network.conv["wall"](h, pos["wall"], batch["wall"]))
    assert not torch.allclose(out["wall"], network.conv["fluid"](h, pos["wall"], batch["wall"]))


def test_graphgym_builds_a_model_around_the_layer():
    from torch_geometric.graphgym import cfg, create_model, set_cfg

    import lno_pyg.graphgym  # noqa: F401

    set_cfg(cfg)
    cfg.merge_from_list(["gnn.layer_type", "lnoconv", "gnn.head", "graph", "lno.pos_dim", 2])
    cfg.dataset.task, cfg.lno.n_latents = "graph", 5
    model = create_model(to_device=False, dim_in=3, dim_out=1)
    graphs = [Data(x=torch.rand(n, 3), pos=torch.rand(n, 2), y=torch.rand(1)) for n in (4, 7)]
    model(Batch.from_data_list(graphs))[0].square().sum().backward()
    layers = [module for module in model.modules() if isinstance(module, LNOConv)]
    assert [layer.core.sizes["n_latents"] for layer in layers] == [5, 5]
    assert all(layer.core.network.trunk.places.grad.any() for layer in layers)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": rand(8, 2)}, r"x: expected 9 rows, like pos, got \(8, 2\)"),
        ({"batch": torch.zeros(5).long()}, r"batch: expected 9 rows"),
        ({"pos": rand(1, 9, 2)}, r"pos: expected shape \(points, pos_dim\)"),
        ({"query": rand(3, 2)}, "query_batch: expected one for a batch of 2 graphs"),
        ({"query": rand(1, 2), "query_batch": torch.tensor([2])}, "got none in graph 2"),
    ],
)
def test_wrong_inputs_say_what_was_expected_and_what_came(changes, message):
    inputs = {"x": rand(9, 2), "pos": rand(9, 2), "batch": shuffled_batch(4, 5)}
    with pytest.raises(ValueError, match=message):
        LNOConv(2, 3, 2, **SMALL)(**inputs | changes)


def test_queries_without_follow_batch_are_refused():
    graph = Data(pos=rand(4, 2), query_pos=rand(3, 2))
    with pytest.raises(ValueError, match="follow_batch"):
        lno_pyg.LNO(0, 1, 2)(Batch.from_data_list([graph, graph]))


@pytest.mark.parametrize("free_queries", [False, True])
def test_a_saved_data_set_is_training_data(lno, free_queries):
    graphs = []
    for n in range(5, 25):
        pos, query = torch.rand(n, 2), torch.rand(30 - n, 2)
        graph = Data(x=torch.rand(n, 1), pos=pos, y=1 + pos[:, 0], edge_index=torch.eye(2).long())
        graphs.append(
            graph.update({"query_pos": query, "y": 1 + query[:, 0]} if free_queries else {})
        )
    InMemoryDataset.save(graphs, "graphs.pt")
    data = "data=pyg", "data.train=graphs.pt", "data.split=last"
    lno("train", *data, *TINY, "train.epochs=2", "out=run")

    model = load("run")
    errors = [
        (model(g.x[None], g.pos, g.get("query_pos"))[0, :, 0] - g.y).norm() / g.y.norm()
        for g in graphs[-2:]
    ]
    assert metrics("run")["test"]["rel_l2"] == pytest.approx(sum(errors).item() / 2, rel=1e-4)
    assert "test" in lno("evaluate", "run=run")


def test_a_data_set_class_is_training_data(lno):
    data = "data=pyg", "data.dataset=FakeDataset", "data.pos=x", "data.inputs=[]"
    arguments = "data.train={num_graphs:10,avg_num_nodes:20,num_channels:3,task:node}"
    lno("train", *data, arguments, *TINY, "train.epochs=1", "out=run")
    assert load("run").description.channels["pos_dim"] == 3
    assert "expected a class in" in lno(
        "train", "data=pyg", "data.dataset=os", arguments, fails=True
    )
