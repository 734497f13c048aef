"""A mesh at one time, as a flat list of blocks: its interior, and the patches of its boundary."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyvista
from vtkmodules.vtkCommonDataModel import vtkCompositeDataSet, vtkDataObjectTree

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
        dataset: Its points, cells and fields, as a PyVista data set.
        type: "interior", or a patch's type: the solver's, such as "wall", or else "patch".
    """

    path: tuple[str, ...]
    dataset: Any
    type: str = ""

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

    def data(self, cells: bool) -> Any:
        """Its fields on the cells or on the points."""
        return self.dataset.cell_data if cells else self.dataset.point_data

    def names(self, cells: bool) -> list[str]:
        """The names in `data`."""
        return self.data(cells).keys()

    def field(self, name: str, cells: bool) -> Any:
        """The values on the cells or on the points, or None if it has no such field there."""
        data = self.data(cells)
        spelled = spelling(name, data.keys())
        return None if spelled is None else np.asarray(data[spelled])

    def holds(self, name: str) -> bool:
        """Whether it has this field, on its points or on its cells."""
        return any(spelling(name, self.names(cells)) for cells in (False, True))

    def count(self, cells: bool) -> int:
        """Its cells or its points. A cloud without cells has only points to offer."""
        return (cells and self.dataset.n_cells) or self.dataset.n_points

    @cached_property
    def grid(self) -> Any:
        """Its points and cells as an unstructured grid, in the same order."""
        if isinstance(self.dataset, pyvista.UnstructuredGrid):
            return self.dataset
        bare = self.dataset.copy(deep=False)
        bare.clear_data()  # or VTK would leave out blanked cells
        return bare.cast_to_unstructured_grid()


@dataclass
class Frame:
    """The blocks at one time, and the `constants` that belong to no point, such as `Re`."""

    blocks: list[Block]
    constants: dict[str, Any] = field(default_factory=dict)


def frame_of(output: Any) -> Frame:
    """From a data set or any nesting of them. The blocks' types are left to `classify`."""
    frame = Frame([])
    for path, node in _nodes(output, ()):
        frame.constants |= _constants(node)
        if not isinstance(node, vtkCompositeDataSet):
            dataset = pyvista.wrap(node, validate=False)
            if hasattr(dataset, "dimensions"):  # a regular grid's points are not stored
                check_size("the grid", (*dataset.dimensions, 3))
            if dataset.n_points:
                check_cells(dataset)
                frame.blocks.append(Block(path, dataset))
    return frame


def joined(parts: Iterable[tuple[str, Frame]]) -> Frame:
    """The blocks of several frames, each in a group of the given name."""
    whole = Frame([])
    for name, part in parts:
        whole.blocks += [Block((name, *b.path), b.dataset, b.type) for b in part.blocks]
        whole.constants |= part.constants
    return whole


def classify(frame: Frame) -> Frame:
    """Gives each block a type. One of a lower dimension than the mesh is a patch if its group
    says so, or if it lies on the others' points; otherwise it is a shell, and of the interior."""
    if not frame.blocks:
        raise ValueError("expected a whole mesh, got a file without points")
    highest = max(block.dataset.max_cell_dimensionality for block in frame.blocks)
    solid = [b for b in frame.blocks if b.dataset.max_cell_dimensionality == highest]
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


def _constants(node: Any) -> dict[str, Any]:
    data = node.GetFieldData()
    numeric = filter(None, map(data.GetArray, range(data.GetNumberOfArrays())))
    return {array.GetName(): np.array(pyvista.convert_array(array)) for array in numeric}


def _lies_on(block: Block, others: list[Block]) -> bool:
    def rows(points: Any) -> Any:
        """Each point as one value, so that whole points are compared. Adding 0 ends any -0."""
        return (np.ascontiguousarray(points, np.float32) + 0).view("V12")

    own = rows(block.dataset.points)
    return bool(np.isin(own, np.concatenate([rows(b.dataset.points) for b in others])).all())
