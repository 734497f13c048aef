"""The Latent Neural Operator: a learned PDE solver from any points to any points."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .datasets.catalogue import dataset as dataset
    from .inference.loading import load as load
    from .nn import LNO as LNO
    from .runs.comparison import compare as compare
    from .runs.evaluating import evaluate as evaluate
    from .runs.inversion import invert as invert
    from .runs.optimising import optimise as optimise
    from .runs.optimising import sensitivities as sensitivities
    from .runs.placing import place as place
    from .runs.predicting import export as export
    from .runs.predicting import predict as predict
    from .runs.run import Run as Run
    from .runs.training import train as train
    from .tasks import Rollout as Rollout
    from .tasks import Sensors as Sensors
    from .tasks import SpaceTime as SpaceTime
    from .tasks import Steady as Steady
    from .training.optimiser import make_optimiser as make_optimiser
    from .training.optimiser import make_scheduler as make_scheduler
    from .training.optimiser import schedule as schedule
    from .training.own_loss import derivative as derivative

# Imported on first use, so that `lno --help` and Hydra's plugin scan do not wait for torch.
_NAMES = {
    ".nn": ["LNO"],
    ".runs.training": ["train"],
    ".runs.run": ["Run"],
    ".inference.loading": ["load"],
    ".datasets.catalogue": ["dataset"],
    ".runs.evaluating": ["evaluate"],
    ".runs.predicting": ["predict", "export"],
    ".runs.optimising": ["optimise", "sensitivities"],
    ".runs.comparison": ["compare"],
    ".runs.inversion": ["invert"],
    ".runs.placing": ["place"],
    ".tasks": ["Steady", "Rollout", "SpaceTime", "Sensors"],
    ".training.own_loss": ["derivative"],
    ".training.optimiser": ["make_optimiser", "make_scheduler", "schedule"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
