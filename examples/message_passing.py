"""A message-passing network on meshes with a moving hole, with and without LNOConv.

    python examples/message_passing.py FOLDER [--seconds 60]

FOLDER holds PINA's holed_poisson.pt. Both networks get the same optimiser and training time.
Four rounds of messages reach four edges away, but the solution depends on where the hole is.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import SAGEConv, Sequential
from torch_geometric.utils import scatter, to_undirected

from lno_plugin import make_optimiser, schedule
from lno_pyg import LNOConv

WIDTH = 32


def load(folder: str) -> tuple[list[Data], list[Data]]:
    arrays = torch.load(Path(folder) / "holed_poisson.pt", weights_only=True)
    edges = to_undirected(arrays["edge_index"])
    pos = torch.stack([arrays["x"].T, arrays["y"].T], dim=-1)
    order = np.random.default_rng(0).permutation(len(pos))
    graphs = [Data(pos=pos[i], y=arrays["u"][:, i, None], edge_index=edges) for i in order]
    return graphs[:96], graphs[96:]


def network(with_lno: bool) -> nn.Module:
    layers: list = [(nn.Linear(2, WIDTH), "pos -> x")]
    for depth in range(4):
        layers += [(SAGEConv(WIDTH, WIDTH), "x, edge_index -> x"), nn.GELU()]
        if with_lno and depth == 1:
            layers += [(LNOConv(WIDTH, WIDTH, pos_dim=2), "x, pos, batch -> x")]
    return Sequential("pos, edge_index, batch", [*layers, nn.Linear(WIDTH, 1)])


def relative_error(model: nn.Module, graphs: Batch) -> Tensor:
    error = model(graphs.pos, graphs.edge_index, graphs.batch) - graphs.y
    squares = scatter(torch.cat([error, graphs.y], dim=1).square(), graphs.batch)
    return (squares[:, 0] / squares[:, 1]).sqrt().mean()


def clock(seconds: float) -> Iterator[float]:
    start = time.perf_counter()
    while (spent := (time.perf_counter() - start) / seconds) < 1:
        yield spent


def train(folder: str, with_lno: bool, progress: Iterable[float]) -> float:
    """One step for each share of the budget in `progress`; returns the test error."""
    torch.manual_seed(0)
    training, test = load(folder)
    model = network(with_lno)
    optimiser = make_optimiser(model, lr=1e-2, weight_decay=0.1, adamw_ratio=1)
    batches = chain.from_iterable(repeat(DataLoader(training, batch_size=4, shuffle=True)))
    for spent, graphs in zip(progress, batches, strict=False):
        for group in optimiser.param_groups:
            group["lr"] = 1e-2 * schedule(spent)
        optimiser.zero_grad()
        relative_error(model, graphs).backward()
        optimiser.step()
    return relative_error(model, Batch.from_data_list(test)).item()


if __name__ == "__main__":  # PyG's Sequential imports this file again
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    for name, with_lno in (("message passing", False), ("with LNOConv", True)):
        print(f"{name}: {train(args.folder, with_lno, clock(args.seconds)):.2%} test error")
