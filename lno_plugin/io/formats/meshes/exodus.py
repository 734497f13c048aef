"""Exodus II, as MOOSE, Sierra and meshio write it."""

from contextlib import ExitStack
from pathlib import Path

import meshio
import pyvista
import scipy.io

from ....support.extras import require
from ...arrays import Arrays
from .blocks import frame_of
from .damage import refusing_errors
from .mesh import Mesh
from .vtk import open_with


def open_exodus(path: Path, stack: ExitStack) -> Arrays:
    """On its undeformed nodes. Its element blocks are the interior, and its side sets patches."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature in (b"CDF\x01", b"CDF\x02"):  # VTK would fill a truncated one with zeros
        scipy.io.netcdf_file(path).close()

    with refusing_errors():
        exodus = pyvista.ExodusIIReader(path)
    exodus.disable_displacements()
    if not (exodus.reader.GetTitle() or "").startswith("Created by meshio"):
        return open_with(lambda _: exodus, path)
    # It mixes two versions of the format, and VTK gives whatever was in memory for its fields.
    require("netCDF4", "netcdf")
    return Mesh(lambda _: frame_of(pyvista.from_meshio(meshio.exodus.read(path)))).arrays()
