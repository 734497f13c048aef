"""Finds the body of least drag at a fixed area with a learnt model, and checks it with OpenFOAM.

    python examples/openfoam_least_drag.py [FOLDER]

Needs the mesh extra and OpenFOAM (`apt-get install openfoam`). It solves the laminar flow past 150
random bodies of one area, trains for a minute, optimises the shape, and solves the result.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

import lno_plugin

CASES = 150
AREA, THICKNESS = np.pi / 4, 0.1  # the thickness is that of the template's blockMeshDict
TEMPLATE = Path(__file__).with_name("openfoam_body_case")
ANGLES = torch.arange(240).double() / 240 * 2 * np.pi
WAVES = torch.tensor([2.0, 3.0, 4.0])
HEIGHTS = 0.25 / WAVES.numpy()
BOUNDS = {"stretch": (0.7, 1.4), "cosines": (-HEIGHTS, HEIGHTS), "sines": (-HEIGHTS, HEIGHTS)}


def outline(stretch, cosines, sines):
    """The points of a stretched circle with three waves on it, scaled to the area."""
    phases = ANGLES[:, None] * WAVES
    radius = 1 + phases.cos() @ cosines + phases.sin() @ sines
    x, y = radius * ANGLES.cos() * stretch, radius * ANGLES.sin() / stretch
    area = (x * y.roll(-1) - y * x.roll(-1)).sum() / 2
    return torch.stack([x, y], dim=1) * (AREA / area).sqrt()


def body(**variables):
    """What the model is given: the outline's segments."""
    points = outline(**variables)
    return {"wall": torch.stack([points, points.roll(-1, dims=0)], dim=1)}


def random_variables(seed):
    rng = np.random.default_rng(seed)
    return {name: torch.tensor(rng.uniform(*ends)).double() for name, ends in BOUNDS.items()}


def solve(case: Path, variables) -> float:
    """Meshes and solves the flow in a new folder. Returns the drag, as OpenFOAM finds it."""
    shutil.copytree(TEMPLATE, case)
    with (case / "system/shape").open("w") as shape:
        for quarter, part in enumerate(outline(**variables).chunk(4)):
            for side, z in {"Back": 0, "Front": THICKNESS}.items():
                start, *rest = (f"({x:.7f} {y:.7f} {z})" for x, y in part.tolist())
                print(f"start{quarter}{side} {start};", file=shape)
                print(f"curve{quarter}{side} ({' '.join(rest)});", file=shape)
    environment = {"WM_PROJECT_DIR": "/usr/share/openfoam", **os.environ}  # Debian leaves it unset
    for program in ("blockMesh", "simpleFoam"):
        log = subprocess.check_output(program, cwd=case, env=environment, text=True)
    if "SIMPLE solution converged" not in log:
        raise RuntimeError(f"the flow in {case} did not converge")
    last_step = (case / "postProcessing/forces/0/force.dat").read_text().splitlines()[-1]
    return float(last_step.split()[1].lstrip("("))


def least_drag(run, **options):
    return lno_plugin.optimise(run, minimise="drag", design=body, bounds=BOUNDS, **options)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/least_drag")
    drags = [solve(folder / f"cases/case_{n:03}", random_variables(n)) for n in range(CASES)]
    run = lno_plugin.train(
        folder / "cases",
        targets=["p", "wallShearStress"],
        quantities={"drag": {"force": "x"}},
        minutes=1,
        out=folder / "run",
    )
    best, table = least_drag(run, output=folder / "designs.csv")
    predicted, low, high = table.loc[0, ["drag", "drag_low", "drag_high"]]
    solved = solve(folder / "best", best)

    print(f"The best training shape has a drag of {min(drags):.5f}.")
    print(f"The design has {solved:.5f}: {solved / min(drags) - 1:+.2%}.")
    print(f"The model said {predicted:.5f}: {predicted / solved - 1:+.2%}.")
    print(f"Its interval reached from {low:.5f} to {high:.5f}.")
