"""One training step of the package's models against the plain transcription.

python -m benchmarks.step                 # 241² shared points, batch 4
python -m benchmarks.step --side 85
python -m benchmarks.step --points 972    # a mesh per sample
"""

import argparse
from functools import partial

import torch

from benchmarks.harness import compare
from benchmarks.plain import PlainLNO
from lno_plugin import LNO

MODELS = {"plain transcription": PlainLNO, "LNO.paper": LNO.paper, "LNO": LNO}


def contender(name: str, batch: int, points: int, shared: bool) -> tuple:
    model = MODELS[name](in_channels=1, out_channels=1, pos_dim=2)
    x, y = torch.randn(2, batch, points, 1)
    pos = torch.rand(points, 2) if shared else torch.rand(batch, points, 2)
    if isinstance(model, PlainLNO):
        pos = pos.expand(batch, points, 2)
    return model, lambda: ((model(x, pos) - y).norm(dim=(1, 2)) / y.norm(dim=(1, 2))).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=241, help="side² points, shared by the batch")
    parser.add_argument("--points", type=int, help="this many points, different in each sample")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    work = args.batch, args.points or args.side**2, args.points is None
    compare({name: partial(contender, name, *work) for name in MODELS}, args.repeats)
