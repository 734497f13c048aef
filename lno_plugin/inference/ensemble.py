"""The models in a folder of `lno invert`, as one."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor, nn

from ..data import Samples
from ..io.shared_mesh import read_shared_mesh
from ..support.atomic import write_json
from ..surrogate import Surrogate
from ..surrogate.migration import FORMAT_VERSION, check_version
from ..surrogate.saving import load
from ..tasks import Predictor, Sensors
from ..tasks.regions import at_times
from .chain import Chain
from .intervals import Calibration, half_widths, spread_about

DESCRIPTION = "ensemble.json"
CHAIN = "two_stage"
_MEMBER = re.compile(rf"direct(-\d+)?|{CHAIN}")


class Estimate(NamedTuple):
    members: dict[str, Tensor]
    centre: Tensor
    spread: Tensor


class Ensemble(nn.Module):
    """The models of `invert` as one: from sensors' readings to their weighted mean answer.

    `weights` names the members: the direct models' folders, and the chain of the two stages.
    """

    def __init__(self, folder: Path, weights: dict[str, float]) -> None:
        super().__init__()
        self.folder, self.weights = folder, weights
        self.calibrations: list[Calibration] = []
        self.coverage = 0.0
        names = [name for name in weights if name != CHAIN]
        self.direct: Any = nn.ModuleDict({name: load(folder / name) for name in names})
        self.chain = None
        if CHAIN in weights:
            mesh = read_shared_mesh(folder / "propagator").output_pos
            points = at_times(mesh, tuple(Sensors.of(self.first.task).times))
            self.chain = Chain(load(folder / "completer"), load(folder / "propagator"), points)

    @property
    def first(self) -> Surrogate:
        return self.direct["direct"]

    @property
    def members(self) -> dict[str, Predictor]:
        models = dict(self.direct) | ({CHAIN: self.chain} if self.chain else {})
        return {name: model.predict for name, model in models.items()}

    def forward(self, x: Any, pos: Any, query: Any, **keywords: Any) -> Tensor:
        """The answer (B, Q, channels) at `query`, from readings `x` (B, N, channels) at `pos`."""
        return self.estimate(self.first.batch_of(x=x, pos=pos, query=query, **keywords)).centre

    def interval(self, x: Any, pos: Any, query: Any, **keywords: Any) -> tuple[Tensor, Tensor]:
        """The low and the high ends, between which a share `coverage` of the true values lie."""
        batch = self.first.batch_of(x=x, pos=pos, query=query, **keywords)
        estimate = self.estimate(batch)
        if (half := self.half_widths(estimate, batch)) is None:
            raise ValueError("expected an ensemble of two or more members, got one")
        return estimate.centre - half, estimate.centre + half

    @classmethod
    def load(cls, folder: Path) -> "Ensemble":
        path = folder / DESCRIPTION
        try:
            content = json.loads(path.read_bytes())
            version = content["format_version"]
            weights = {name: float(weight) for name, weight in content["weights"].items()}
            calibrations = [Calibration(**each) for each in content["calibrations"]]
            coverage = float(content["coverage"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error
        check_version(path, version)
        if "direct" not in weights or not all(map(_MEMBER.fullmatch, weights)):
            raise ValueError(f"{path} is damaged: it names the members {list(weights)}")
        ensemble = cls(folder, weights)
        ensemble.calibrations, ensemble.coverage = calibrations, coverage
        return ensemble

    def save(self) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "weights": self.weights,
            "coverage": self.coverage,
            "calibrations": [*map(asdict, self.calibrations)],
        }
        write_json(self.folder / DESCRIPTION, content)

    def estimate(self, batch: Samples) -> Estimate:
        members = {name: predict(batch) for name, predict in self.members.items()}
        centre = sum(weight * members[name] for name, weight in self.weights.items())
        centre = torch.as_tensor(centre) / sum(self.weights.values())
        return Estimate(members, centre, spread_about(torch.stack([*members.values()]), centre))

    def half_widths(self, estimate: Estimate, batch: Samples) -> Tensor | None:
        """None for a single member."""
        return half_widths(self.calibrations, estimate.spread, batch) if self.calibrations else None


def best_weights(errors: Tensor, order: int) -> list[float]:
    """The shares, summing to 1, in which the members' errors (members, entries) cancel best."""
    count, e = len(errors), errors.double().numpy()
    even = np.full(count, 1 / count)
    size = np.linalg.norm(even @ e, order) or 1
    best = scipy.optimize.minimize(
        lambda weights: np.linalg.norm(weights @ e, order) / size,
        even,
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    )
    return best.x.tolist()
