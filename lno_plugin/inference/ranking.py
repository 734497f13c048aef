"""Which of many candidates would teach a run most, if they were simulated."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from .novelty import Family

_MAX_PAIRS = 2**24


def most_instructive(
    families: Mapping[str, Family], traits: Mapping[str, Tensor], count: int
) -> list[int]:
    """The candidates' indices, the best first. Each lowers most the sum of all candidates' squared
    distances from their nearest known sample, with the earlier choices as known."""
    parts = [family.placed(traits[name]) for name, family in families.items()]
    known, components, rests = (torch.cat(own, dim=1) for own in zip(*parts, strict=True))
    places = torch.cat([components, rests], dim=1)
    # Of many candidates, some stand for all in the sum.
    shuffled = np.random.default_rng(0).permutation(len(places)).tolist()
    summed = shuffled[: _MAX_PAIRS // len(places) + 1]
    gaps = torch.cdist(components[summed], known).amin(1).square() + rests[summed].square().sum(1)
    gaps_from_each = torch.cdist(places, places[summed]).square()

    chosen: list[int] = []
    for _ in range(min(count, len(places))):
        remaining = gaps_from_each.minimum(gaps).sum(1)
        remaining[chosen] = torch.inf
        chosen.append(int(remaining.argmin()))
        gaps = gaps.minimum(gaps_from_each[chosen[-1]])
    return chosen
