"""Runs that are killed, interrupted, starved of disk or diverging."""

import errno
import os
import signal
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from lno_plugin import load
from lno_plugin.cli import main
from lno_plugin.training.job import Job
from tests.helpers import TINY, TINY_DARCY, at_step, metrics, ramps

DATA = "data=files", "data.train=a.npz"
TRAIN = "train", *DATA, *TINY, "train.epochs=2", "out=run"


@pytest.fixture(autouse=True)
def _data(lno):
    np.savez("a.npz", **ramps(40))


def weights(run):
    return {name: t.tolist() for name, t in load(run).state_dict().items()}


def start(*arguments):
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__, "lno_plugin.runs.training", "torch._dynamo"])
    process = context.Process(target=run_with_cache, args=(os.environ["LNO_CACHE"], arguments))
    process.start()
    return process


def run_with_cache(cache, arguments):
    os.environ["LNO_CACHE"] = cache
    raise SystemExit(main(list(arguments)))


def stamp(path):
    return path.stat().st_mtime_ns if path.exists() else None


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_twenty_kills_at_random_moments_change_no_bit():
    command = "train", *DATA, *TINY, "task=sensors", "train.epochs=40"
    # A checkpoint at every step, so that many kills land in the middle of a write.
    killed = *command, "train.checkpoint_seconds=1e-9", "out=killed"
    checkpoint, rng = Path("killed/checkpoint.safetensors"), np.random.default_rng(0)
    for kill in range(20):
        before, process = stamp(checkpoint), start(*killed)
        while kill % 4 and process.is_alive() and stamp(checkpoint) == before:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.02 if kill % 4 else 0.3))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert checkpoint.exists()

    for arguments in (killed, (*command, "out=whole")):
        (process := start(*arguments)).join()
        assert process.exitcode == 0
    assert weights("killed") == weights("whole")
    assert {p.name for p in Path("killed").iterdir()} == {p.name for p in Path("whole").iterdir()}


@pytest.mark.parametrize(
    ("number", "trainer"),
    [(signal.SIGINT, "plain"), (signal.SIGTERM, "lightning"), (signal.SIGTERM, "neuralop")],
)
def test_a_signal_leaves_a_usable_run_that_carries_on(lno, monkeypatch, capsys, number, trainer):
    command = [*TRAIN[:-1], f"trainer={trainer}"]
    with monkeypatch.context() as patch:
        at_step(patch, 10, lambda job: signal.raise_signal(number))
        assert main(command) == 128 + number
    assert "the same command carries on" in capsys.readouterr().err
    assert "test" in lno("evaluate", "run=runs/files")
    lno("predict", "run=runs/files", "input=a.npz", "output=out.npz")

    at_step(monkeypatch, 0, lambda job: Path("started").touch(exist_ok=False))
    lno(*command)
    lno(*command)
    assert weights("runs/files") == weights("runs/files-2")


def interrupt(monkeypatch, *command):
    with monkeypatch.context() as patch:
        at_step(patch, 5, lambda job: signal.raise_signal(signal.SIGINT))
        assert main(list(command)) == 130


def test_a_budget_in_minutes_counts_the_time_before_the_interruption(lno, monkeypatch):
    options = "train.minutes=1", "train.batch_size=4", "train.kernel=false"
    command = "train", *DATA, *TINY, *options, "out=run"
    steps, gradient = [], Job.gradient
    monkeypatch.setattr(Job, "gradient", lambda *given: steps.append(3) or gradient(*given))
    monkeypatch.setattr("lno_plugin.training.job.perf_counter", lambda: sum(steps))
    interrupt(monkeypatch, *command)
    lno(*command)
    assert metrics("run")["training"] | {"parameters": 0} == {
        "seconds": 60,
        "epoch": 2.5,
        "step": 20,
        "parameters": 0,
    }


def test_another_config_other_data_or_a_second_process_cannot_take_a_run_over(lno, monkeypatch):
    interrupt(monkeypatch, *TRAIN)
    before = Path("run/checkpoint.safetensors").read_bytes()
    assert "a run with train.lr=0.02" in lno(*TRAIN, "train.lr=0.01", fails=True)
    with FileLock("run/.lock"):
        assert "training now" in lno(*TRAIN, fails=True)
    np.savez("a.npz", **ramps(40, seed=1))
    assert "data has changed" in lno(*TRAIN, fails=True)
    assert Path("run/checkpoint.safetensors").read_bytes() == before


def test_a_full_disk_keeps_the_last_checkpoint(lno, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        at_step(patch, 9, lambda job: patch.setattr(Path, "write_bytes", write_half))
        assert "checkpoint.safetensors: No space left on device" in lno(*TRAIN, fails=True)
    assert "test" in lno("evaluate", "run=run")
    lno(*TRAIN)
    lno(*TRAIN, "out=whole")
    assert weights("run") == weights("whole")


def test_a_diverging_run_keeps_its_best_model(lno, monkeypatch):
    at_step(monkeypatch, 9, lambda job: [*job.surrogate.parameters()][-1].grad.fill_(np.nan))
    message = lno(*TRAIN, fails=True)
    assert "training diverged" in message
    assert "run holds the best model so far" in message
    assert all(t.isfinite().all() for t in load("run").parameters())


def test_generators_that_race_or_die_leave_a_whole_cache(lno, monkeypatch, tmp_path):
    monkeypatch.setenv("LNO_CACHE", str(tmp_path / "cache"))

    def die_while_writing(path, **arrays):
        path.write_bytes(b"PK")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", die_while_writing)
        assert main(["generate", *TINY_DARCY, "out=dead.npz"]) == 130
    assert not list(Path("cache").iterdir())

    racers = [start("generate", *TINY_DARCY, f"out={name}.npz") for name in "bc"]
    for process in racers:
        process.join()
    lno("generate", *TINY_DARCY, "out=d.npz")
    lno("generate", *TINY_DARCY, "data.seed=1", "out=e.npz")
    b, c, d, e = (np.load(f"{name}.npz")["y"].tolist() for name in "bcde")
    assert b == c == d != e
