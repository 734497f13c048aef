"""Gmsh's .msh files, through meshio."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import meshio
import numpy as np
import pyvista

from ...arrays import Arrays
from .blocks import Block, Frame
from .damage import check_cells
from .mesh import Mesh

_GROUP = "gmsh:physical"


def open_gmsh(path: Path, stack: ExitStack) -> Arrays:
    """The cells of the highest dimension are the interior, and lower physical groups patches."""
    content = path.read_bytes()
    if b"$MeshFormat" not in content[:4096]:
        raise ValueError(
            "of .msh files only Gmsh's are supported; from Fluent, export EnSight or CGNS"
        )
    if not content.rstrip().rpartition(b"\n")[2].startswith(b"$End"):
        raise ValueError("expected a whole mesh, got a file that ends within a section")
    return Mesh(lambda _: _frame(meshio.gmsh.read(path))).arrays()


def _frame(mesh: Any) -> Frame:
    names = {(dimension, tag): name for name, (tag, dimension) in mesh.field_data.items()}
    dimensions = np.repeat([cells.dim for cells in mesh.cells], [*map(len, mesh.cells)])
    mesh.cell_sets, mesh.field_data = {}, {}
    whole = pyvista.from_meshio(mesh)
    check_cells(whole)
    groups: Any = whole.cell_data.get(_GROUP, np.zeros(whole.n_cells, int))

    def part(chosen: Any) -> Any:
        return whole.extract_cells(chosen, pass_cell_ids=False, pass_point_ids=False)

    highest = dimensions.max()
    blocks = [Block(("interior",), part(dimensions == highest))]
    for dimension, tag in np.unique(np.stack([dimensions, groups], axis=-1), axis=0):
        if 0 < dimension < highest:
            name = names.get((dimension, tag), str(tag))
            patch = part((dimensions == dimension) & (groups == tag))
            blocks.append(Block(("boundary", name), patch))
    return Frame(blocks)
