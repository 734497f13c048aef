"""The members of a cross-validation, as one model with error bars."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from ..data import Samples
from ..support.atomic import write_json
from ..surrogate import Surrogate, saving
from ..surrogate.migration import FORMAT_VERSION, check_version
from .intervals import Calibration, spread_about

DESCRIPTION = "folds.json"
FOLDS = range(2, 101)


class Estimate(NamedTuple):
    """An answer, and each member's own on a first axis."""

    centre: Tensor
    members: Tensor

    @property
    def spread(self) -> Tensor:
        return spread_about(self.members, self.centre)


class Committee(Surrogate):
    """What `folds=K` trains. It has the calls of any run's model, and answers with the mean of
    its `members`, which share their task and their scaling."""

    def __init__(
        self, members: Sequence[Surrogate], calibration: Calibration | None = None
    ) -> None:
        first = members[0]
        super().__init__(first.description, first.model)
        self.members: Any = nn.ModuleList(members)
        self.scalers, self.mesh, self.calibration = first.scalers, first.mesh, calibration
        self.eval()

    def unchecked(self, batch: Samples) -> Tensor:
        return torch.stack([member.unchecked(batch) for member in self.members]).mean(0)

    def without_stage(self) -> Surrogate | None:
        networks = [member.without_stage() for member in self.members]
        pairs = zip(networks, self.members, strict=True)
        return Committee([network or own for network, own in pairs]) if any(networks) else None

    def interval(
        self, x: Any = None, pos: Any = None, query: Any = None, **keywords: Any
    ) -> tuple[Tensor, Tensor]:
        """For the arguments of a call: the low and the high ends of the answer's interval."""
        batch = self.batch_of(**self.inputs(x, pos, query, **keywords))
        answers = torch.stack([member.unchecked(batch) for member in self.members])
        estimate = Estimate(answers.mean(0), answers)
        half = self.half_widths(estimate)
        return estimate.centre - half, estimate.centre + half

    def half_widths(self, estimate: Estimate) -> Tensor:
        assert self.calibration
        return self.calibration.half_widths(estimate.spread)

    def save(self, folder: Path) -> None:
        assert self.calibration
        for index, member in enumerate(self.members):
            saving.save(member, folder_of(folder, index))
        content = {"folds": len(self.members), "calibration": asdict(self.calibration)}
        write_json(folder / DESCRIPTION, {"format_version": FORMAT_VERSION} | content)

    @classmethod
    def load(cls, folder: Path, module: nn.Module | None = None) -> Self:
        path = folder / DESCRIPTION
        try:
            content = json.loads(path.read_bytes())
            check_version(path, content["format_version"])
            indices, calibration = range(content["folds"]), Calibration(**content["calibration"])
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error
        if len(indices) not in FOLDS:
            raise ValueError(f"{path} is damaged: it has {len(indices)} folds")
        members = [saving.load(folder_of(folder, i), deepcopy(module)) for i in indices]
        for member in members:
            member.mesh = saving.read_mesh(folder)
        return cls(members, calibration)

    def _ability(self, name: str) -> Any:
        raise ValueError(f"a run with folds has no {name}; call that of one of its `members`")


def estimate(model: Surrogate, case: Samples) -> Estimate:
    """Any run's answer to a case. In a rollout, each member follows its own course."""
    task, members = model.task, getattr(model, "members", [model])
    answers = torch.stack([task.predict(member.predict, case) for member in members])
    is_their_mean = len(members) == 1 or task.n_calls(case) == 1
    return Estimate(
        answers.mean(0) if is_their_mean else task.predict(model.predict, case), answers
    )


def folder_of(run: Path, index: int) -> Path:
    return run / f"fold-{index + 1}"
