"""How often the host waits for the card in a call on graphs."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch_geometric.data import Batch, Data

import lno_pyg
from tests.helpers import TINY_SIZES


@contextmanager
def noting_waits(simulated):
    if simulated:
        simulated.waits.clear()
        yield simulated.waits
        return
    with warnings.catch_warnings(record=True) as waits:
        torch.cuda.set_sync_debug_mode("warn")
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "called a synchronizing")
        waits.clear()
        try:
            yield waits
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("queries", [0, 7])
@pytest.mark.parametrize(("sizes", "count"), [((3000, 3, 40), 1), ((40,), 0)])
def test_a_batch_of_graphs_waits_once_and_one_graph_never(card, sizes, count, queries):
    graphs = [Data(x=torch.rand(n, 1), pos=torch.rand(n, 2), params=torch.rand(1)) for n in sizes]
    for graph in graphs if queries else []:
        graph.query_pos = torch.rand(queries, 2)
    data = Batch.from_data_list(graphs, follow_batch=["query_pos"]) if count else graphs[0]
    model = lno_pyg.LNO(1, 1, 2, param_channels=1, **TINY_SIZES)
    expected = model(data)
    with card() as simulated:
        model, data = model.to("cuda"), data.to("cuda")
        with noting_waits(simulated) as waits:
            found = model(data)
            assert len(waits) == count, [str(wait) for wait in waits]
        found.sum().backward()
        torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-3)
