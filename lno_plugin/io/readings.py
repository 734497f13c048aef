"""Tables of sensors: a row for each, with its coordinates and perhaps what it read."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data.checks import check_values
from ..data.samples import Samples
from .arrays import reading, spelling
from .formats.tables.coordinates import columns_for_axes
from .formats.tables.names import is_label, numbering_among
from .formats.tables.points import with_vectors
from .formats.tables.samples import rows_of_samples
from .formats.tables.table import Columns
from .loggers import Clock, with_positions, with_times
from .probes import Probes, names_probes
from .sensor_tables import coordinates_among, read_table, stacked


def read_places(source: Any, dim: int, in_time: bool) -> list[list[float]]:
    """Sensors' coordinates, from a table or a list."""
    if isinstance(source, str):
        path = Path(source).expanduser()
        with reading(source):
            columns = read_table(path)
            source = stacked(columns, coordinates_among(columns, dim, in_time)).tolist()
    try:
        places = np.array(source, dtype=float)
    except TypeError, ValueError:
        places = np.empty(0)
    if places.shape[1:] != (dim,) or not np.isfinite(places).all():
        raise ValueError(f"task.sensors: expected a table, or lists of {dim} finite coordinates")
    return places.tolist()


def read_readings(
    path: Path,
    fields: dict[str, int],
    dim: int,
    in_time: bool,
    z: float | None = None,
    probes: Probes | None = None,
    clock: Clock = Clock(),  # noqa: B008
) -> list[Samples]:
    """One sample, or one for each name in a column `sample`. A row without readings is a sensor
    that dropped out. `z` is that of a flat mesh, which the table may leave out. A table that
    only names its `probes` gets their positions."""
    with reading(path):
        columns = read_table(path)
        # Arrays that nobody named are called y, which is a coordinate's name too.
        observed = fields.keys() - {"x", "y"}
        if in_time:
            columns = with_times(columns, clock, observed)
        if probes is not None and not columns_for_axes(columns.keys() - observed, 1):
            if in_time and "time" not in columns:
                raise ValueError(f"expected one column of times, named t or time, got {[*columns]}")
            columns = with_positions(path, columns, probes, fields)
        coordinates = coordinates_among(columns, dim, in_time, observed, z)
        arrays = with_vectors(columns)
        read = _readings(arrays, fields, coordinates)
        pos, x = stacked(arrays, coordinates), stacked(arrays, read)
        if x.shape[1] != sum(fields.values()):
            raise ValueError(f"expected readings with the channels {fields}, got {x.shape[1]}")

        samples = []
        has_reading = ~x.isnan().all(1).numpy()
        for name, own in (rows_of_samples(columns) or {"": np.arange(len(x))}).items():
            rows = own[has_reading[own]]
            if not len(rows):
                raise ValueError(f"expected at least one reading in sample {name or 0}, got none")
            samples.append(Samples({"pos": pos[None, rows], "x": x[None, rows]}, name=name))
            check_values(samples[-1], {"pos": coordinates, "x": read})
        return samples


def _readings(arrays: Columns, fields: dict[str, int], coordinates: list[str]) -> list[str]:
    free = [name for name in arrays if name not in coordinates]
    named = [spelling(name, free) for name in fields]
    if all(named):
        return [name for name in named if name]
    numbering = numbering_among(arrays)
    others = [
        n
        for n in free
        if arrays[n].ndim == 1 and not names_probes(n) and not is_label(n) and n not in numbering
    ]
    # Any one name will do for an array that nobody named.
    if list(fields) == ["y"] and len(others) == fields["y"]:
        return others
    expected = f"{fields['y']} column of readings" if "y" in fields else f"columns {list(fields)}"
    raise ValueError(f"expected {expected} beside {coordinates}, got {others}")
