"""Small meshes, and the samples that files of them are read to."""

from pathlib import Path

import numpy as np
import pyvista

from lno_plugin.io import Layout
from lno_plugin.io.loading import read_samples
from lno_plugin.io.sources import read_source


def read(path, table=None, **layout):
    """The data set, and the layout that was settled on."""
    return read_samples(read_source(Path(path), table), Layout(**layout))


def one(path, **layout):
    [sample] = read(path, **layout)[0]
    return sample


def values(sample, name="y"):
    return sample.values(name).squeeze(-1).numpy()


def square(n=4):
    """The unit square, of n × n quadrilaterals."""
    grid = pyvista.ImageData(dimensions=(n + 1, n + 1, 1), spacing=(1 / n, 1 / n, 1))
    return grid.cast_to_structured_grid().cast_to_unstructured_grid()


def cube(n=2):
    grid = pyvista.ImageData(dimensions=(n + 1,) * 3, spacing=(1 / n,) * 3)
    return grid.cast_to_structured_grid().cast_to_unstructured_grid()


def face(n=2):
    """The cube's side at z = 0."""
    return square(n).extract_surface(algorithm="geometry", pass_pointid=False, pass_cellid=False)


def with_fields(mesh, points=None, cells=None):
    for name, value in (points or {}).items():
        mesh.point_data[name] = np.broadcast_to(value, mesh.n_points).astype(float)
    for name, value in (cells or {}).items():
        mesh.cell_data[name] = np.broadcast_to(value, mesh.n_cells).astype(float)
    return mesh


def write_pvd(path, frames):
    entries = ""
    for time, mesh in frames.items():
        mesh.save(file := path.with_name(f"{path.stem}_{time}.vtu"))
        entries += f'<DataSet timestep="{time}" file="{file.name}"/>'
    path.write_text(f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>')
    return path
