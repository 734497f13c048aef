"""NaN that marks where there is no data, such as the land in a map of the sea."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from ..data.samples import OBSERVED, QUERIED, Samples


def mask_gaps(samples: Samples) -> Samples:
    """With every point masked that has NaN in any channel, at any time."""
    observed, answered = OBSERVED, QUERIED
    if samples.times and "query" not in samples.tensors:  # the targets' frames are inputs too
        observed, answered = OBSERVED + QUERIED, ()
    masks: dict[str, Tensor] = {}
    for mask, names in {"mask": observed, "query_mask": answered}.items():
        for gaps in (gaps_in(samples, name) for name in names if name in samples.tensors):
            if gaps.any():
                real = masks.get(mask, samples.tensors.get(mask, torch.tensor(True)))
                masks[mask] = (real & ~gaps).expand(len(samples), -1).contiguous()
    return samples.updated(**masks)


def gaps_in(samples: Samples, name: str) -> Tensor:
    """The points at which a tensor has NaN, (samples or 1, points)."""
    is_nan = _by_point(samples.tensors[name].isnan())
    # A field of the wall alone leaves no gap in the volume.
    return is_nan.all(-1) if name == "y" and "on_wall" in samples.tensors else is_nan.any(-1)


def with_the_same_gaps(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """Passes samples on, and refuses NaN that comes and goes, as from a solver that diverged."""
    first: dict[str, Tensor] = {}
    for chunk in chunks:
        for name in sorted(chunk.tensors.keys() & {"y", "x", "forcing", "query_features"})[::-1]:
            gaps = gaps_in(chunk, name)
            # Inputs that lie where the targets do may lack values only where these do.
            lies_with_targets = "query" not in chunk.tensors and name != "y"
            expected = first["y"] if lies_with_targets else first.setdefault(name, gaps[:1])
            if lies_with_targets:
                odd = (gaps & ~expected).any(1)
            elif gaps.shape[1] != expected.shape[1]:
                odd = gaps.any(1) | expected.any()
            else:
                throughout = _by_point(chunk.tensors[name].isnan()).all(-1) if chunk.times else gaps
                odd = ((gaps != expected) | (gaps != throughout)).any(1)
            if odd.any():
                raise ValueError(_unlike_the_first(chunk, name, int(odd.nonzero()[0])))
        yield chunk


def _by_point(tensor: Tensor) -> Tensor:
    return tensor.reshape(*tensor.shape[:2], -1)


def _unlike_the_first(chunk: Samples, name: str, index: int) -> str:
    label = ", ".join(chunk.fields) if name == "y" else "the inputs"
    count = int(chunk.tensors[name][index].isnan().sum())
    return (
        f"{chunk.origin}: {label}: expected finite values, or NaN at the same points throughout; "
        f"got {count} NaN in sample {chunk.name or index}, unlike the first sample's targets. "
        "If NaN marks places without data, set data.gaps=any"
    )
