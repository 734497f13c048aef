"""A table with a row for each case: its parameters, quantities, intervals and novelty."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..data import Samples
from ..data.samples import channel_names
from ..inference.assessment import Assessment
from ..io.formats import by_suffix
from ..io.outputs import check_writable
from ..support.lazy import pd
from .table import align

_NAMED = 5  # strange cases, in a warning


def check_summary(path: Path, overwrite: bool, option: str) -> None:
    by_suffix({".csv": None}, path)
    check_writable(path, overwrite, option)


def summarise(items: Sequence[Samples], assessment: Assessment, ranked: list[int]) -> pd.DataFrame:
    """`ranked` has the indices of the cases to simulate next, if any."""
    found = columns_of(assessment)
    if ranked:
        found["rank"] = pd.Series(range(1, len(ranked) + 1), ranked, dtype="Int64")
    names = pd.DataFrame({"name": names_of(items)})
    if "params" not in items[0].tensors:
        return names.join(found)
    values = torch.cat([item.tensors["params"] for item in items]).numpy()
    return names.join(
        beside(pd.DataFrame(values, columns=channel_names(items[0].parameters)), found)
    )


def beside(parameters: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """A parameter that is named like another column becomes `params/NAME`."""
    taken = {name: f"params/{name}" for name in ("name", "rank", *found)}
    return parameters.rename(columns=taken).join(found)


def columns_of(assessment: Assessment) -> pd.DataFrame:
    columns: dict[str, Tensor] = {}
    for name, values in assessment.quantities.items():
        ends = {f"{name}_low": assessment.low[name], f"{name}_high": assessment.high[name]}
        columns |= {name: values} | ends
    columns["novelty"] = assessment.novelty
    numbers = {name: values.numpy(force=True) for name, values in columns.items()}
    return pd.DataFrame(numbers | {"strange": assessment.strange})


def warn_of(names: Sequence[str], assessment: Assessment) -> None:
    """Of the strange cases, the strangest first, and of quantities that a case cannot give."""
    novelty, reasons = assessment.novelty, assessment.strange
    strange = [index for index in novelty.argsort(descending=True).tolist() if reasons[index]]
    lines = [
        f"\n  {names[i]}: novelty {novelty[i]:.3g}, for {reasons[i]}" for i in strange[:_NAMED]
    ]
    lines += [f"\n  and {len(strange) - _NAMED} more"] if strange[_NAMED:] else []
    if strange:
        heading = f"unlike the training data, so not to be trusted: {len(strange)} of {len(names)}"
        warnings.warn(heading + "".join(lines), stacklevel=3)
    for quantity, values in assessment.quantities.items():
        for index in values.isnan().nonzero()[:1, 0].tolist():
            warnings.warn(
                f"{quantity} is left empty for {names[index]}, which lacks the cells or patches "
                "that it is taken over; give the whole mesh as the input",
                stacklevel=3,
            )


def names_of(items: Iterable[Samples]) -> list[str]:
    return [item.name or str(index) for index, item in enumerate(items)]


def format_summary(summary: pd.DataFrame) -> str:
    """For the terminal, with each interval beside its quantity."""
    quantities = [name for name in summary if {f"{name}_low", f"{name}_high"} <= {*summary}]
    ends = [f"{name}_{end}" for name in quantities for end in ("low", "high")]
    shown = summary.drop(columns=[*ends, "strange"]).dropna(axis=1, how="all")

    def cell(row: dict[str, Any], name: str) -> str:
        value = row[name]
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return str(value)
        if name == "novelty":
            return f"{value:.2f}"
        has_interval = name in quantities and pd.notna(row[f"{name}_high"])
        return f"{value:.5g}" + (f" ± {row[f'{name}_high'] - value:.2g}" if has_interval else "")

    rows = ([cell(row, name) for name in shown] for row in summary.to_dict("records"))
    return align([[*shown], *rows])
