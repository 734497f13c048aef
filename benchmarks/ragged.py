"""One training step of LNOConv on a large graph, alone and among many small ones.

python -m benchmarks.ragged
"""

from functools import partial

import torch

from benchmarks.harness import compare
from lno_pyg import LNOConv

BATCHES = {"100,000 nodes": [100_000], "100,000 + 63 × 100 nodes": [100_000] + [100] * 63}


def contender(sizes: list[int]) -> tuple:
    conv = LNOConv(16, 16, pos_dim=3)
    batch = torch.repeat_interleave(torch.tensor(sizes))
    x, pos = torch.randn(len(batch), 16), torch.rand(len(batch), 3)
    return conv, lambda: conv(x, pos, batch).square().mean()


if __name__ == "__main__":
    compare({name: partial(contender, sizes) for name, sizes in BATCHES.items()}, repeats=9)
