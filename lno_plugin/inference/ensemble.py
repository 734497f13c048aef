"""The models in a folder of `lno invert`, as one."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ..data import Samples
from ..io.shared_mesh import read_shared_mesh
from ..support.atomic import write_json
from ..surrogate.migration import FORMAT_VERSION, check_version
from ..surrogate.saving import load
from ..tasks import Predictor, Sensors
from ..tasks.regions import at_times
from .chain import Chain
from .intervals import Calibration, half_widths

DESCRIPTION = "ensemble.json"
CHAIN = "two_stage"
_MEMBER = re.compile(rf"direct(-\d+)?|{CHAIN}")


class Estimate(NamedTuple):
    members: dict[str, Tensor]
    centre: Tensor
    spread: Tensor


class Ensemble:
    """`weights` names the members: the direct models' folders, and the chain of the two stages."""

    def __init__(self, folder: Path, weights: dict[str, float], device: str) -> None:
        self.folder, self.weights = folder, weights
        self.calibrations: list[Calibration] = []
        self.coverage = 0.0
        direct = {name: load(folder / name).to(device) for name in weights if name != CHAIN}
        self.first, self.chain = direct["direct"], None
        self.members: dict[str, Predictor] = {name: s.predict for name, s in direct.items()}
        if CHAIN in weights:
            stages = (load(folder / name).to(device) for name in ("completer", "propagator"))
            mesh = read_shared_mesh(folder / "propagator")
            times = tuple(Sensors.of(self.first.task).times)
            self.chain = Chain(next(stages), next(stages), at_times(mesh.output_pos, times))
            self.members[CHAIN] = self.chain.predict

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "Ensemble":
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
        ensemble = cls(folder, weights, device)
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
        spread = (torch.stack([*members.values()]) - centre).square().mean(0).sqrt()
        return Estimate(members, centre, spread)

    def half_widths(self, estimate: Estimate, batch: Samples) -> Tensor | None:
        """None for a single member."""
        return half_widths(self.calibrations, estimate.spread, batch) if self.calibrations else None


def best_weights(errors: Tensor, order: int) -> list[float]:
    """The shares, summing to 1, in which the members' errors (members, entries) cancel best."""
    count, e = len(errors), errors.double().numpy()
    even = np.full(count, 1 / count)
    size = np.linalg.norm(even @ e, order) or 1
    best = minimize(
        lambda weights: np.linalg.norm(weights @ e, order) / size,
        even,
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    )
    return best.x.tolist()
