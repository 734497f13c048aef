"""Fields on a mesh, as a file that ParaView opens."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyvista
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from .blocks import Block

_WRITERS: dict[str, Any] = {
    ".vtu": vtkXMLUnstructuredGridWriter,
    ".vtp": vtkXMLPolyDataWriter,
    ".vtk": vtkDataSetWriter,
}


def build_mesh(pos: Any, facets: Any = None) -> Any:
    """From positions (points, d) or (*grid, d), with d up to 3, and any triangles or segments."""
    if pos.shape[-1] > 3:
        raise ValueError(f"expected at most 3 coordinates for a mesh file, got {pos.shape[-1]}")
    points = np.pad(pos.reshape(-1, pos.shape[-1]), ((0, 0), (0, 3 - pos.shape[-1])))
    if facets is not None:
        cells = pyvista.CellArray.from_regular_cells(facets)
        return pyvista.PolyData(points, **{"lines" if facets.shape[1] == 2 else "faces": cells})
    if not 3 <= pos.ndim <= 4:
        return pyvista.PolyData(points)
    grid = pyvista.StructuredGrid()
    grid.points, grid.dimensions = points, (*pos.shape[-2::-1], 1)[:3]
    return grid


def merge(blocks: Sequence[Block]) -> Any:
    """One grid without fields, with the blocks' points and cells one after another."""
    append = vtkAppendFilter()
    for block in blocks:
        append.AddInputData(block.grid)
    append.Update()
    return pyvista.wrap(append.GetOutput())


def write_mesh(
    path: Path,
    mesh: Any,
    fields: Mapping[str, Any],
    cells: bool = False,
    constants: Mapping[str, Any] | None = None,
) -> None:
    """The mesh with these fields and constants alone. A .vtp file holds a volume's surface."""
    mesh = mesh.cast_to_unstructured_grid()
    mesh.clear_data()
    (mesh.cell_data if cells else mesh.point_data).update(dict(fields))
    suffix = path.suffix.lower()
    if suffix == ".vtp":
        mesh = mesh.extract_surface(pass_pointid=False, pass_cellid=False, algorithm="geometry")
    mesh.field_data.update(dict(constants or {}))

    # VTK's writers crash if the disk fills up, so they write to memory.
    writer = _WRITERS[suffix]()
    writer.SetInputData(mesh)
    writer.WriteToOutputStringOn()
    if suffix == ".vtk":
        writer.SetFileTypeToBinary()
    writer.Write()
    content = writer.GetOutputStdString() if suffix == ".vtk" else writer.GetOutputString()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
