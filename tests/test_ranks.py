"""Two gloo ranks against one process. `torchrun` runs this file as its script."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist

from lno_plugin import LNO, load
from lno_plugin.cli import main
from lno_plugin.support.rank_work import in_ranks, sharing_jobs
from tests.helpers import ROOT, at_step, metrics, ramps
from tests.invariances import assert_same, example

SIZES = {"hidden_channels": 16, "n_latents": 6, "n_layers": 1, "n_heads": 2}
CHANNELS = {"in_channels": 2, "out_channels": 3, "param_channels": 3, "query_channels": 2}
# 13 training samples in batches of 3: the ranks get 2 and 1, and in the last step 1 and none.
TRAIN = ["train", "data=files", "data.train=a.npz", "data.val_size=3", "data.test_size=3"]
TRAIN += ["train.batch_size=3", "train.epochs=2", "train.queries=15", "train.recipe=adamw"]
TRAIN += ["train.lr=1e-3", *(f"model.{name}={size}" for name, size in SIZES.items())]


def outputs_and_gradients(build, points=slice(None), queries=slice(None), sharded=False):
    torch.manual_seed(0)
    model = build(**SIZES, **CHANNELS, pos_dim=2, tile_size=5).double()
    inputs = example() | {"mask": torch.arange(23) < torch.tensor([[23], [4], [20]])}
    inputs |= {name: inputs[name][:, points] for name in ("x", "pos", "weights", "mask")}
    inputs |= {name: inputs[name][:, queries] for name in ("query", "query_features")}
    with model.sharded() if sharded else torch.enable_grad():
        u = model(**inputs)
    gradients = torch.autograd.grad(u.square().sum(), list(model.parameters()))
    return u.detach(), torch.cat([gradient.flatten() for gradient in gradients])


def on_each_rank():
    dist.init_process_group("gloo")
    points, queries = [(slice(16), slice(2)), (slice(16, None), slice(2, None))][dist.get_rank()]
    for build in (LNO, LNO.paper):
        u, gradient = outputs_and_gradients(build, points, queries, sharded=True)
        dist.all_reduce(gradient)
        whole, expected = outputs_and_gradients(build)
        assert_same(u, whole[:, queries])
        assert_same(gradient, expected)
    for parallel in ("samples", "points"):
        assert main([*TRAIN, f"train.parallel={parallel}", f"out={parallel}"]) == 0
    assert main([*TRAIN, "out=begun_alone"]) == 0
    assert main([*TRAIN, "data.train=files", "out=from_files"]) == 0
    assert main([*TRAIN, "data.train=damaged", "out=refused"]) == 1
    with sharing_jobs(True):
        results = list(in_ranks(lambda job: [os.environ["RANK"], job], 3))
    assert results == [(0, "0"), (0, 0), (1, "1"), (1, 1), (2, "0"), (2, 2)]
    dist.destroy_process_group()


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--standalone", "--local-addr=127.0.0.1", *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_ranks_give_the_result_of_one_process(lno, monkeypatch):
    arrays = ramps(19, points=25) | {"mask": np.arange(25) < np.arange(7, 26)[:, None]}
    np.savez("a.npz", **arrays)
    Path("files").mkdir()
    for number, part in enumerate(np.array_split(range(19), 3)):
        own = {name: array[part] for name, array in arrays.items() if name != "pos"}
        np.savez(f"files/{number}.npz", **own, pos=arrays["pos"])
    shutil.copytree("files", "damaged")
    Path("damaged/1.npz").write_bytes(b"no archive")
    lno(*TRAIN, "out=alone")
    with monkeypatch.context() as patch:
        at_step(patch, 4, lambda job: os.kill(os.getpid(), signal.SIGINT))
        assert main([*TRAIN, "out=begun_alone"]) == 130
    torchrun(__file__)
    assert torchrun("-m", "lno_plugin", *TRAIN, "out=command").count("Test error") == 1

    for run in ("samples", "points", "command", "begun_alone", "from_files"):
        assert metrics(run)["test"]["rel_l2"] == pytest.approx(
            metrics("alone")["test"]["rel_l2"], rel=1e-5
        )
        torch.testing.assert_close(
            load(run).state_dict(), load("alone").state_dict(), atol=1e-5, rtol=0
        )
        losses = [
            np.genfromtxt(Path(r, "history.csv"), delimiter=",", names=True) for r in (run, "alone")
        ]
        for column in ("train_loss", "val_loss", "val_rel_l2"):
            np.testing.assert_allclose(*(each[column] for each in losses), rtol=1e-5)


if __name__ == "__main__":
    on_each_rank()
