"""Reading a folder of files, against the format's library alone.

python -m benchmarks.reading [FOLDER_OF_OPENFOAM_CASES]

The library reads each file and keeps the arrays that are used. We also weigh the points, check the
values and make samples. Run it under `taskset` to choose the cores.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyvista

from lno_plugin.io import Layout
from lno_plugin.io.loading import read_samples
from lno_plugin.io.sources import read_source

# The points along a square grid's side, and the number of files.
SIZES = ((43, 500), (43, 5000), (129, 500))
REPEATS = 2


def write_one(file: Path, side: int, spacing: float) -> None:
    grid = pyvista.ImageData(dimensions=(side, side, 1), spacing=(spacing, 1, 1))
    mesh = grid.cast_to_unstructured_grid()
    a, u = np.random.default_rng(0).random((2, mesh.n_points))
    if file.suffix == ".vtu":
        mesh.point_data.update({"a": a, "u": u})
        mesh.save(file)
    elif file.suffix == ".npz":
        np.savez(file, pos=mesh.points, a=a, u=u)
    else:
        x, y, _ = mesh.points.T
        pd.DataFrame({"x": x, "y": y, "a": a, "u": u}).to_csv(file, index=False)


def with_pyvista(file: Path) -> Any:
    mesh = pyvista.read(file)
    return mesh.points, mesh["a"], mesh["u"]


def with_numpy(file: Path) -> Any:
    with np.load(file) as arrays:
        return dict(arrays)


def with_pandas(file: Path) -> Any:
    return pd.read_csv(file).to_numpy()


def with_openfoam_reader(case: Path) -> Any:
    reader = pyvista.OpenFOAMReader(case / "system/controlDict")
    reader.cell_to_point_creation = False
    reader.set_active_time_point(reader.number_time_points - 1)
    mesh = reader.read()["internalMesh"]
    return mesh.cell_centers().points, mesh["p"], mesh["U"]


def compare(label: str, folder: Path, library: Callable[[Path], Any], layout: Layout) -> None:
    ways = (
        lambda: [library(file) for file in folder.iterdir()],
        lambda: read_samples(read_source(folder), layout)[0],
    )
    best = [np.inf, np.inf]
    for _ in range(REPEATS):
        for index, way in enumerate(ways):
            start = time.perf_counter()
            count = len(way())
            best[index] = min(best[index], time.perf_counter() - start)
    theirs, ours = best
    print(f"{label:22}{count:6}{theirs:9.2f} s{ours:8.2f} s{ours / theirs:8.2f}", flush=True)


def compare_files(suffix: str, side: int, count: int, one_mesh: bool = True) -> None:
    library = {".vtu": with_pyvista, ".csv": with_pandas, ".npz": with_numpy}[suffix]
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, f"case_{index}{suffix}") for index in range(count)]
        for index, file in enumerate(files):
            if index and one_mesh:
                shutil.copy(files[0], file)
            else:
                write_one(file, side, spacing=1 + index)
        label = f"{suffix} {side}²{'' if one_mesh else ', own meshes'}"
        compare(label, Path(name), library, Layout(inputs="a", targets="u"))


if __name__ == "__main__":
    print(f"{'':22}{'files':>6}{'library':>11}{'ours':>10}{'ratio':>8}")
    for suffix in (".vtu", ".csv", ".npz"):
        for side, count in SIZES:
            compare_files(suffix, side, count)
    compare_files(".vtu", *SIZES[0], one_mesh=False)
    for cases in sys.argv[1:]:
        compare("OpenFOAM", Path(cases), with_openfoam_reader, Layout(targets=["p", "U"]))
