"""`place`: where to put probes, and what so many of them achieve."""

from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from ..baselines.inputs import UnsuitableError
from ..inference.placement import Placer
from ..io.outputs import check_writable
from ..io.probes import Probes, numbered
from ..io.sensor_tables import axis_names
from ..reports.table import write_csv
from ..support.lazy import pd
from ..support.plain import plain
from ..tasks import Sensors, regions
from ..tasks.patterns import PLACINGS, is_count
from .experiment import Experiment
from .plan import read_splits_of, with_images_on_the_mesh

MAX_PROBES = 256
_RANDOM_LAYOUTS, _SCORED_COUNTS = 21, 8


class Placement(NamedTuple):
    """What `place` returns.

    Attributes:
        probes: Positions by name, the most telling first, as `Sensors(probes=...)` takes them.
        errors: A row for each of some numbers of `probes`: the relative L2 error of so many
            that are `placed`, of `pivoted_qr`, and the median of `random` layouts.
        files: The list, the errors and the picture, if they were written.
    """

    probes: Probes
    errors: pd.DataFrame
    files: list[Path]


def place(
    data: Any,
    probes: int = 8,
    *,
    task: Sensors | None = None,
    allowed: Any = None,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int = 0,
    **options: Any,
) -> Placement:
    """Chooses the probes' positions that tell most about what is to be recovered.

        placed = place("simulations/", 8, allowed=[[(0, 0.1), None], [(0.9, 1), None]])
        invert("simulations/", task=Sensors(probes=placed.probes))

    It minimises the error of the linear estimate, among the points of the samples' shared mesh.

    Args:
        data: In any form that `train` takes.
        probes: How many.
        task: What they read and what is to be recovered. Its `noise` matters most.
        allowed: Boxes in space, each with (low, high) or None for each axis; by default anywhere
            in the task's region.
        output: A .csv file for the list. The errors and a picture are written beside it.
        seed: For the noise, and for the random layouts that are compared.
        **options: Those of the data, such as `targets` or `test`.
    """
    probes, allowed = plain(probes), plain(allowed)
    if not (is_count(probes) and probes <= MAX_PROBES):
        raise ValueError(f"probes: expected a count from 1 to {MAX_PROBES}, got {probes!r}")
    boxes, files = _boxes(allowed), _files(output, overwrite)
    experiment = Experiment.of(data, task=task or Sensors(), seed=seed, **options)
    asked = Sensors.of(experiment.task)
    if given := [name for name in PLACINGS if getattr(asked, name)]:
        raise ValueError(f"task.{given[0]}: expected none, as probes= says how many to place")
    splits = read_splits_of(experiment)
    if "val" not in splits.samples:
        raise ValueError("expected validation samples to choose a layout on")
    train = with_images_on_the_mesh(splits.samples["train"], splits.layout)
    try:
        placer = Placer(asked.resolve(train), splits.samples | {"train": train}, boxes, seed)
    except UnsuitableError as error:
        raise ValueError(f"probes cannot be placed, since {error}") from error
    if probes > len(placer.candidates):
        raise ValueError(f"probes: expected at most {len(placer.candidates)}, the allowed points")

    layout = placer.best(probes)
    places = _as_typed(placer.places(layout).numpy())
    placed = Placement(
        dict(zip(numbered(probes), places.tolist(), strict=True)), _errors(placer, layout), files
    )
    if files:
        from ..reports.placement import draw_placement  # matplotlib is slow to import

        axes = axis_names(places.shape[1])
        draw_placement(placer, placed.probes, placed.errors, axes, files[2])
        write_csv(files[1], placed.errors)
        coordinates = dict(zip(axes, places.T, strict=True))
        write_csv(files[0], pd.DataFrame({"name": [*placed.probes]} | coordinates))
    return placed


def _as_typed(places: Any) -> Any:
    """A float32 mesh's 0.4, and not 0.4000000059604645."""
    single = places.astype(np.float32)
    return single.astype(str).astype(float) if (single == places).all() else places


def _boxes(allowed: Any) -> list[regions.Region]:
    try:
        return [regions.parse("allowed", box) for box in allowed or []]
    except ValueError, TypeError:
        raise ValueError(
            "allowed: expected a list of boxes, each with [low,high] or null for each axis in "
            f"space, as in [[[0,0.1],null],[[0.9,1],null]]; got {allowed!r}"
        ) from None


def _files(output: str | PathLike[str] | None, overwrite: bool) -> list[Path]:
    if output is None:
        return []
    path = Path(output).expanduser()
    if path.suffix.lower() != ".csv":
        raise ValueError(f"output: expected a file ending in .csv, got {path}")
    files = [path, path.with_stem(f"{path.stem}_errors"), path.with_suffix(".png")]
    for file in files:
        check_writable(file, overwrite, "output")
    return files


def _errors(placer: Placer, layout: list[int]) -> pd.DataFrame:
    most = len(layout)
    counts = [*range(1, most + 1)]
    if most > _SCORED_COUNTS:
        counts = np.unique(np.geomspace(1, most, _SCORED_COUNTS).round().astype(int)).tolist()
    others = [placer.random(most) for _ in range(_RANDOM_LAYOUTS)]
    rows = [
        {
            "probes": count,
            "placed": placer.error(layout if count == most else placer.best(count)),
            "pivoted_qr": placer.error(placer.pivoted_qr(count)),
            "random": median(placer.error(other[:count]) for other in others),
        }
        for count in counts
    ]
    return pd.DataFrame(rows)
