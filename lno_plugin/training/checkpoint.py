"""All that it takes to carry on with a job, in one safetensors file."""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

from ..support.tensor_files import read_tensors, write_tensors
from .progress import Progress


def save(
    path: Path,
    progress: Progress,
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    best: dict[str, Tensor],
) -> None:
    groups = {"latest": model.state_dict(), "best": best, "random": {"cpu": torch.get_rng_state()}}
    groups |= {
        f"optimiser{i}": optimiser.state.get(p, {}) for i, p in enumerate(model.parameters())
    }
    tensors = {f"{group}/{name}": t for group, named in groups.items() for name, t in named.items()}
    write_tensors(path, tensors, json.dumps(vars(progress)))


def restore(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[Progress, dict[str, Tensor]]:
    """Loads the model and the optimiser; returns the progress and the best weights."""
    tensors, note = read_tensors(path)

    def group(name: str) -> dict[str, Tensor]:
        return {k.partition("/")[2]: t for k, t in tensors.items() if k.startswith(f"{name}/")}

    model.load_state_dict(group("latest"))
    torch.set_rng_state(group("random")["cpu"])
    # A run that was started without some of today's layers ends without them: they stay at zero.
    stored, parameters = group("latest"), dict(model.named_parameters())
    for name in parameters.keys() - stored.keys():
        parameters.pop(name).requires_grad_(False)
    for index, parameter in enumerate(parameters.values()):
        state = group(f"optimiser{index}")
        optimiser.state[parameter] = {name: t.to(parameter.device) for name, t in state.items()}
    return Progress(**json.loads(note)), group("best")
