"""The models in a folder of `lno invert`, as one."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..data import Samples
from ..evaluation.linear import GappyPOD
from ..shapes.stencils import Ruler
from ..support.atomic import write_json
from ..surrogate import Surrogate
from ..surrogate.migration import FORMAT_VERSION, check_version
from ..surrogate.saving import load
from ..tasks import Predictor, Sensors
from ..tasks.layouts import by_layout
from ..tasks.refusals import spelled
from .blend import Blend, Level
from .chain import Chain
from .intervals import Calibration, half_widths, spread_about
from .views import Averaged

DESCRIPTION, LINEAR = "ensemble.json", "linear.safetensors"
CHAIN = "two_stage"
_MEMBER = re.compile(rf"direct(-\d+)?|{CHAIN}")
# Readings are refused from so many times the noise of any validation sample, as variances,
# and never below a tenth of the field's deviation.
_NOISIER, _LEAST_REFUSED = 10, 0.01


class Estimate(NamedTuple):
    members: dict[str, Tensor]
    centre: Tensor
    spread: Tensor
    from_noise: Tensor  # the deviation, in samples whose readings are noisier than in validation


class Ensemble(nn.Module):
    """The models of `invert` as one: from sensors' readings to their weighted mean answer.

    Attributes:
        weights: By member: the direct models' folders, and the chain of the two stages.
        blend: The correction at the sensors and the linear estimate, which follow that mean.
    """

    def __init__(self, folder: Path, weights: dict[str, float]) -> None:
        super().__init__()
        self.folder, self.weights = folder, weights
        self.calibrations: list[Calibration] = []
        self.coverage = 0.0
        self.blend: Blend | None = None
        direct = {name: load(folder / name) for name in weights if name != CHAIN}
        self.direct: Any = nn.ModuleDict(direct)
        self.chain = Chain(folder) if CHAIN in weights else None
        self.members: dict[str, Predictor] = {name: Averaged(own) for name, own in direct.items()}
        if self.chain:
            self.members[CHAIN] = self.chain.predict

    @property
    def first(self) -> Surrogate:
        return self.direct["direct"]

    def forward(self, x: Any, pos: Any, query: Any, **keywords: Any) -> Tensor:
        """The answer (B, Q, channels) at `query`, from readings `x` (B, N, channels) at `pos`."""
        return self.predict(self._batch_of(x=x, pos=pos, query=query, **keywords))

    def interval(self, x: Any, pos: Any, query: Any, **keywords: Any) -> tuple[Tensor, Tensor]:
        """The low and the high ends, between which a share `coverage` of the true values lie."""
        batch = self._batch_of(x=x, pos=pos, query=query, **keywords)
        estimate = self.estimate(batch)
        if (half := self.half_widths(estimate, batch)) is None:
            raise ValueError("expected an ensemble of two or more members, got one")
        return estimate.centre - half, estimate.centre + half

    def _batch_of(self, **inputs: Any) -> Samples:
        batch = self.first.batch_of(**inputs).to("cpu")
        self.check_agreement(batch)
        return batch

    @classmethod
    def load(cls, folder: Path) -> Ensemble:
        path = folder / DESCRIPTION
        try:
            content = json.loads(path.read_bytes())
            version = content["format_version"]
            weights = {name: float(weight) for name, weight in content["weights"].items()}
            calibrations = [Calibration(**each) for each in content["calibrations"]]
            coverage = float(content["coverage"])
            blends = {
                name: Blend(Ruler(**blend["ruler"]), [Level(**each) for each in blend["levels"]])
                for name, blend in content.get("blends", {}).items()
            }
            has_linear = content.get("linear")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error
        check_version(path, version)
        if "direct" not in weights or not all(map(_MEMBER.fullmatch, weights)):
            raise ValueError(f"{path} is damaged: it names the members {list(weights)}")
        ensemble = cls(folder, weights)
        ensemble.calibrations, ensemble.coverage = calibrations, coverage
        ensemble.blend = blends.get("answer")
        if ensemble.chain:
            ensemble.chain.blend = blends.get("region")
        if has_linear and ensemble.blend:
            ensemble.set_linear(GappyPOD.load(folder / LINEAR, ensemble.blend.ruler))
        return ensemble

    def set_linear(self, linear: GappyPOD | None) -> None:
        for name, blend in self.blends.items():
            blend.linear = linear.in_the_region() if linear and name == "region" else linear

    @property
    def blends(self) -> dict[str, Blend]:
        blends = {"region": self.chain.blend if self.chain else None, "answer": self.blend}
        return {name: blend for name, blend in blends.items() if blend}

    def save(self) -> None:
        linear = self.blend.linear if self.blend else None
        if linear:
            linear.save(self.folder / LINEAR)
        else:
            (self.folder / LINEAR).unlink(missing_ok=True)
        content = {
            "format_version": FORMAT_VERSION,
            "weights": self.weights,
            "coverage": self.coverage,
            "calibrations": [*map(asdict, self.calibrations)],
            "linear": linear is not None,
            "blends": {
                name: {
                    "ruler": blend.ruler._asdict(),
                    "levels": [*map(Level._asdict, blend.levels)],
                }
                for name, blend in self.blends.items()
            },
        }
        write_json(self.folder / DESCRIPTION, content)

    def networks(self, batch: Samples) -> Tensor:
        """The members' weighted mean."""
        return self._mean({n: f(batch) for n, f in self.members.items() if self.weights[n]})

    def predict(self, batch: Samples) -> Tensor:
        """`forward` without its checks, for samples whose errors are to be measured."""
        return self.estimate(batch).centre

    def estimate(self, batch: Samples) -> Estimate:
        members = {name: predict(batch) for name, predict in self.members.items()}
        centre = self._mean(members)
        spread = spread_about(torch.stack([*members.values()]), centre)
        from_noise = torch.zeros_like(spread)
        if self.blend:
            centre = self.blend.corrected(self.networks, centre, batch)
            centre, spread, from_noise = self.blend.mixed(centre, spread, batch)
        if self.chain and self.chain.blend:
            centre = self.chain.in_the_region(centre, batch)
        return Estimate(members, *map(batch.zero_padding, (centre, spread, from_noise)))

    def _mean(self, answers: dict[str, Tensor]) -> Tensor:
        total = sum(weight * answers[name] for name, weight in self.weights.items() if weight)
        return torch.as_tensor(total) / sum(self.weights.values())

    def half_widths(self, estimate: Estimate, batch: Samples) -> Tensor | None:
        """None for a single member."""
        if not self.calibrations:
            return None
        least = NormalDist().inv_cdf((1 + self.coverage) / 2) * estimate.from_noise
        return half_widths(self.calibrations, estimate.spread, batch).maximum(least)

    @torch.no_grad()
    def check_agreement(self, batch: Samples) -> None:
        """Refuses readings that no field of the training data's kind could have given together."""
        if not (self.blend and (linear := self.blend.linear)):
            return
        for part in by_layout(batch):
            level, fit = self.blend.level(part), linear.fit(part)
            noise, worst = fit.noise(level.ridge).max(0)
            if noise > max(_NOISIER * level.noise, _LEAST_REFUSED):
                sensor = linear.misses(fit, part, level.ridge)[worst].argmax()
                place = part.tensors["pos"][0, sensor, Sensors.of(self.first.task).first_in_space :]
                raise ValueError(
                    "expected readings that agree with some field of the training data's kind, "
                    f"got ones that miss the nearest by {noise.sqrt():.0%} of its deviation, most "
                    f"of all at {spelled(place)}. Look for a stuck or swapped sensor, or another "
                    f"unit; if they are that noisy, train with task.noise={noise.sqrt():.2g}"
                )
