"""A trained model with its scores and its record, in memory or in a folder."""

# Or making the dataclass would read its annotations, and so import pandas.
from __future__ import annotations

import json
import shutil
import warnings
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from ..data import Dataset
from ..datasets import Splits
from ..datasets.splits import Uses
from ..evaluation.mean import TrainingMean
from ..evaluation.scoring import Metrics, main_split
from ..inference.assessment import TRUST, Assessment, Assessor, read_trust
from ..inference.loading import load_run, save_run
from ..io.shared_mesh import save_shared_mesh
from ..reports.table import write_csv
from ..support.atomic import write_json, write_text
from ..support.lazy import pd
from ..support.tensor_files import write_tensors
from ..surrogate import Surrogate
from ..tasks import Steady
from . import folder as files
from .migration import recovered_uses


@dataclass
class Run:
    """What `train` returns, and what `Run.open` reads from a run folder.

    Attributes:
        model: In the data's units, as `load` returns it.
        config: Every option, with nothing left automatic.
        metrics: The errors of each held-out split, as in `metrics["test"]["rel_l2"]`, and under
            "training" its length. Empty until the run is finished.
        history: A row for each tenth of the budget.
        errors: A row for each scored sample, with its name.
        folder: Where the run is saved; None while it is only in memory.
    """

    model: Surrogate = field(repr=False)
    config: files.Config = field(repr=False)
    mean: TrainingMean = field(repr=False)
    splits: Splits | None = field(default=None, repr=False)
    uses: Uses | None = field(default=None, repr=False)
    metrics: Metrics = field(default_factory=dict)
    history: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(), repr=False)
    errors: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(), repr=False)
    folder: Path | None = None
    trust: dict[str, Tensor] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, folder: str | PathLike[str], model: nn.Module | None = None) -> Self:
        """The run in a folder. `model` is as for `load`."""
        path = Path(folder).expanduser()
        config, surrogate = files.read_config(path), load_run(path, model)
        run = cls(surrogate, config, TrainingMean.load(path / files.MEAN), folder=path)
        run.trust = read_trust(path)
        if (path / files.SAMPLES).exists():
            by_use = json.loads((path / files.SAMPLES).read_bytes())
            run.uses = {sample: use for use, samples in by_use.items() for sample in samples}
        if files.is_finished(path):
            run.metrics = json.loads((path / files.METRICS).read_bytes())
            run.history = pd.read_csv(path / files.HISTORY)
        if (path / files.ERRORS).exists():
            run.errors = pd.read_csv(path / files.ERRORS, converters={"name": str})
        return run

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the run to a new or empty folder, as `out=` would have."""
        path = Path(folder).expanduser()
        if self.folder:
            files.check_open(path)
            if (path / files.CONFIG).exists():
                raise files.InUse(path, "a run")
            shutil.copytree(self.folder, path, dirs_exist_ok=True)
        else:
            assert self.splits
            with files.claim_run(path, self.config, self.splits):
                self.write_start(path)
                self.write_end(path)
        self.folder = path

    def assess(
        self, x: Any = None, pos: Any = None, query: Any = None, **keywords: Any
    ) -> Assessment:
        """The quantities, their intervals and the novelty, for the arguments of a steady model.

            found = run.assess(wall=points[triangles], params=[[30.0]])
            found.quantities["drag"], found.low["drag"], found.high["drag"], found.novelty

        A wall needs no queries. The quantities can be differentiated by every argument. One
        that the arguments are not enough for, as a volume's integral from a wall, is NaN.
        """
        if not isinstance(self.model.task, Steady):
            raise ValueError("assess: expected task=steady; for others, see predict(summary=...)")
        samples = self.model.samples_of(x, pos, query, **keywords)
        return Assessor(self.model, self.trust)(Dataset.of(samples))

    def uses_among(self, splits: Splits) -> Uses:
        """What the run has used samples for, so that they can be recognised in these splits."""
        # Format 1 kept no record. Generated test samples are not worth reading all its data for.
        if self.uses is None and self.folder and not splits.is_generated:
            self.uses = recovered_uses(self.config, self.folder / files.SPLIT)
            if self.uses is None:
                warnings.warn(
                    f"the data of {self.folder} is gone or has changed, so the samples that it was "
                    "trained on cannot be recognised; they must not be among the test samples",
                    stacklevel=2,
                )
        return self.uses or {}

    def write_start(self, folder: Path) -> None:
        """What the data gives: with it, an unfinished run can be evaluated and can predict."""
        assert self.splits
        if self.splits.members:
            write_text(folder / files.SPLIT, json.dumps(self.splits.members))
        by_use: dict[str, list[str]] = {}
        for sample, use in (self.uses or {}).items():
            by_use.setdefault(use, []).append(sample)
        write_text(folder / files.SAMPLES, json.dumps(by_use))
        save_shared_mesh(self.splits.samples["train"], folder, self.splits.layout)
        self.mean.save(folder / files.MEAN)

    def write_end(self, folder: Path) -> None:
        from ..reports.figure import draw_case, ranked_case  # matplotlib is slow to import
        from ..reports.parity import draw_parity

        assert self.splits
        save_run(self.model, folder)
        write_tensors(folder / TRUST, self.trust)
        write_csv(folder / files.HISTORY, self.history)
        write_csv(folder / files.ERRORS, self.errors)
        split = main_split(self.metrics)
        rows = self.errors[self.errors["split"] == split]
        errors = rows["rel_l2"].to_numpy()
        shown = ranked_case(self.model, self.splits.samples[split], errors, "median")
        draw_case(*shown, folder / files.FIGURE)
        if scores := self.metrics[split].get("quantities"):
            draw_parity(rows, scores, split, folder / files.PARITY)
        write_json(folder / files.METRICS, self.metrics)


AnyRun = Run | str | PathLike[str]


def as_run(run: AnyRun) -> Run:
    return run if isinstance(run, Run) else Run.open(run)
