"""The generated data sets: what is drawn at random, what is solved, and what it is called."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from . import burgers as burgers_pde
from . import darcy as darcy_pde
from . import elasticity as elasticity_pde
from . import navier_stokes as navier_stokes_pde
from . import potential_flow as potential_flow_pde

Named = dict[str, Any]
Generators = Sequence[np.random.Generator]


class Problem(NamedTuple):
    solve: Callable[[Generators], list[Named]]  # a sample from each generator
    values: int  # about how many numbers a sample holds
    layout: Named  # the options of `data=files` that read the arrays
    shared: Named | None = None  # None if each sample has a mesh of its own


def darcy(resolution: int) -> Problem:
    """Permeability `x` to pressure `y`. A seed gives the same media at every resolution."""
    check_range("resolution", resolution, 4, 512)

    def solve(rngs: Generators) -> list[Named]:
        media = [darcy_pde.random_permeability(rng, resolution) for rng in rngs]
        return [{"x": a[..., None], "y": darcy_pde.solve(a)[..., None]} for a in media]

    return Problem(solve, 2 * resolution**2, {}, {"pos": darcy_pde.grid(resolution)})


def seepage(resolution: int) -> Problem:
    """Darcy flow without sources, driven by a random pressure on the boundary. The inputs `x` are
    the permeability, and that pressure with zeros inside."""
    check_range("resolution", resolution, 4, 512)

    def sample(rng: np.random.Generator) -> Named:
        a, head = (
            f(rng, resolution) for f in (darcy_pde.random_permeability, darcy_pde.random_head)
        )
        head[1:-1, 1:-1] = 0
        return {"x": np.stack([a, head], axis=-1), "y": darcy_pde.solve(a, 0.0, head)[..., None]}

    shared = {"pos": darcy_pde.grid(resolution)}
    return Problem(lambda rngs: [*map(sample, rngs)], 3 * resolution**2, {}, shared)


def navier_stokes(resolution: int, viscosity: float, frames: int) -> Problem:
    """Vorticity `y` at t = 0, 1, 2, ..."""
    check_range("resolution", resolution, 32, 512)
    check_range("frames", frames, 2, 1000)
    check_range("viscosity", viscosity, 1e-6, 1.0)
    forcing, times = navier_stokes_pde.diagonal_forcing(resolution), range(frames)

    def solve(rngs: Generators) -> list[Named]:
        w = torch.stack([navier_stokes_pde.random_vorticity(rng, resolution) for rng in rngs])
        flows = navier_stokes_pde.solve(w, times, viscosity, 2 / resolution, forcing)
        return [{"y": flow.numpy()[..., None]} for flow in flows]

    shared = {"pos": darcy_pde.grid(resolution + 1)[:-1, :-1], "time": np.array(times, float)}
    return Problem(solve, frames * resolution**2, {"time_axis": 1}, shared)


def burgers(resolution: int, viscosity: float | list[float], frames: int) -> Problem:
    """Velocity `y` for t from 0 to 1, solved on a grid that resolves the shocks.

    From a range [low, high], each sample draws its viscosity log-uniformly, as its `params`.
    """
    check_range("resolution", resolution, 4, 4096)
    check_range("frames", frames, 2, 4096)
    varies = isinstance(viscosity, list) and len(viscosity) == 2
    limits: Any = viscosity if varies else [viscosity]
    for limit in limits:
        check_range("viscosity", limit, 1e-3, 1.0)
    stride = math.ceil(max(5.12 / min(limits), 128) / resolution)
    points, times = stride * resolution, np.linspace(0, 1, frames)

    def solve(rngs: Generators) -> list[Named]:
        u = torch.stack([burgers_pde.random_state(rng, points) for rng in rngs])
        low, high = min(limits), max(limits)
        nus = np.array([[low * (high / low) ** rng.random()] for rng in rngs])
        solutions = burgers_pde.solve(u, times.tolist(), torch.tensor(nus), max_step=0.25 / points)
        return [
            {"y": solution[:, ::stride, None].numpy()} | ({"params": nu} if varies else {})
            for solution, nu in zip(solutions, nus, strict=True)
        ]

    shared = {"pos": np.arange(resolution)[:, None] / resolution, "time": times}
    return Problem(solve, frames * resolution, {"time_axis": 1}, shared)


def elasticity(resolution: int) -> Problem:
    """The mesh alone to the von Mises `stress`; `resolution` is the cells along a side."""
    check_range("resolution", resolution, 16, 256)

    def sample(rng: np.random.Generator) -> Named:
        hole = elasticity_pde.random_hole(rng, 1 / resolution)
        pos, triangles = elasticity_pde.mesh_plate(hole, 1 / resolution)
        displacement, stress = elasticity_pde.pull(pos, triangles)
        return {"pos": pos, "triangles": triangles, "displacement": displacement, "stress": stress}

    return Problem(lambda rngs: [*map(sample, rngs)], 11 * resolution**2, {"targets": ["stress"]})


def potential_flow(resolution: int) -> Problem:
    """A body's surface alone to the pressure coefficient `y`, on `resolution` points give or take
    a tenth. A seed gives the same bodies at every resolution."""
    check_range("resolution", resolution, 32, 100_000)

    def sample(rng: np.random.Generator) -> Named:
        body = potential_flow_pde.random_body(rng)
        count = round(resolution * rng.uniform(0.9, 1.1))
        directions, triangles = potential_flow_pde.mesh_sphere(rng, count)
        pressure = potential_flow_pde.pressure(body, directions)
        return {"pos": body(directions), "triangles": triangles, "y": pressure}

    return Problem(lambda rngs: [*map(sample, rngs)], 10 * resolution, {})


PROBLEMS: dict[str, Callable[..., Problem]] = {
    problem.__name__: problem
    for problem in (darcy, seepage, navier_stokes, burgers, elasticity, potential_flow)
}


def check_range(name: str, value: Any, low: float, high: float) -> None:
    kind, types = ("an integer", (int,)) if type(low) is int else ("a number", (int, float))
    if type(value) not in types or not low <= value <= high:
        raise ValueError(f"data.{name}: expected {kind} from {low} to {high}, got {value!r}")
