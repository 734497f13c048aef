"""The saved model: plain JSON and safetensors. Loading runs nothing from the files."""

import json
from dataclasses import asdict
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_model, save_model

from .atomic import replacing
from .data import Layout
from .surrogate import Description, Surrogate

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"


def save(surrogate: Surrogate, folder: Path) -> None:
    with replacing(folder / WEIGHTS) as partial:
        save_model(surrogate, str(partial))
    content = {
        "format_version": FORMAT_VERSION,
        "written_by": {name: version(name) for name in ("lno-plugin", "torch")},
        "model": asdict(surrogate.description),
    }
    with replacing(folder / DESCRIPTION) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n")


def load(run: str | PathLike[str]) -> Surrogate:
    """The model in a run folder: on the CPU, in eval mode, in the data's own units.

    Its weights are frozen, so that predictions keep no graph; `requires_grad_()` thaws them.
    """
    folder = Path(run).expanduser()
    for name in (DESCRIPTION, WEIGHTS):
        if not (folder / name).is_file():
            raise FileNotFoundError(f"expected a run folder, but {folder} holds no {name}")
    surrogate = Surrogate(_read_description(folder / DESCRIPTION))
    try:
        load_model(surrogate, folder / WEIGHTS)
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"{folder / WEIGHTS} is damaged or of another model: {error}") from error
    return surrogate.eval().requires_grad_(False)


def _read_description(path: Path) -> Description:
    try:
        content = json.loads(path.read_bytes())
        if (found := content["format_version"]) == FORMAT_VERSION:
            model = content["model"]
            return Description(**model | {"layout": Layout(**model["layout"])})
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error
    raise ValueError(
        f"{path}: expected format version {FORMAT_VERSION}, got {found!r}; upgrade lno-plugin"
    )
