"""Tells samples, and whole splits, apart by their values."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache

import scipy
from torch import Tensor

from ..data import Dataset, Samples
from ..data.samples import MEASURES

_DIGITS = 16
# Single precision is enough to tell samples apart if it rounds by less than this share of a range.
_ROUNDING = 1e-4


def digest(sample: Samples) -> str:
    """The same for all copies of a sample, however its positions and its precision were saved."""
    hashed = hashlib.sha256()
    for name in sorted(sample.tensors.keys() & {"x", "y", "params"}):
        values = _rounded(sample.values(name)) + 0.0  # -0 is 0
        hashed.update(values.contiguous().numpy().data)
    return hashed.hexdigest()[:_DIGITS]


def kinships(data: Dataset, digests: list[str], settled: Mapping[str, str]) -> list[str]:
    """For each sample, a digest that it shares with its copies and with the rest of its group.

    A sample whose use is `settled` keeps its own, and draws its new relatives to it.
    """
    related = scipy.cluster.hierarchy.DisjointSet(digests)
    first_of: dict[str, str] = {}
    for sample, own in zip(data, digests, strict=True):
        if sample.group:
            related.merge(own, first_of.setdefault(sample.group, own))
    leaders = {related[own]: own for own in digests if own in settled}
    return [own if own in settled else leaders.get(related[own], related[own]) for own in digests]


def fingerprint(data: Dataset) -> str:
    """Changes with any value, position, mask or time, and with the order of the samples."""

    @lru_cache(maxsize=16)  # a shared mesh is hashed once; tensors are keys by their identity
    def of_tensor(tensor: Tensor) -> bytes:
        return hashlib.sha256(tensor.contiguous().numpy().data).digest()

    hashed = hashlib.sha256()
    for sample in data:
        hashed.update(repr(sample.times).encode())
        hashed.update(b"" if sample.wall is None else sample.wall.tobytes())
        for name in sorted(sample.tensors.keys() - MEASURES):
            hashed.update(name.encode() + of_tensor(sample.tensors[name]))
    return f"{len(data)} samples, {hashed.hexdigest()[:_DIGITS]}"


def _rounded(values: Tensor) -> Tensor:
    """To single precision, unless an offset would then swallow what varies."""
    single = values.float()
    if single is values or not values.numel():
        return single
    extent = values.max() - values.min()
    is_swallowed = extent > 0 and (single - values).abs().max() > _ROUNDING * extent
    return values if is_swallowed else single
