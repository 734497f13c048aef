"""From a table of sensor readings to the whole field, at any points."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data import Samples
from ..data.dataset import POINTS_PER_BATCH
from ..io.arrays import reading
from ..io.formats import open_arrays, tables
from ..io.loggers import Clock, time_column
from ..io.probes import Probes
from ..io.readings import read_places, read_readings
from ..io.sensor_tables import read_table
from ..io.shared_mesh import read_shared_mesh
from ..surrogate import Surrogate
from ..tasks import Sensors, regions
from .ensemble import Ensemble
from .histories import as_trained
from .intervals import with_ends
from .queries import check_answers, in_the_runs_space, on_grid, read_queries


class Reconstruction(NamedTuple):
    """One record. `case` has the sensors, and the answer as `y` at its queries: for a model
    without an axis of time, at the record's last time."""

    case: Samples
    half_widths: Tensor | None
    completed: Samples | None  # the completer's answer in the observed region
    output: Samples  # laid out as the queries were, with a field for each end of the intervals
    probes: Tensor | None  # their places, if they have followed a field through time


class Reconstructor:
    """For a run with task=sensors, or for a folder of `lno invert`."""

    def __init__(self, model: Surrogate | Ensemble, run: Path) -> None:
        self.ensemble = model if isinstance(model, Ensemble) else None
        self.surrogate = model.first if isinstance(model, Ensemble) else model
        self.folder = run / "direct" if self.ensemble else run
        self.task = Sensors.of(self.surrogate.task)

    @torch.no_grad()
    def answer(
        self, source: Path, probes: Path | None, query: Path | None, grid: list[int] | None
    ) -> list[Reconstruction]:
        """`probes` has the positions of those that the table names; by default the run's own."""
        task = self.task
        known = task.probes if task.has_fixed_probes else {}
        with reading(source):
            records = self._read(source, task.read_probes(str(probes)) if probes else known)
            for record in records:
                self.surrogate.check(record)
                if self.ensemble:
                    self.ensemble.check_agreement(record)
        count = sum(map(len, records))
        asked = self._queries(query, grid, count)
        check_answers(count * asked.output_pos.shape[1] * max(len(asked.times), 1))
        return [self._reconstruct(record, asked) for record in records]

    def _read(self, source: Path, probes: Probes) -> list[Samples]:
        task = self.task
        has_histories = bool(task.probes or task.window)
        needs_times = bool(task.times) or task.window_length > 1
        in_time = needs_times or (has_histories and bool(time_column(read_table(source))))
        dim = task.space_dim + 1 if in_time else task.space_dim
        is_flat = (
            task.space_dim == 3 and len(task.centre) - 1 not in self.surrogate.description.axes
        )
        z = task.centre[-1] if is_flat else None
        clock = Clock(self.surrogate.description.layout.time_units, (task.times or [0.0])[0])
        records = read_readings(source, task.readings, dim, in_time, z, probes, clock)
        if in_time and has_histories:
            return [as_trained(record, task, probes) for record in records]
        return records

    def _reconstruct(self, record: Samples, asked: Samples) -> Reconstruction:
        fields = self.surrogate.description.fields
        cases = replace(
            record.updated(query=regions.at_times(asked.output_pos, asked.times)), times=()
        )
        size = max(POINTS_PER_BATCH // cases.n_points, 1)
        parts = [self._answer(cases[start : start + size]) for start in range(0, len(cases), size)]
        y = torch.cat([centre for centre, _ in parts])
        half = None if parts[0][1] is None else torch.cat([own for _, own in parts])

        shape = (len(asked.times), *asked.shape) if asked.times else asked.shape
        case = replace(cases.updated(y=y)[-1:], fields=fields, shape=shape)
        if half is not None:
            y, fields = with_ends(y, half, fields)
        if times := asked.times or record.times:
            y = y.reshape(1, len(times), -1, y.shape[-1]).transpose(1, 2)
        output = replace(asked.updated(y=y), fields=fields, name=record.name, times=times)
        last_half = None if half is None else half[-1:]
        return Reconstruction(
            case, last_half, self._completed(case), output, self._probes(record, output)
        )

    def _probes(self, record: Samples, output: Samples) -> Tensor | None:
        task = self.task
        if not ((task.probes or task.window) and output.times and task.recover != "params"):
            return None
        return record.tensors["pos"][0, :, task.first_in_space :].unique(dim=0)

    def _answer(self, cases: Samples) -> tuple[Tensor, Any]:
        """With half of the intervals' widths, if there are any."""
        if not self.ensemble:
            return self.surrogate.predict(cases), None
        estimate = self.ensemble.estimate(cases)
        return estimate.centre, self.ensemble.half_widths(estimate, cases)

    def _completed(self, case: Samples) -> Samples | None:
        if not (self.ensemble and self.ensemble.chain):
            return None
        index = self.ensemble.chain.is_in_the_region(case.output_pos[0]).nonzero()[:, 0]
        if not len(index):
            return None
        region = replace(case.updated(query=case.output_pos[:, index], y=None), shape=(-1,))
        return region.updated(y=self.ensemble.chain.complete(region))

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
                if time_column(table):
                    places = read_places(str(query), len(task.centre), in_time=True)
                    return Samples({"query": torch.tensor([places], dtype=torch.float64)})
        layout = replace(self.surrogate.description.layout, query_features=[])
        asked = read_queries(query, layout, 1).item(0)
        if task.times and asked.output_pos.shape[-1] == len(task.centre) != 3:
            return asked
        asked = in_the_runs_space(asked, self.surrogate, first=task.first_in_space)
        return replace(asked, times=task.answer_times())
