"""`optimise` and `sensitivities`: from a run's quantities to a better design."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data import Dataset, Samples
from ..data.samples import KINDS, channel_names
from ..inference.assessment import Assessment, Assessor
from ..inference.optimisation import Design, Goal, best_points
from ..inference.prediction import read_request
from ..inference.sensitivities import Sensitivities, sensitivities_of
from ..inference.variables import Variables
from ..io.outputs import check_mesh_output, write_wall
from ..reports.summary import beside, check_summary, columns_of, names_of, warn_of
from ..reports.table import write_csv
from ..support.lazy import pd
from ..support.plain import is_number, plain
from ..surrogate import Surrogate
from .predicting import AnyPath, opened
from .run import AnyRun

MAX_STARTS = 1000


class Optimum(NamedTuple):
    """What `optimise` returns: the variables of the `best` design by name, and a `table` with a
    row for each distinct design that it found, the best first."""

    best: dict[str, Tensor]
    table: pd.DataFrame


def optimise(
    run: AnyRun,
    *,
    minimise: str | None = None,
    maximise: str | None = None,
    match: Mapping[str, float] | None = None,
    bounds: Mapping[str, Any] | None = None,
    constraints: Mapping[str, Any] | None = None,
    design: Callable[..., Mapping[str, Any]] | None = None,
    input: AnyPath | None = None,
    novelty: float | None = 1.0,
    starts: int = 8,
    seed: int = 0,
    output: AnyPath | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Optimum:
    """Finds the best designs by a run's quantities, as `lno optimise` does.

        optimise(run, minimise="drag", bounds={"angle": (0, 8)}, constraints={"lift": (0.5, None)})

    Args:
        minimise, maximise: A quantity's name.
        match: Or values that quantities are to come as close to as they can.
        bounds: For each variable (low, high), which may be arrays, or one value that fixes it.
            The run's parameters that are not named vary over their training range.
        constraints: For each quantity (low, high), with None for an open end, or one value.
        design: Takes the variables that are no parameters of the run as float64 tensors, by their
            names. It returns the model's other arguments, such as {"wall": facets}, computed with
            torch. Any further entries, such as "area", are numbers that serve as quantities.
        input: Or a file with the one case whose parameters are varied. A run whose samples shared
            a mesh, and had no input fields, needs neither.
        novelty: The most that a design may have; None for no limit.
        starts: Gradient searches, from the best of eight times as many trials.
        output: A .csv file for the table.
    """
    goal = Goal.of(minimise, maximise, plain(match), plain(constraints or {}), novelty)
    if type(starts) is not int or not 1 <= starts <= MAX_STARTS or type(seed) is not int:
        raise ValueError(
            f"expected 1 to {MAX_STARTS} starts and a whole seed, got {starts}, {seed}"
        )
    if design and input:
        raise ValueError("expected design= or input=, got both")
    if path := Path(output).expanduser() if output else None:
        check_summary(path, overwrite, "output")
    with opened(run, device) as (_, folder, assessor):
        if not (assessor.gauge.quantities and assessor.novelty):
            raise ValueError("run: expected a finished one that was trained with quantities=")
        variables = Variables.of(assessor.model, bounds or {}, has_design=bool(design))
        if not (design or input or _needs_only_parameters(assessor.model)):
            raise ValueError(
                "expected input=, the case whose parameters are varied, or in Python design=; "
                "the run needs a shape, a mesh or input fields beside them"
            )
        base = _read_case(assessor, folder, input, without_params=True) if input else None

    def design_at(point: Tensor) -> Design:
        return _design(assessor, variables.at(point), design, base)

    with warnings.catch_warnings():  # a search strays on its way; only its results count
        warnings.filterwarnings("ignore", ".*outside the training range")
        points = best_points(assessor, design_at, len(variables.free), goal, starts, seed)
    with torch.no_grad():
        samples, own = zip(*map(design_at, points), strict=True)
        assessment = assessor(Dataset.of(samples))
    names = [f"design_{number}" for number in range(1, len(points) + 1)]
    warn_of(names, assessment)
    values = pd.DataFrame([variables.flat(p).tolist() for p in points], columns=variables.columns)
    numbers = pd.DataFrame([{name: n.item() for name, n in each.items()} for each in own])
    table = beside(values, numbers.join(columns_of(assessment)))
    table.insert(0, "name", names)
    if path:
        write_csv(path, table)
    return Optimum(variables.at(points[0]), table)


def sensitivities(
    run: AnyRun,
    input: AnyPath,
    output: AnyPath | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Sensitivities:
    """How each quantity changes when a shape's surface is pushed outwards, point by point.

    For a wall in memory, differentiate `Run.assess`.

    Args:
        input: One case, or only its surface.
        output: A .vtp, .vtu or .vtk file for the surface, with `NAME_sensitivity` and
            `NAME_smoothed` at its points.
        params: The value of each of the run's parameters, unless the input has them.
    """
    if path := Path(output).expanduser() if output else None:
        check_mesh_output(path, overwrite, "sensitivities")
    with opened(run, device) as (_, folder, assessor):
        item = _read_case(assessor, folder, input, without_params=bool(params))
    if params := plain(params):
        names = channel_names(assessor.model.description.parameters)
        if sorted(params) != sorted(names):
            raise ValueError(f"expected a value for each of {names}, got them for {list(params)}")
        if not all(map(is_number, params.values())):
            raise ValueError(f"sensitivities: expected one value for each parameter, got {params}")
        item = item.updated(params=torch.tensor([[params[n] for n in names]], dtype=torch.float64))
    found = sensitivities_of(assessor, item)
    warn_of(names_of([item]), Assessment({}, {}, {}, *assessor.novelties(Dataset.of([item]))))
    if path:
        fields = {f"{name}_sensitivity": values for name, values in found.values.items()}
        fields |= {f"{name}_smoothed": values for name, values in found.smoothed.items()}
        fields |= {"normal": found.normals, "area": found.areas}
        write_wall(path, found.points, found.facets, fields)
    return found


def _needs_only_parameters(model: Surrogate) -> bool:
    channels = model.description.channels
    return bool(model.mesh) and not (channels["in_channels"] or channels["query_channels"])


def _read_case(assessor: Assessor, folder: Path, source: AnyPath, without_params: bool) -> Samples:
    layout, path = assessor.model.description.layout, Path(source).expanduser()
    layout = replace(layout, params=[]) if without_params else layout
    cases = read_request(assessor.model, folder, path, layout=layout).given
    if len(cases) != 1:
        raise ValueError(f"input: expected one case, got {len(cases)} in {path}")
    return replace(cases.item(0), parameters=assessor.model.description.parameters)


def _design(
    assessor: Assessor,
    values: dict[str, Tensor],
    design: Callable[..., Mapping[str, Any]] | None,
    base: Samples | None,
) -> Design:
    names = channel_names(assessor.model.description.parameters)
    params = torch.stack([values.pop(name) for name in names])[None] if names else None
    if base is not None:
        return Design(base.updated(params=params), {})
    made = {"params": params, **(design(**values) if design else {})}
    arguments = {name: made.pop(name) for name in [*made] if name in (*KINDS, "wall")}
    samples = assessor.model.samples_of(**arguments)
    if len(samples) > 1 or made.keys() & assessor.gauge.quantities.keys():
        raise ValueError("design: expected one sample, and names that no quantity of the run has")
    return Design(samples[0], {n: torch.as_tensor(v).double().reshape(()) for n, v in made.items()})
