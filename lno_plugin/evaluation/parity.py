"""How well a predicted quantity agrees with the true one, over many samples."""

from typing import Any

import torch
from torch import Tensor

from ..support.lazy import pd
from .errors import number


def parity_scores(truth: Tensor, predicted: Tensor) -> dict[str, Any]:
    """For values (samples,). What is undefined, as R² of a constant is, is None."""
    errors, variance = (predicted - truth).abs(), truth.var(correction=0)
    relative = (errors / truth.abs()).where(truth != 0, torch.nan)
    return {
        "median_rel_error": number(relative.nanquantile(0.5)),
        "mean_error": number(errors.mean()),
        "max_error": errors.max().item(),
        "r2": number(1 - errors.square().mean() / variance) if variance > 0 else None,
        "rank_correlation": correlation_of_ranks(truth, predicted),
    }


def correlation_of_ranks(a: Tensor, b: Tensor) -> float | None:
    """Spearman's. By pandas, since scipy.stats takes half a second to import."""
    ranks = torch.tensor(pd.DataFrame({"a": a.numpy(), "b": b.numpy()}).rank().to_numpy())
    return number(ranks.T.corrcoef()[0, 1]) if len(ranks) > 1 else None
