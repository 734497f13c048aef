"""All that decides a run, gathered from the keywords of `train`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from torch import nn

from .. import tasks
from ..datasets.catalogue import Data, dataset
from ..evaluation.quantities import parse_quantities, regions_of
from ..inference.committee import FOLDS
from ..inference.intervals import check_coverage
from ..support import registry
from ..support.plain import plain
from ..support.presets import preset
from ..training.loggers import LOGGERS
from ..training.losses import LOSSES
from ..training.progress import Callback
from ..training.settings import Settings, choose_device
from .folder import CONFIG, Config, read_config
from .migration import is_format_1
from .run import Run, as_run

# What a run that goes on from another takes over, unless it is told otherwise.
_INHERITED_SETTINGS = ("loss", "recipe", "lr", "adamw_ratio")
_SETTLED_BY_RULE = ("batch_size", "queries", "points", "lr", "weight_decay", "slow_every")
_PLAIN = ("seed", "model_options", "quantities", "folds", "coverage")


@dataclass(frozen=True)
class Experiment:
    """See `train` for the attributes."""

    data: Data
    settings: Settings
    task: tasks.Task = field(default_factory=tasks.Steady)
    model: str | nn.Module = "lno"
    model_options: Mapping[str, Any] = field(default_factory=dict)
    init: Run | None = None
    seed: int = 0
    trainer: str = "plain"
    logger: str | None = None
    callbacks: Sequence[Callback] = ()
    quantities: Mapping[str, Any] | None = None
    folds: int | None = None
    coverage: float = 0.9

    def __post_init__(self) -> None:
        if type(self.seed) is not int or self.seed < 0:
            raise ValueError(f"seed: expected an integer of 0 or more, got {self.seed!r}")
        if self.logger not in (None, *LOGGERS):
            raise ValueError(f"logger: expected {' or '.join(LOGGERS)}, got {self.logger!r}")
        if isinstance(self.model, str):
            registry.find("model", self.model)
        elif not isinstance(self.model, nn.Module) or self.model_options:
            raise ValueError(
                f"model: expected a name, or an nn.Module without model_options; got {self.model!r}"
            )
        registry.find("trainer", self.trainer)
        check_coverage(self.coverage)
        if self.folds is not None and (type(self.folds) is not int or self.folds not in FOLDS):
            raise ValueError(
                f"folds: expected an integer from 2 to {FOLDS[-1]}, got {self.folds!r}"
            )
        if self.init and (self.folds or self.init.config.get("folds")):
            raise ValueError("init: expected runs without folds; train those anew on all the data")
        settings = self.settings
        is_unusual = (
            callable(settings.loss) or settings.parallel == "points" or settings.cuda_graphs
        )
        if is_unusual and any(q.weight for q in parse_quantities(self.quantities).values()):
            raise ValueError(
                "quantities: expected no weight beside a loss of one's own, train.parallel=points "
                "or train.cuda_graphs"
            )

    @classmethod
    def of(cls, data: Any = None, **keywords: Any) -> Self:
        """Sorts keywords into its own, those of `Settings`, and the options of the data."""
        own = _take(keywords, cls)
        own |= {name: plain(own[name]) for name in _PLAIN if name in own}
        if isinstance(own.get("task"), str):
            own["task"] = tasks.from_config({"name": own["task"]})
        settings = plain(_take(keywords, Settings))
        if name := keywords.pop("preset", None):
            replaced = {"epochs": None} if settings.get("minutes") else {}
            settings = preset("train", name) | replaced | settings

        if own.get("init") is not None:
            own["init"] = earlier = as_run(own["init"])
            _check_kept(earlier, own)
            own["task"] = earlier.model.task
            data = Data.from_config(earlier.config["data"]) if data is None else data
            if own.get("quantities") is None:
                own["quantities"] = earlier.config.get("quantities")
            settings = _inherited(earlier.config["train"]) | settings
        elif data is None:
            raise ValueError("expected data to train on, or a run to go on from as init")

        data = data if isinstance(data, Data) else dataset("files", train=data)
        data = data.changed(keywords)
        if (quantities := parse_quantities(own.get("quantities"))) and data.name == "files":
            data = dataset("files", **data.options | {"measured": regions_of(quantities)})
        if own.get("init"):
            data = data.filled(earlier.model.description.layout.inherited())
        if isinstance(own.get("model"), nn.Module):  # it was built for the data's own channels
            data = data.filled({"walls": []})
        data = data.filled(own.get("task", tasks.Steady).data_defaults)
        return cls(data, Settings(**settings), **own)

    def as_begun_in(self, folder: Path) -> Self:
        """For carrying on with the run in the folder, if today's rules would settle another."""
        if not (folder / CONFIG).is_file():
            return self
        stored = read_config(folder)
        if is_format_1(stored):
            return self._in_format_1(stored)._settled_as(stored)
        has_moved = stored["train"]["device"] != choose_device(self.settings.device)
        return self._settled_as(stored) if has_moved else self

    def _settled_as(self, stored: Config) -> Self:
        """With the sizes that the rules gave when and where the run began."""
        earlier = stored["train"]
        automatic = [name for name in _SETTLED_BY_RULE if getattr(self.settings, name) == "auto"]
        settled = {name: earlier[name] for name in automatic if name in earlier}
        settings = replace(self.settings, **settled)
        return replace(self, settings=settings, model_options=self._sized_as(stored))

    def _sized_as(self, stored: Config) -> dict[str, Any]:
        options = {name: value for name, value in self.model_options.items() if value is not None}
        return stored["model"] | options if stored["model"]["name"] == self.model else options

    def _in_format_1(self, stored: Config) -> Self:
        """Without the aids that such runs lacked."""
        undeclared: dict[str, Any] = {
            name: [] for name in ("period", "mirrors", "walls") if name in self.data.options
        }
        options = self._sized_as(stored)
        if self.model == "transolver":
            options["min_temperature"] = 0.5
        task = self.task
        if isinstance(task, tasks.Rollout):
            task = replace(task, increments=False)
        if isinstance(task, tasks.Sensors):
            task = replace(task, shifts=[])
        return replace(
            self,
            data=self.data.changed(undeclared),
            settings=replace(self.settings, logs=False, kernel=False, slow_every=1, compile=False),
            model_options=options,
            task=task,
        )


def _take(keywords: dict[str, Any], kind: Any) -> dict[str, Any]:
    return {each.name: keywords.pop(each.name) for each in fields(kind) if each.name in keywords}


def _inherited(earlier: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: earlier[name] for name in _INHERITED_SETTINGS}
    if settings["loss"] not in LOSSES:  # the name of a function, which has to be given again
        settings["loss"] = None
    return settings


def _check_kept(earlier: Run, given: Mapping[str, Any]) -> None:
    """A run that goes on has the earlier one's model and task."""
    if not earlier.metrics:
        raise ValueError(f"init: expected a finished run, but {earlier.folder} is not")
    description, task = earlier.model.description, earlier.model.task
    kept = _as_options(description.name, description.options, task)
    asked = _as_options(given.get("model"), given.get("model_options", {}), given.get("task", task))
    for name, value in asked.items():
        if name in kept and value not in (None, kept[name]):
            raise ValueError(f"{name}: expected {kept[name]}, as in the run of init, got {value}")


def _as_options(model: Any, sizes: Mapping[str, Any], task: tasks.Task) -> dict[str, Any]:
    options = {"model": model, "task": task.name}
    options |= {f"model.{name}": value for name, value in sizes.items()}
    return options | {f"task.{name}": value for name, value in task.options.items()}
