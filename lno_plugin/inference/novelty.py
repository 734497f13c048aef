"""How strange a case is to a run."""

from collections.abc import Mapping
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..surrogate import Surrogate
from ..surrogate.kernel_stage import within
from .traits import PARAMETERS, Traits

MAX_KNOWN = 2048
_MAX_FITTED, _MAX_HELD_OUT, _FOR_PROBES = 256, 256, 16
_MAX_COMPONENTS = 32
# Differences below this share of the training samples' spread do not count.
_NEGLIGIBLE = 0.05
# Nor does a gap of so many deviations between samples.
_SMALL_GAP = 0.5
# At least this share of the ordinary cases is familiar, however few were held out.
_FAMILIAR = 0.97


class Family(NamedTuple):
    """The training samples' values of one trait, in their leading principal components.

    A case departs from it in two ways: by its distance from the nearest known sample in those
    components, and by what they leave out. `limits` has the size at which each is strange.
    """

    centre: Tensor
    directions: Tensor  # (components, entries), orthonormal
    spreads: Tensor
    known: Tensor  # (samples, components), in those spreads
    limits: Tensor

    @classmethod
    def fit(cls, traits: Tensor, n_fitted: int, least: float) -> Self:
        """The components are those of the first samples. Differences below `least` do not count."""
        centre = traits[:n_fitted].mean(0)
        centred = traits[:n_fitted] - centre
        # There are fewer samples than entries, so the products of samples are decomposed.
        squares, mixtures = torch.linalg.eigh(centred @ centred.T)
        variances = squares / n_fitted
        negligible = max(_NEGLIGIBLE * variances.sum().abs().sqrt().item(), least)
        leading = variances.argsort(descending=True)[:_MAX_COMPONENTS]
        kept = leading[variances[leading] > (negligible / 2) ** 2]
        directions = (mixtures[:, kept] / squares[kept].sqrt()).T @ centred
        spreads = (variances[kept] + negligible**2).sqrt()
        known = (traits - centre) @ directions.T / spreads
        return cls(centre, directions, spreads, known, traits.new_tensor([_SMALL_GAP, negligible]))

    def widened(self, factors: Tensor | float) -> Self:
        return self._replace(limits=self.limits * factors)

    def split(self, traits: Tensor) -> tuple[Tensor, Tensor]:
        """The components, in their spreads, and the rest."""
        offsets = traits - self.centre
        components = offsets @ self.directions.T
        return components / self.spreads, offsets - components @ self.directions

    def departures(self, traits: Tensor, rank: int = 0) -> Tensor:
        """(samples, 2), in the limits. Known samples are compared with their neighbour, rank 1."""
        components, rest = self.split(traits)
        distances = torch.cdist(components.detach(), self.known)
        nearest = distances.topk(min(rank + 1, len(self.known)), largest=False).indices[:, -1]
        gaps = (components - self.known[nearest]).norm(dim=1)
        return torch.stack([gaps, rest.norm(dim=1)], dim=1) / self.limits

    def placed(self, traits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """In the limits: the known samples' components, these cases', and their rests."""
        (components, rests), (gap, left_out) = self.split(traits), self.limits
        return self.known / gap, components / gap, rests / left_out

    def offsets(self, trait: Tensor) -> Tensor:
        """Of one case from the nearest known sample."""
        nearest = (self.known - self.split(trait)[0]).norm(dim=1).argmin()
        return trait - self.centre - (self.known[nearest] * self.spreads) @ self.directions


class Novelty:
    """Compares cases with a run's training samples. Above 1, a case is stranger than any that was
    held out for validation, or a parameter lies outside its `ranges` (2, parameters)."""

    def __init__(self, traits: Traits, families: dict[str, Family], ranges: Tensor) -> None:
        self.traits, self.families, self.ranges = traits, families, ranges

    @classmethod
    def fit(cls, model: Surrogate, train: Dataset, val: Dataset | None) -> Self:
        """A third of the training samples has no say in the components, and so is held out too."""
        order = np.random.default_rng(0).permutation(len(train))[:MAX_KNOWN].tolist()
        known = given_in(model, train.subset(order))
        traits = Traits.fit(model, [*islice(known, _FOR_PROBES)])
        validated = given_in(model, val.subset(range(min(len(val), _MAX_HELD_OUT)))) if val else ()
        n_known, n_fitted = len(known), min(max(2 * len(known) // 3, 1), _MAX_FITTED)

        # First each kind of departure is scaled by its usual size, and then all by one factor.
        families, held_out = {}, []
        for name, values in traits(chain(known, validated)).items():
            family = Family.fit(values[:n_known], n_fitted, traits.tolerance(name, values[0]))
            unfitted = values[min(n_fitted, n_known - 1) : n_known]
            departures = torch.cat(
                [family.departures(values[n_known:]), family.departures(unfitted, rank=1)]
            )
            usual = departures.quantile(0.9, dim=0).clamp_min(1)
            families[name] = family.widened(usual)
            held_out.append(departures / usual)

        worst = torch.cat(held_out, dim=1).amax(1)
        level = min(_FAMILIAR * (1 + 1 / len(worst)), 1)
        limit = max(worst.quantile(level).item(), *worst[: len(validated)].tolist(), 1)
        families = {name: own.widened(limit * (1 + 1e-9)) for name, own in families.items()}
        return cls(traits, families, _ranges(model, [train, val] if val else [train]))

    @classmethod
    def from_state(cls, model: Surrogate, state: Mapping[str, Tensor]) -> Self:
        names = [key.removesuffix(".centre") for key in state if key.endswith(".centre")]
        families = {name: Family(**within(state, f"{name}.")) for name in sorted(names)}
        return cls(Traits(model, within(state, "probes.")), families, state["ranges"])

    def state(self) -> dict[str, Tensor]:
        groups = {name: family._asdict() for name, family in self.families.items()}
        groups["probes"] = self.traits.probes
        flat = {f"{group}.{name}": t for group, own in groups.items() for name, t in own.items()}
        return flat | {"ranges": self.ranges}

    def parts(self, traits: Mapping[str, Tensor]) -> Tensor:
        """(cases, parts), of which the largest is the novelty: each parameter's distance from the
        middle of its range, in half of that range, then the departures from each family."""
        parts = [family.departures(traits[name]) for name, family in self.families.items()]
        if PARAMETERS in traits:
            low, high = self.ranges
            parts.insert(0, (2 * traits[PARAMETERS] - low - high).abs() / (high - low))
        return torch.cat(parts, dim=1)

    def __call__(self, items: Dataset) -> tuple[Tensor, list[str]]:
        """Each case's novelty, and what is strangest about those above 1."""
        traits = self.traits(items)
        parts = self.parts(traits)
        values, reasons = parts.amax(1), [""] * len(items)
        for index in (values > 1).nonzero()[:, 0].tolist():
            own = {name: rows[index] for name, rows in traits.items()}
            reasons[index] = self._reason(items.item(index), own, parts[index])
        return values, reasons

    @torch.no_grad()
    def _reason(self, item: Samples, traits: Mapping[str, Tensor], parts: Tensor) -> str:
        """A parameter out of its range is named first."""
        count = self.ranges.shape[1]
        if count and parts[:count].max() > 1:
            index, scaler = int(parts[:count].argmax()), self.traits.model.scalers[PARAMETERS]
            return (
                f"{self.traits.parameters[index]} = {item.tensors[PARAMETERS][0, index]:.4g}, "
                f"outside the training range, {scaler.low[index]:.4g} to {scaler.high[index]:.4g}"
            )
        name = [*self.families][int(parts[count:].argmax()) // 2]
        return self.traits.name(item, name, self.families[name].offsets(traits[name]))


def given_in(model: Surrogate, data: Dataset) -> Dataset:
    """The samples as `Traits` takes them."""
    return data if model.task.sees_walls else model.task.cases(data)


def _ranges(model: Surrogate, splits: list[Dataset]) -> Tensor:
    """The samples' range, and at each end the usual gap between them, by which it falls short."""
    if PARAMETERS not in model.scalers:
        return torch.zeros(2, 0, dtype=torch.float64)
    scaler = model.scalers[PARAMETERS]
    params = torch.cat([item.tensors[PARAMETERS] for data in splits for item in data])
    values = scaler(params.to(scaler.scale.device)).cpu()
    low, high = values.amin(0), values.amax(0)
    margin = ((high - low) / len(values)).clamp_min(1e-5)
    return torch.stack([low - margin, high + margin])
