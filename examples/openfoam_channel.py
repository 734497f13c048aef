"""Learns laminar flow through bumpy channels from OpenFOAM, and predicts it from a new one's walls.

    python examples/openfoam_channel.py [FOLDER]

Needs the mesh extra and OpenFOAM (`apt-get install openfoam`). It solves 200 cases, trains for a
minute, and compares its answer for a new shape, given as an STL file, with the solver's.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyvista as pv

import lno_plugin

CASES = 200
TARGETS = ["p", "U"]
TEMPLATE = Path(__file__).with_name("openfoam_channel_case")
LENGTH, THICKNESS = 6, 0.1  # as in the template's blockMeshDict; both ends reach from y = 0 to 1
X = np.linspace(0, LENGTH, 241)[1:-1]


def random_walls(rng):
    """The heights of the lower and the upper wall at `X`: bumps on each, and a constriction."""
    place, width, depth = rng.uniform(2, 3), rng.uniform(0.5, 0.8), rng.uniform(0.1, 0.2)
    constriction = depth * np.exp(-(((X - place) / width) ** 2))

    def bumps():
        heights, phases = rng.uniform(0, 0.06, 3), rng.uniform(0, 2 * np.pi, 3)
        waves = np.cos(2 * np.pi * np.outer(X / LENGTH, [1, 2, 3]) + phases) @ heights
        return waves * np.sin(np.pi * X / LENGTH) ** 2

    return bumps() + constriction, 1 + bumps() - constriction


def random_shape(rng):
    """The entries that the template's blockMeshDict includes: two walls, and how to mesh them."""

    def curve(heights, z):
        points = [f"({x:.6f} {y:.6f} {z})" for x, y in zip(X, heights, strict=True)]
        return f"({' '.join(points)})"

    lower, upper = random_walls(rng)
    growth = rng.uniform(2, 3)  # of the cells, from a wall to the middle
    return {
        "lowerBack": curve(lower, 0),
        "upperBack": curve(upper, 0),
        "lowerFront": curve(lower, THICKNESS),
        "upperFront": curve(upper, THICKNESS),
        "nAlong": rng.integers(70, 91),
        "nAcross": 2 * rng.integers(11, 15),
        "wallGrading": f"((0.5 0.5 {growth}) (0.5 0.5 {1 / growth}))",
    }


def make_case(case: Path, seed: int) -> None:
    """Meshes and solves a random channel in a new folder."""
    shutil.copytree(TEMPLATE, case)
    shape = random_shape(np.random.default_rng(seed))
    (case / "system/shape").write_text("".join(f"{key} {value};\n" for key, value in shape.items()))
    environment = {"WM_PROJECT_DIR": "/usr/share/openfoam", **os.environ}  # Debian leaves it unset
    for program in ("blockMesh", "simpleFoam"):
        with (case / f"log.{program}").open("w") as log:
            subprocess.run(program, cwd=case, env=environment, stdout=log, check=True)
    if "SIMPLE solution converged" not in (case / "log.simpleFoam").read_text():
        raise RuntimeError(f"the flow did not converge: see {case / 'log.simpleFoam'}")


def read_case(case: Path):
    """The wall patch, and the cells with the solver's fields."""
    (case / "case.foam").touch()
    reader = pv.OpenFOAMReader(case / "case.foam")
    reader.set_active_time_value(reader.time_values[-1])
    blocks = reader.read()
    return blocks["boundary"]["walls"], blocks["internalMesh"]


def errors(run, case: Path, folder: Path) -> dict[str, float]:
    """The relative L2 error of each field, when the model is given the case's walls alone."""
    shape, query, flow = folder / "shape.stl", folder / "centres.vtp", folder / "flow.vtu"
    walls, cells = read_case(case)
    walls.triangulate().save(shape)
    pv.PolyData(cells.cell_centers().points).save(query)

    lno_plugin.predict(run, shape, flow, query=query)

    predicted, solved = pv.read(flow), cells.cell_data
    norm = np.linalg.norm
    return {name: norm(predicted[name] - solved[name]) / norm(solved[name]) for name in TARGETS}


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/channel")
    for seed in range(CASES):
        make_case(folder / f"cases/case_{seed:03}", seed)
    run = lno_plugin.train(folder / "cases", targets=TARGETS, minutes=1, out=folder / "run")

    make_case(folder / "new", seed=CASES)
    for name, error in errors(run, folder / "new", folder).items():
        print(f"{name}: {error:.2%} from the solver")
