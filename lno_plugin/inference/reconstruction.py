"""From a table of sensor readings to the whole field, at any points."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ..data import Samples
from ..io.formats import open_arrays, tables
from ..io.readings import has_time, read_places, read_readings
from ..io.shared_mesh import read_shared_mesh
from ..surrogate import Surrogate
from ..tasks import Sensors, regions
from .ensemble import Ensemble
from .intervals import with_ends
from .queries import check_answers, in_the_runs_space, on_grid, read_queries


class Reconstruction(NamedTuple):
    """One sample. `case` has the sensors, and the answer as `y` at its queries."""

    case: Samples
    half_widths: Tensor | None
    completed: Samples | None  # the completer's answer in the observed region
    output: Samples  # laid out as the queries were, with a field for each end of the intervals


class Reconstructor:
    """For a run with task=sensors, or for a folder of `lno invert`."""

    def __init__(self, model: Surrogate | Ensemble, run: Path) -> None:
        self.ensemble = model if isinstance(model, Ensemble) else None
        self.surrogate = model.first if isinstance(model, Ensemble) else model
        self.folder = run / "direct" if self.ensemble else run
        self.task = Sensors.of(self.surrogate.task)

    def answer(
        self, source: Path, query: Path | None, grid: list[int] | None
    ) -> list[Reconstruction]:
        task, dim, in_time = self.task, len(self.task.centre), bool(self.task.times)
        is_flat = dim - in_time == 3 and dim - 1 not in self.surrogate.description.axes
        z = task.centre[-1] if is_flat else None
        samples = read_readings(source, task.readings, dim, in_time, z)
        asked = self._queries(query, grid, len(samples))
        check_answers(len(samples) * asked.output_pos.shape[1] * max(len(asked.times), 1))
        return [self._reconstruct(sample, asked) for sample in samples]

    def _reconstruct(self, sensors: Samples, asked: Samples) -> Reconstruction:
        self.task.check_sensors(sensors.tensors["pos"], self.surrogate.scalers["pos"])
        fields = self.surrogate.description.fields
        shape = (len(asked.times), *asked.shape) if asked.times else asked.shape
        case = sensors.updated(query=regions.at_times(asked.output_pos, asked.times))
        self.surrogate.check(case)
        half = completed = None
        if self.ensemble:
            estimate = self.ensemble.estimate(case)
            y, half = estimate.centre, self.ensemble.half_widths(estimate, case)
            if chain := self.ensemble.chain:
                band = case.updated(query=chain.band)
                completed = band.updated(y=chain.completer.predict(band))
        else:
            y = self.surrogate.predict(case)
        case = replace(case.updated(y=y), fields=fields, shape=shape)

        if half is not None:
            y, fields = with_ends(y, half, fields)
        y = y.unflatten(1, (len(asked.times), -1)).transpose(1, 2) if asked.times else y
        output = replace(asked.updated(y=y), fields=fields, name=sensors.name)
        return Reconstruction(case, half, completed, output)

    def _queries(self, query: Path | None, grid: list[int] | None, n_samples: int) -> Samples:
        """With `times` if they are the same points at each of several times."""
        task, scaler = self.task, self.surrogate.scalers["pos"]
        if task.recover == "params":
            return Samples({"query": regions.point(tuple(task.centre))})
        if grid is not None:
            low, high = task.answer_box(scaler.low.cpu(), scaler.high.cpu())
            return on_grid(grid, low, high, n_samples, in_time=bool(task.times))
        if query is None:
            return task.answered_part(read_shared_mesh(self.folder))
        if task.times and query.suffix.lower() in tables.SUFFIXES:
            with open_arrays(query) as table:
                if has_time(table):
                    places = read_places(str(query), len(task.centre), in_time=True)
                    return Samples({"query": torch.tensor([places], dtype=torch.float64)})
        layout = replace(self.surrogate.description.layout, query_features=[])
        asked = read_queries(query, layout, 1).item(0)
        if task.times and asked.output_pos.shape[-1] == len(task.centre) != 3:
            return asked
        asked = in_the_runs_space(asked, self.surrogate, first=int(bool(task.times)))
        return replace(asked, times=task.answer_times())
