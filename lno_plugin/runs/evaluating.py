"""`evaluate`: a run's errors on its own test data, or on other data."""

import dataclasses
from collections.abc import Mapping
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any

from ..data import Dataset
from ..datasets.catalogue import Data, dataset
from ..datasets.holdout import HoldOut
from ..datasets.identity import digest
from ..datasets.splits import Uses, divide
from ..evaluation.fields import compared
from ..evaluation.scoring import Metrics, check_fit, main_split
from ..inference.assessment import Assessor
from ..io.outputs import check_output, write_outputs
from ..reports.pictures.files import check_picture
from ..support.atomic import write_json
from ..training.settings import choose_device
from .inversion_report import WholeEnsemble, add_coverage, with_ensemble
from .judging import judge
from .run import AnyRun, Run


def evaluate(
    run: AnyRun,
    data: Any = None,
    *,
    pattern: Mapping[str, Any] | None = None,
    output: str | PathLike[str] | None = None,
    fields: str | PathLike[str] | None = None,
    picture: str | PathLike[str] | None = None,
    parity: str | PathLike[str] | None = None,
    overwrite: bool = False,
    device: str = "auto",
    **options: Any,
) -> Metrics:
    """A run's errors, as in `Run.metrics`.

    Samples that the run was trained or validated on are never scored as "test": where they are
    given, they are reported as "train" and "val".

    Args:
        run: A run, its folder, or a folder of `invert`.
        data: Test data in any form that `train` takes; by default the run's own.
        pattern: For a `Sensors` task, other sensors than in training, such as {"share": 0.01}.
        output: A new JSON file for the errors.
        fields: A file, as for `predict`, with each test sample's truth, prediction and error.
        picture: A .png, .pdf or .svg file for a picture of the worst test sample.
        parity: Likewise, for each quantity's prediction against its true value.
        **options: Changes to the data, such as `resolution=85`.
    """
    path, written, drawn, plotted = (
        Path(p).expanduser() if p else None for p in (output, fields, picture, parity)
    )
    if path and path.exists() and not overwrite:
        raise FileExistsError(f"output: expected a new file, but {path} exists")
    if written:
        check_output(written, overwrite, "fields")
    for each in filter(None, (drawn, plotted)):
        check_picture(each, overwrite)
    run = with_ensemble(run)
    if plotted and not run.model.description.gauge:
        raise ValueError("parity: expected a run that was trained with quantities=")
    surrogate = deepcopy(run.model).to(choose_device(device))
    if pattern:
        surrogate.task = surrogate.task.with_pattern(pattern)
    if data is None:
        data = Data.from_config(run.config["data"])
    elif not isinstance(data, Data):
        data = dataset("files", test=data)

    samples = _samples(run, data.changed(options).filled(surrogate.description.layout.inherited()))
    check_fit(surrogate, samples)
    assessor = Assessor(surrogate, run.trust)
    samples = {name: assessor.gauge.attach_all(own) for name, own in samples.items()}
    metrics, errors = judge(assessor, run.mean, samples)
    if isinstance(surrogate, WholeEnsemble):
        add_coverage(metrics, surrogate, samples)
    split = main_split(samples)
    rows = errors[errors["split"] == split]
    if written:
        layout = surrogate.description.layout
        write_outputs(written, compared(surrogate, samples[split]), layout, overwrite)
    if drawn:
        from ..reports.figure import draw_comparison, ranked_case  # matplotlib is slow to import

        each = rows["rel_l2"].to_numpy()
        draw_comparison(ranked_case(surrogate, samples[split], each, "worst"), drawn)
    if plotted:
        from ..reports.parity import draw_parity

        draw_parity(rows, metrics[split]["quantities"], split, plotted)
    if path:
        write_json(path, metrics)
    return metrics


def _samples(run: Run, data: Data) -> dict[str, Dataset]:
    splits, own = data.read(training=False), run.config["data"]
    uses = run.uses_among(splits)
    if "train" not in splits.samples:
        return _by_use(splits.samples, uses)

    if (data.options | splits.resolved).get("train") == own.get("train"):
        if run.uses is None:
            raise ValueError("expected the data that the run was trained on, but it has changed")
        for name in (each.name for each in dataclasses.fields(HoldOut)):
            if data.options.get(name) != own.get(name):
                raise ValueError(f"data.{name}: expected {own.get(name)}, as in training")
    samples = divide(splits, uses).samples
    return {name: data for name, data in samples.items() if name != "train"} or samples


def _by_use(tests: dict[str, Dataset], uses: Uses) -> dict[str, Dataset]:
    """With the samples that had another use taken out of the test sets, and named by it."""
    grouped: dict[str, list[Any]] = {}
    for name, data in tests.items():
        for sample in data:
            use = uses.get(digest(sample), "test")
            split = {"test": name, "val": "val"}.get(use, "train")  # in whole, or in part
            grouped.setdefault(split, []).append(sample)
    return {name: Dataset.of(samples) for name, samples in grouped.items()}
