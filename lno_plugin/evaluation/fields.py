"""Truth, prediction and error side by side, as fields that any writer takes."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from ..data import Dataset, Samples
from ..surrogate import Surrogate


def compared(surrogate: Surrogate, data: Dataset) -> Iterator[Samples]:
    """Each case with `NAME_truth`, `NAME_prediction` and their difference, `NAME_error`."""
    for case in surrogate.task.cases(data):
        with torch.no_grad():
            prediction = surrogate.task.predict(surrogate.predict, case)
        parts = {"truth": case.y, "prediction": prediction, "error": prediction - case.y}
        fields = {f"{name}_{part}": size for part in parts for name, size in case.fields.items()}
        together = case.updated(y=torch.cat([*parts.values()], dim=-1))
        yield replace(together, fields=fields, times=case.times[1:])
