"""A mesh at one time, as a flat list of blocks: its interior, and the patches of its boundary."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyvista
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_BIT, VTK_CHAR
from vtkmodules.vtkCommonDataModel import (
    vtkCompositeDataSet,
    vtkDataObjectTree,
    vtkDataSet,
    vtkDataSetAttributes,
    vtkPointSet,
    vtkUnstructuredGrid,
)

from ...arrays import check_size, spelling
from .damage import check_cells

INTERIOR = "interior"
# What OpenFOAM, SU2, Exodus and CGNS call the groups that hold their patches.
_BOUNDARY = re.compile(r"boundar(y|ies)|patches|(side|face|edge|node) sets", re.I)
# These patches only close the slice that stands for a 2-D case, or join the parts of a mesh.
_FORMAL = ("empty", "wedge", "processor", "processorCyclic")


@dataclass
class Block:
    """A part of a mesh.

    Attributes:
        path: The names of the groups that it lies in, then its own.
        vtk: Its points, cells and fields, as any VTK data set. Reading goes to this directly,
            since PyVista's wrappers would double the time for a small file.
        type: "interior", or a patch's type: the solver's, such as "wall", or else "patch".
    """

    path: tuple[str, ...]
    vtk: Any
    type: str = ""

    def __post_init__(self) -> None:
        self.n_points, self.n_cells = self.vtk.GetNumberOfPoints(), self.vtk.GetNumberOfCells()
        self.dimension = self.vtk.GetMaxSpatialDimension() if self.n_cells else 0
        self._fields = {
            False: _arrays_in(self.vtk.GetPointData()),
            True: _arrays_in(self.vtk.GetCellData()),
        }

    @property
    def name(self) -> str:
        """Its own name; empty for the only block of a file."""
        return self.path[-1] if self.path else ""

    @property
    def is_formal(self) -> bool:
        """Whether it is a patch that bounds nothing physical."""
        return self.type in _FORMAL

    def is_called(self, name: str) -> bool:
        """By its name, its type, a group that it lies in, or its whole path."""
        is_boundary = self.type != INTERIOR and not self.is_formal
        if name == "boundary":
            return is_boundary
        return name in (self.type, *self.path, "/".join(self.path))

    def names(self, cells: bool) -> list[str]:
        """Of its fields on the cells, or on the points."""
        return list(self._fields[cells])

    def field(self, name: str, cells: bool) -> Any:
        """The values on the cells or on the points, or None if it has no such field there.

        `inlet/U` is the field `U` of the blocks that are called `inlet`, and of no others.
        """
        spelled = spelling(name, self._fields[cells])
        block, _, own = name.rpartition("/")
        if spelled is None and block and self.is_called(block):
            spelled = spelling(own, self._fields[cells])
        return None if spelled is None else self._fields[cells][spelled]

    def add(self, name: str, values: Any, cells: bool) -> None:
        """Gives it a further field."""
        self._fields[cells][name] = values
        (self.dataset.cell_data if cells else self.dataset.point_data)[name] = values

    def holds(self, name: str) -> bool:
        """Whether it has this field, on its points or on its cells."""
        return any(self.field(name, cells) is not None for cells in (False, True))

    def count(self, cells: bool) -> int:
        """Its cells or its points. A cloud without cells has only points to offer."""
        return self.n_cells if cells and self.n_cells else self.n_points

    @cached_property
    def dataset(self) -> Any:
        """As a PyVista data set."""
        return pyvista.wrap(self.vtk, validate=False)

    @cached_property
    def points(self) -> Any:
        """(points, 3)."""
        if isinstance(self.vtk, vtkPointSet):
            return vtk_to_numpy(self.vtk.GetPoints().GetData())
        return np.asarray(self.dataset.points)

    @cached_property
    def grid(self) -> Any:
        """Its points and cells, in the same order, as a VTK unstructured grid without fields."""
        if isinstance(self.vtk, vtkUnstructuredGrid):
            grid = vtkUnstructuredGrid()
            grid.CopyStructure(self.vtk)
            return grid
        bare = self.dataset.copy(deep=False)
        bare.clear_data()  # or VTK would leave out blanked cells
        return bare.cast_to_unstructured_grid()

    @cached_property
    def corners(self) -> tuple[Any, Any]:
        """Each cell's number of corners, and the corners of one cell after another."""
        cells = self.grid.GetCells()
        corners = vtk_to_numpy(cells.GetConnectivityArray())
        if (size := cells.IsHomogeneous()) > 0:
            return np.full(self.n_cells, size), corners
        return np.diff(vtk_to_numpy(cells.GetOffsetsArray())), corners


@dataclass
class Frame:
    """The blocks at one time, and the `constants` that belong to no point, such as `Re`."""

    blocks: list[Block]
    constants: dict[str, Any] = field(default_factory=dict)


def frame_of(output: Any) -> Frame:
    """From a data set or any nesting of them. The blocks' types are left to `classify`."""
    frame = Frame([])
    for path, node in _nodes(output, ()):
        frame.constants |= _arrays_in(node.GetFieldData())
        if isinstance(node, vtkDataSet) and node.GetNumberOfPoints():
            # A regular grid's points are not stored, so a small file can claim any number.
            check_size("the grid", (node.GetNumberOfPoints(), 3))
            check_cells(node)
            frame.blocks.append(Block(path, node))
    return frame


def joined(parts: Iterable[tuple[str, Frame]]) -> Frame:
    """The blocks of several frames, each in a group of the given name."""
    whole = Frame([])
    for name, part in parts:
        whole.blocks += [Block((name, *b.path), b.vtk, b.type) for b in part.blocks]
        whole.constants |= part.constants
    return whole


def classify(frame: Frame) -> Frame:
    """Gives each block a type. One of a lower dimension than the mesh is a patch if its group
    says so, or if it lies on the others' points; otherwise it is a shell, and of the interior."""
    if not frame.blocks:
        raise ValueError("expected a whole mesh, got a file without points")
    highest = max(block.dimension for block in frame.blocks)
    solid = [b for b in frame.blocks if b.dimension == highest]
    for block in solid:
        block.type = block.type or INTERIOR
    for block in frame.blocks:
        if not block.type:
            is_patch = any(map(_BOUNDARY.fullmatch, block.path)) or _lies_on(block, solid)
            block.type = "patch" if is_patch else INTERIOR
    return frame


def _nodes(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield path, node
    if not isinstance(node, vtkDataObjectTree):
        return
    for index in range(node.GetNumberOfChildren()):
        if (child := node.GetChild(index)) is not None:
            labels = node.GetChildMetaData(index) if node.HasChildMetaData(index) else None
            name = labels.Get(vtkCompositeDataSet.NAME()) if labels else None
            yield from _nodes(child, (*path, name or str(index)))


def _arrays_in(data: Any) -> dict[str, Any]:
    """Those of numbers."""
    arrays = [data.GetArray(index) for index in range(data.GetNumberOfArrays())]
    # Beside the points and cells, characters spell titles; at them, they are flags.
    is_text = not isinstance(data, vtkDataSetAttributes)
    return {
        array.GetName() or "unnamed": _as_numpy(array)
        for array in arrays
        if array is not None and not (is_text and array.GetDataType() == VTK_CHAR)
    }


def _as_numpy(array: Any) -> Any:
    return pyvista.convert_array(array) if array.GetDataType() == VTK_BIT else vtk_to_numpy(array)


def _lies_on(block: Block, others: list[Block]) -> bool:
    def rows(points: Any) -> Any:
        """Each point as one value, so that whole points are compared. Adding 0 ends any -0."""
        return (np.ascontiguousarray(points, np.float32) + 0).view("V12")

    own = rows(block.points)
    return bool(np.isin(own, np.concatenate([rows(b.points) for b in others])).all())
