"""`load`: the model in any folder that training wrote."""

from os import PathLike
from pathlib import Path

from torch import nn

from ..surrogate import Surrogate, saving
from . import committee
from .committee import Committee
from .ensemble import DESCRIPTION, Ensemble


def load(run: str | PathLike[str], model: nn.Module | None = None) -> Surrogate | Ensemble:
    """The model in a run folder, or the `Ensemble` in a folder of `invert`.

    It is on the CPU, in eval mode, and works in the data's own units. Its answers can be
    differentiated by its inputs; its weights are frozen, and `requires_grad_()` thaws them.

    Args:
        model: For a run of a module without a registered name: a new one, to take the weights.
    """
    folder = Path(run).expanduser()
    return Ensemble.load(folder) if (folder / DESCRIPTION).exists() else load_run(folder, model)


def load_run(folder: Path, module: nn.Module | None = None) -> Surrogate:
    has_folds = (folder / committee.DESCRIPTION).exists()
    return Committee.load(folder, module) if has_folds else saving.load(folder, module)


def save_run(model: Surrogate, folder: Path) -> None:
    if isinstance(model, Committee):
        model.save(folder)
    else:
        saving.save(model, folder)
