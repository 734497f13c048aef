"""The share of a default training run that goes into loading, for each kind of source.

python -m benchmarks.loading

Each source holds the same 500 Darcy samples at 43². Loading is reading them once, plus putting
the batches together at every step of a 2-minute run.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io
import xarray

from lno_plugin.data import dataset
from lno_plugin.io.formats import tables, write_arrays
from lno_plugin.io.formats.meshes.writing import build_mesh, write_mesh
from lno_plugin.pdes.problems import darcy
from lno_plugin.runs.experiment import Experiment
from lno_plugin.runs.plan import prepare
from lno_plugin.training.plain import fit

RUN_SECONDS = 120


def write_sources(root: Path) -> None:
    problem = darcy(43)
    samples = problem.solve([np.random.default_rng(seed) for seed in range(500)])
    a, u = (np.stack([sample[name] for sample in samples]) for name in "xy")
    arrays = {"pos": problem.shared["pos"], "a": a, "u": u}
    for suffix in ("npz", "pt", "h5"):
        write_arrays(root / f"all.{suffix}", arrays)
    scipy.io.savemat(root / "all.mat", arrays)
    dims = {"pos": "ijd", "a": "sijc", "u": "sijc"}
    xarray.Dataset({n: (list(dims[n]), array) for n, array in arrays.items()}).to_netcdf(
        root / "all.nc"
    )
    for folder in ("npy", "vtu", "csv"):
        (root / folder).mkdir()
    for name, array in arrays.items():
        np.save(root / f"npy/{name}.npy", array)
    mesh = build_mesh(arrays["pos"])
    for i in range(len(u)):
        fields = {"a": a[i].ravel(), "u": u[i].ravel()}
        write_mesh(root / f"vtu/{i}.vtu", mesh, fields)
        tables.write_table(root / f"csv/{i}.csv", {"Points": arrays["pos"].reshape(-1, 2)} | fields)


def measure(source: Path) -> str:
    experiment = Experiment.of(source, inputs=["a"], targets=["u"], epochs=1, val_size=0)
    start = time.perf_counter()
    splits = experiment.data.read()
    once = time.perf_counter() - start

    job = prepare(experiment, splits).job()
    fit(job)
    start = time.perf_counter()
    list(job.batches)
    share = (time.perf_counter() - start) / job.progress.seconds
    return f"{once:8.2f} s{share:10.1%}{once / RUN_SECONDS + share:9.1%}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_sources(root := Path(folder))
        print(f"{'':18}{'reading':>10}{'batches':>10}{'in all':>9}")
        for source in sorted(root.iterdir()):
            print(f"{source.name:18}{measure(source)}")
        dataset.MEMORY_BYTES = 0
        print(f"{'all.h5, from disk':18}{measure(root / 'all.h5')}")
