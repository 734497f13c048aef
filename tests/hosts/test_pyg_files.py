import pytest
import torch
from torch_geometric.data import Data

from tests.helpers import splits


@pytest.mark.parametrize("source", ["list.pt", "processed"])
def test_lists_and_folders_of_graphs_are_training_data(tmp_path, source):
    graphs = [Data(pos=torch.rand(n, 2), y=torch.rand(n), Re=10.0 * n) for n in range(5, 17)]
    torch.save(graphs, tmp_path / "list.pt")
    (tmp_path / "processed").mkdir()
    torch.save("None", tmp_path / "processed/pre_filter.pt")
    for index, graph in enumerate(graphs):
        torch.save(graph, tmp_path / f"processed/data_{index}.pt")

    data = splits(
        "data=pyg", f"data.train={tmp_path / source}", "data.split=last", "data.params=Re"
    )
    read = [item for split in ("train", "val", "test") for item in data.samples[split]]
    for graph, item in zip(graphs, read, strict=True):
        assert torch.equal(item.y[0, :, 0], graph.y)
        assert item.tensors["params"].item() == graph.Re
