"""A Darcy run's test error on finer grids and on a graded mesh: python -m benchmarks.transfer RUN

The gap is how far the run's own discretisation lies from the finer one, at the nodes they share.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor

from lno_plugin import load
from lno_plugin.datasets.catalogue import Data
from lno_plugin.reports.table import align, percent
from lno_plugin.runs.folder import read_config


def grids(data: dict[str, object], side: int) -> tuple[Tensor, Tensor, Tensor]:
    """x, pos and y, with the grid's two axes."""
    test = Data.from_config(data | {"resolution": side}).read(training=False).samples["test"]
    tensors = test[range(len(test))].tensors
    x, pos, y = (tensors[name].unflatten(1, (side, side)) for name in ("x", "pos", "y"))
    return x, pos, y


def error(answer: Tensor, truth: Tensor) -> str:
    answer, truth = answer.flatten(1), truth.flatten(1)
    return percent(((answer - truth).norm(dim=1) / truth.norm(dim=1)).mean().item())


def predict(run: Path, x: Tensor, pos: Tensor) -> Tensor:
    bound = load(run).bind(pos.flatten(1, 2))
    return torch.cat([bound(batch) for batch in x.flatten(1, 2).split(8)])


def main(run: Path) -> None:
    data = read_config(run)["data"]
    own = grids(data, data["resolution"])[2]
    rows = [("inputs", "error", "gap")]
    for step in (1, 2, 4):
        side = step * (data["resolution"] - 1) + 1
        x, pos, y = grids(data, side)
        gap = error(own, y[:, ::step, ::step])
        rows.append((f"{side}²", error(predict(run, x, pos), y), gap))

    # Every line of the finest grid at the start of each axis, then every 2nd, then every 4th.
    third = side // 12 * 4
    lines = [*range(third), *range(third, 2 * third, 2), *range(2 * third, side, 4)]
    x, pos, y = (tensor[:, lines][:, :, lines] for tensor in (x, pos, y))
    rows.append(("graded", error(predict(run, x, pos), y), gap))
    print(align(rows, "<>>"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
