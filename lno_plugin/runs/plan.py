"""From an experiment to a run that is ready to start: data, model and settings, all settled."""

import json
import math
import os
import sys
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from .. import tasks
from ..baselines import NoNetwork
from ..baselines.inputs import UnsuitableError
from ..data import Dataset
from ..datasets import Splits
from ..datasets.audit import rescaled_targets
from ..datasets.memory import IN_MEMORY
from ..datasets.splits import Uses, divide
from ..datasets.summary import describe
from ..evaluation.gauge import Gauge
from ..evaluation.quantities import parse_quantities
from ..evaluation.scoring import check_fit
from ..io import Layout
from ..io.shared_mesh import shared_mesh
from ..shapes import Space
from ..shapes.mirrors import Symmetries, motions_of, with_images
from ..support import registry
from ..support.plain import plain
from ..support.presets import preset
from ..support.rank_work import sharing_jobs
from ..surrogate import Surrogate, fitting
from ..training import budget, kernel_stage, sizing
from ..training.job import Job
from ..training.progress import Callback
from ..training.ranks import Ranks, join
from ..training.settings import Settings, choose_device
from .experiment import Experiment
from .folder import Config


class Plan(NamedTuple):
    """`config` records it. `uses` covers the samples of the runs that it goes on from, too.

    `mirrored` holds the `examples` and then their mirror images. `stage` sizes the kernel stage.
    """

    experiment: Experiment
    config: Config
    splits: Splits
    uses: Uses
    examples: Dataset
    surrogate: Surrogate
    settings: Settings
    ranks: Ranks
    mirrored: Dataset
    stage: kernel_stage.Size | None

    @property
    def has_network(self) -> bool:
        return not isinstance(self.surrogate.model, NoNetwork)

    def without(self, fold: list[int], seed: int) -> Plan:
        """That of a new model, which is validated on these training samples and not trained."""
        train, task = self.splits.samples["train"], self.surrogate.task
        rest = train.subset(sorted(set(range(len(train))) - set(fold)))
        images = _with_mirror_images(rest, self.splits.layout)
        mirrored = _examples_of(images, task, self.splits.layout)
        mirrored = fitting.with_grid_weights(mirrored, self.surrogate)
        torch.manual_seed(seed)
        if isinstance(self.experiment.model, str):
            surrogate = fitting.another(self.surrogate, mirrored)
        else:
            surrogate = deepcopy(self.surrogate)
        return self._replace(
            experiment=replace(self.experiment, seed=seed),
            splits=replace(self.splits, samples={"train": rest, "val": train.subset(fold)}),
            examples=mirrored.subset(range(len(mirrored) * len(rest) // len(images))),
            mirrored=mirrored,
            surrogate=surrogate,
        )

    def job(self, callbacks: Sequence[Callback] = ()) -> Job:
        steps_per_epoch = math.ceil(len(self.examples) / self.settings.batch_size)
        limit = budget.of(self.settings, steps_per_epoch, self.stage.seconds if self.stage else 0)
        return Job(
            self.surrogate,
            self.mirrored,
            self.splits.samples.get("val"),
            self.settings,
            self.experiment.seed,
            self.ranks,
            callbacks,
            images=len(self.mirrored) // len(self.examples),
            limit=limit if self.has_network else budget.Steps(1),
        )


def read_splits_of(experiment: Experiment) -> Splits:
    splits = experiment.data.read()
    if experiment.init:
        splits = divide(splits, experiment.init.uses_among(splits))
    if os.environ.get("RANK", "0") == "0":
        print(describe(splits), file=sys.stderr)
    for leak in rescaled_targets(splits):
        warnings.warn(leak, stacklevel=2)
    return splits


def prepare(experiment: Experiment, splits: Splits | None = None) -> Plan:
    """`splits` are those of `read_splits_of`, if they have been read already."""
    settings, earlier = experiment.settings, experiment.init
    ranks = join(choose_device(settings.device), by_points=settings.parallel == "points")
    with sharing_jobs(ranks.count > 1):
        splits = splits or read_splits_of(experiment)
    train = splits.samples["train"]

    torch.manual_seed(experiment.seed)
    images = _with_mirror_images(train, splits.layout)
    answers_anywhere = _answers_anywhere(experiment.model)
    if earlier:
        check_fit(earlier.model, {"train": train.subset([0])})
        task = earlier.model.task
    else:
        task = experiment.task.resolve(images)
        task = task if answers_anywhere else task.at_own_points()
    quantities = parse_quantities(experiment.quantities)
    view = getattr(task, "shape_view", None) if answers_anywhere else None
    if (quantities or splits.layout.numbers) and not isinstance(task, tasks.Steady):
        raise ValueError(
            f"expected task=steady for quantities, and for numbers as targets; got task={task.name}"
        )
    gauge = Gauge.fit(quantities, train, splits.layout, view)
    if gauge.quantities:
        splits = replace(
            splits, samples={n: gauge.attach_all(d) for n, d in splits.samples.items()}
        )
        train = splits.samples["train"]
        images = _with_mirror_images(train, splits.layout)
    mirrored = _examples_of(images, task, splits.layout)
    originals = range(len(mirrored) * len(train) // len(images))
    if earlier:
        surrogate = fitting.extend(deepcopy(earlier.model), mirrored)
    else:
        options = _model_options(experiment, task, mirrored.subset(originals))
        layout = _needed(splits.layout, task, answers_anywhere)
        surrogate = fitting.start(mirrored, experiment.model, options, task, layout, settings.logs)
    surrogate.description = replace(
        surrogate.description,
        gauge=gauge.as_plain(),
        layout=replace(surrogate.description.layout, measured=gauge.regions or None),
        parameters=train.item(0).parameters,
    )
    check_fit(surrogate, splits.samples | {"train": train.subset([0])})
    surrogate.mesh = shared_mesh(train)
    mirrored = fitting.with_grid_weights(mirrored, surrogate)
    examples = mirrored.subset(originals)
    settings = settings.resolve(examples, surrogate)
    stage = _stage_size(surrogate, examples, settings)
    settings = replace(settings, logs=bool(surrogate.description.logs), kernel=stage is not None)

    config = _config(experiment, splits, surrogate, settings)
    earlier_uses = earlier.uses if earlier else None
    uses = (earlier_uses or {}) | splits.uses
    return Plan(
        experiment, config, splits, uses, examples, surrogate, settings, ranks, mirrored, stage
    )


def with_images_on_the_mesh(train: Dataset, layout: Layout) -> Dataset:
    """For a linear estimate, which can use the mirror images only if they share the mesh."""
    images = _with_mirror_images(train, layout)
    return images if shared_mesh(images) else train


def _with_mirror_images(train: Dataset, layout: Layout) -> Dataset:
    space = Space(layout.periods(train.item(0).channels["pos_dim"]))
    return with_images(train, Symmetries(layout.mirrors, layout.vectors, layout.odd), space)


def _examples_of(images: Dataset, task: tasks.Task, layout: Layout) -> Dataset:
    motions = motions_of(layout.mirrors, images.item(0).channels["pos_dim"])
    return task.examples_of_images(images, motions)


def _stage_size(
    surrogate: Surrogate, examples: Dataset, settings: Settings
) -> kernel_stage.Size | None:
    if isinstance(surrogate.model, NoNetwork):
        if size := kernel_stage.size_of(surrogate, examples, math.inf):
            return size
        raise UnsuitableError("the process needs inputs or parameters, and all samples on one mesh")
    # With a loss of one's own, the targets need not be what the model is to answer.
    if not settings.kernel or callable(settings.loss):
        return None
    minutes = settings.minutes or settings.cpu_minutes(examples)
    return kernel_stage.size_of(surrogate, examples, 60 * minutes)


def _needed(layout: Layout, task: tasks.Task, answers_anywhere: bool) -> Layout:
    """Without what the model does not use, so that new inputs need not bring it."""
    if not task.sees_walls:
        return replace(layout, walls=[])
    return replace(layout, weights=[]) if answers_anywhere and not layout.inputs else layout


def _answers_anywhere(model: Any) -> bool:
    factory = registry.find("model", model) if isinstance(model, str) else model
    kind = getattr(factory, "__self__", factory)  # the factory may be a class's method
    return getattr(kind, "answers_anywhere", False)


def _model_options(experiment: Experiment, task: tasks.Task, examples: Dataset) -> dict[str, Any]:
    if not isinstance(experiment.model, str):
        return {}
    options = preset("model", experiment.model) | dict(experiment.model_options)
    del options["name"]
    if rule := sizing.RULES.get(experiment.model):
        return rule(examples, task, experiment.settings, options)
    return options


def _config(
    experiment: Experiment, splits: Splits, surrogate: Surrogate, settings: Settings
) -> Config:
    data, earlier, loss = experiment.data, experiment.init, settings.loss
    loss_name = getattr(loss, "__name__", type(loss).__name__) + "()" if callable(loss) else loss
    options = data.options | splits.resolved
    if "walls" in options and not surrogate.task.sees_walls:
        options["walls"] = []
    config = {
        "data": {"name": data.name} | options,
        "model": {"name": surrogate.description.name} | surrogate.description.options,
        "task": {"name": experiment.task.name} | experiment.task.options,
        "train": vars(settings) | {"loss": loss_name},
        "init": earlier and (earlier.folder.absolute() if earlier.folder else IN_MEMORY),
        "quantities": experiment.quantities,
        "folds": experiment.folds,
        "coverage": experiment.coverage,
        "seed": experiment.seed,
        "trainer": experiment.trainer,
        "logger": experiment.logger,
        "fingerprint": splits.fingerprints(),
    }
    return json.loads(json.dumps(plain(config)))
