"""The work that is timed: each function sets it up and returns it."""

import contextlib
import io
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import lno_neuralop
from benchmarks import peers
from benchmarks.harness import DEVICE, Work
from benchmarks.plain import PlainLNO
from lno_neuralop.fno import GridFNO
from lno_plugin import LNO, cli
from lno_plugin.baselines import Transolver
from lno_plugin.cli.experiments import train_keywords
from lno_plugin.runs.experiment import Experiment
from lno_plugin.runs.plan import prepare
from lno_plugin.support import registry
from lno_plugin.training.job import Job
from lno_pyg import LNOConv

CHANNELS = {"in_channels": 1, "out_channels": 1, "pos_dim": 2}
ARCHITECTURES = {"published": "paper", "default": "rotary"}
MODELS: dict[str, Callable[..., nn.Module]] = {
    "plain": PlainLNO,
    "published": LNO.paper,
    "default": LNO,
    "Transolver": lambda **channels: Transolver(**channels, **peers.TRANSOLVER),
    "Transolver, grid": lambda **channels: Transolver(
        **channels, **peers.TRANSOLVER, convolve=True
    ),
    "FNO": lambda **channels: GridFNO(**channels, n_modes=16, hidden_channels=32, n_layers=4),
    **peers.MODELS,
}


class Load(NamedTuple):
    points: int
    batch: int = 4
    geometry: str = "shared"  # a square number of shared points is a grid; or own, or ragged
    bf16: bool = False

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        """x, pos and y."""
        x, y = torch.randn(2, self.batch, self.points, 1, device=DEVICE)
        side = math.isqrt(self.points)
        if self.geometry == "shared" and side**2 == self.points:
            return x, torch.cartesian_prod(*[torch.arange(side, device=DEVICE) / side] * 2), y
        lead = () if self.geometry == "shared" else (self.batch,)
        return x, torch.rand(*lead, self.points, 2, device=DEVICE), y

    def sizes(self) -> Tensor:
        """Ragged samples have from half to all of the points."""
        least = self.points // 2 if self.geometry == "ragged" else self.points
        return torch.linspace(least, self.points, self.batch, device=DEVICE).long()

    def autocast(self) -> torch.autocast:
        return torch.autocast(DEVICE, torch.bfloat16, enabled=self.bf16)


def call(interface: str, name: str, load: Load) -> tuple[nn.Module, Callable[[], Tensor]]:
    """A model, and its forward pass through an interface."""
    x, pos, _ = load.tensors()
    real = torch.arange(load.points, device=DEVICE) < load.sizes()[:, None]
    mask = {"mask": real} if load.geometry == "ragged" else {}
    if interface == "LNOConv":
        model = LNOConv(**CHANNELS, architecture=ARCHITECTURES[name]).to(DEVICE)
        flat = x[real], pos.expand(load.batch, -1, -1)[real], real.nonzero()[:, 0]
        return model, lambda: model(*flat)
    if interface == "neuralop":
        model = lno_neuralop.LNO(**CHANNELS, architecture=ARCHITECTURES[name]).to(DEVICE)
        if load.geometry == "shared" and (side := math.isqrt(load.points)) ** 2 == load.points:
            return model, lambda: model(x.view(load.batch, 1, side, side))
        return model, lambda: model(x, input_geom=pos, **mask)
    model = MODELS[name](**CHANNELS).to(DEVICE)
    pos = pos.expand(load.batch, -1, -1) if name == "plain" else pos
    return model, lambda: model(x, pos, **mask)


def step(name: str, load: Load, interface: str = "core") -> Work:
    """Forward, backward and AdamW, with an answer at every point."""
    model, forward = call(interface, name, load)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)

    def work() -> None:
        optimiser.zero_grad()
        with load.autocast():
            u = forward()
        (u.float() - 1).norm().backward()
        optimiser.step()

    return work


def prediction(name: str, load: Load, interface: str = "core") -> Work:
    _, forward = call(interface, name, load)
    return torch.no_grad()(load.autocast()(forward))


def bound(name: str, load: Load) -> Work:
    x, pos, _ = load.tensors()
    with torch.no_grad(), load.autocast():
        predict = MODELS[name](**CHANNELS).to(DEVICE).bind(pos)
    return torch.no_grad()(load.autocast()(lambda: predict(x)))


def encode_and_decode(name: str, load: Load) -> Work:
    """The queries are as many as the points, and are not the same."""
    model = MODELS[name](**CHANNELS).to(DEVICE)
    (x, pos, _), (_, query, _) = load.tensors(), load.tensors()
    return torch.no_grad()(load.autocast()(lambda: model.decode(model.encode(x, pos), query)))


def training(name: str, load: Load, trainer: str | None) -> Work:
    """A step of `lno train`, validation aside; with no trainer, the same step bare, on one batch
    that is already normalised."""
    folder = tempfile.TemporaryDirectory()
    options = _training_options(name, load, Path(folder.name), samples=48)
    plan = prepare(Experiment.of(**train_keywords(options)))

    def job() -> Job:
        new = Job(plan.surrogate, plan.examples, None, plan.settings, seed=0)
        new._checkpoint = lambda: None
        return new

    if trainer:
        fit = registry.find("trainer", trainer)

        def run() -> float:
            fit(timed := job())
            return timed.progress.seconds / timed.progress.steps

        return run

    bare = job()
    batch = next(iter(bare.batches)).to(DEVICE)
    model, parameters = plan.surrogate.model, list(plan.surrogate.parameters())

    def update() -> None:
        bare.optimiser.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=plan.settings.precision == "bf16"):
            u = model(**batch.inputs)
        ((u - batch.y).norm(dim=(1, 2)) / batch.y.norm(dim=(1, 2))).mean().backward()
        bare.optimiser.step()

    def epoch() -> float:
        start = perf_counter()
        for _ in range(len(bare.batches)):
            update()
        parameters[0].sum().item()  # waits for a GPU
        return (perf_counter() - start) / len(bare.batches)

    return epoch


def predict_command(name: str, load: Load) -> Work:
    """`lno predict` once Python has started: it loads the run, reads, predicts and writes."""
    folder = tempfile.TemporaryDirectory()
    root = Path(folder.name)
    sizes = [f"model.{key}={value}" for key, value in _default_sizes().items() if name == "default"]
    _lno("train", *_training_options(name, Load(64), root, samples=6), *sizes, f"out={root}/run")
    x, pos, _ = (tensor.cpu().numpy() for tensor in load.tensors())
    np.savez(root / "in.npz", x=x, pos=pos)
    files = [f"run={root}/run", f"input={root}/in.npz", f"output={root}/out.npz"]
    return lambda: (folder, _lno("predict", *files, "overwrite=true"))


def _default_sizes() -> dict[str, int]:
    sizes = LNO(**CHANNELS).sizes
    return {key: sizes[key] for key in ("n_latents", "n_layers", "n_stages")}


def _training_options(name: str, load: Load, folder: Path, samples: int) -> list[str]:
    x, pos, y = (tensor.cpu().numpy() for tensor in load._replace(batch=samples + 2).tensors())
    np.savez(folder / "data.npz", x=x, pos=pos, y=y)
    data = ["data=files", f"data.train={folder}/data.npz", "data.val_size=1", "data.test_size=1"]
    model = {"published": "lno_paper", "default": "lno"}[name]
    return [*data, f"model={model}", "train.epochs=1"]


def _lno(*arguments: str) -> None:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(log := io.StringIO()),
    ):
        if cli.main(list(arguments)):
            raise RuntimeError(log.getvalue())
