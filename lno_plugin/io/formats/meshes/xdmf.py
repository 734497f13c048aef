"""XDMF, as FEniCS, DOLFINx, meshio and others lay it out.

VTK reads a single grid well. It crashes on some includes, and takes a grid for each function for
as many meshes. So the XML is unfolded here, and VTK is given one grid at a time.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from lxml import etree
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

from ...arrays import Arrays, check_size
from .blocks import Block, Frame
from .mesh import Mesh
from .vtk import read_frame

_PARSER = etree.XMLParser(resolve_entities="internal", no_network=True, remove_comments=True)
_MAX_INCLUDE_DEPTH = 8


class _Grid(NamedTuple):
    element: Any
    time: float | None  # None if it holds at all times


def open_xdmf(path: Path, stack: ExitStack) -> Arrays:
    """Grids with the same points and cells are one block, with the fields of them all."""
    root = _unfolded(path)
    if root.xpath("//Attribute[@ItemType='FiniteElementFunction']"):
        raise ValueError(
            "XDMF's FiniteElementFunction, which FEniCS's write_checkpoint makes, is not "
            "supported; save the function with XDMFFile.write"
        )
    grids = [grid for element in root.iterfind("Domain/Grid") for grid in _grids(element, None)]
    times = sorted({grid.time for grid in grids if grid.time is not None})

    def read(step: int) -> Frame:
        now = times[step] if times else None
        return _merged([_read(grid.element) for grid in grids if grid.time in (None, now)])

    return Mesh(read, times).arrays()


def _unfolded(path: Path, depth: int = 0) -> Any:
    """The document with its includes and references in place, and absolute paths to its data."""
    if depth > _MAX_INCLUDE_DEPTH:
        raise ValueError("expected XDMF files that do not include each other")
    root = etree.fromstring(path.read_bytes(), _PARSER)
    for item in root.xpath("//DataItem[@Format='HDF' or @Format='Binary'][not(@Reference)]"):
        item.text = str(path.parent.absolute() / (item.text or "").strip())
    for include in list(root.iter("{*}include")):
        href, pointer = include.get("href"), include.get("xpointer")
        source = _unfolded(path.parent / href, depth + 1) if href else root
        query = pointer.removeprefix("xpointer") if pointer else "/*"
        _replace(include, source.xpath(query))
    for item in root.xpath("//*[@Reference]"):
        query = item.text if item.get("Reference") == "XML" else item.get("Reference")
        _replace(item, root.xpath(query.strip()))
    return root


def _replace(element: Any, others: list[Any]) -> None:
    if not others:
        raise ValueError(
            f"expected a whole mesh, got a link to nothing in line {element.sourceline}"
        )
    for other in others:
        element.addprevious(deepcopy(other))
    element.getparent().remove(element)


def _grids(element: Any, time: float | None) -> Iterator[_Grid]:
    own = element.find("Time[@Value]")
    time = time if own is None else float(own.get("Value"))
    members = element.findall("Grid")
    if not members:
        yield _Grid(element, time)
    elif element.get("CollectionType", "").lower() != "temporal":
        yield from (grid for member in members for grid in _grids(member, time))
    else:
        for member, listed in zip(members, _listed_times(element, len(members)), strict=True):
            for grid in _grids(member, listed):
                # A function that was written once, such as a material's, holds at all times.
                yield grid if len(members) > 1 else _Grid(grid.element, None)


def _listed_times(collection: Any, count: int) -> list[float]:
    """For members that state no time of their own."""
    item = collection.find("Time/DataItem")
    if item is None:
        return list(range(count))
    if item.get("Format") == "HDF":
        file, _, name = item.text.rpartition(":")
        with h5py.File(file) as storage:
            values = storage[name][...].ravel().tolist()
    else:
        values = [float(word) for word in item.text.split()]
    if item.getparent().get("TimeType") == "HyperSlab":
        start, stride, _ = values
        return [start + stride * index for index in range(count)]
    return values[:count]


def _read(element: Any) -> Frame:
    grid = deepcopy(element)
    etree.strip_elements(grid, "Time", "Information")
    for item in grid.iter("DataItem"):
        _check_storage(item)
        is_float = item.get("NumberType", item.get("DataType", "Float")) == "Float"
        if is_float and item.get("Format") != "Binary":
            item.set("Precision", "8")  # writers leave it out, and VTK then rounds to 4 bytes
    document = f"<Xdmf><Domain>{etree.tostring(grid, encoding='unicode')}</Domain></Xdmf>"
    reader = vtkXdmfReader()
    reader.ReadFromInputStringOn()
    reader.SetInputString(document)
    frame = read_frame(reader, [], 0)
    for block in frame.blocks:
        block.path = (grid.get("Name", ""),)
    return frame


def _check_storage(item: Any) -> None:
    """VTK takes the XML's word for what the HDF5 file holds."""
    shape = [int(word) for word in item.get("Dimensions", "").split()]
    check_size("a DataItem", shape)
    if item.get("Format") != "HDF":
        return
    file, _, name = item.text.rpartition(":")
    if not Path(file).is_file():
        raise ValueError(f"expected a whole mesh, but its data file {file} is missing")
    with h5py.File(file) as storage:
        if name not in storage or storage[name].size < np.prod(shape):
            raise ValueError(f"expected a whole mesh, but {file} has no {name} of shape {shape}")


def _merged(frames: list[Frame]) -> Frame:
    whole = Frame([])
    for frame in frames:
        whole.constants |= frame.constants
        for block in frame.blocks:
            twin = next((other for other in whole.blocks if _same_cells(other, block)), None)
            if twin is None:
                whole.blocks.append(block)
                continue
            for cells in (False, True):
                for name in block.names(cells):
                    twin.add(name, block.field(name, cells), cells)
    whole.blocks[1:] = [_on_own_points(block, whole.blocks[0]) for block in whole.blocks[1:]]
    return whole


def _same_cells(a: Block, b: Block) -> bool:
    return np.array_equal(a.points, b.points) and np.array_equal(a.corners[1], b.corners[1])


def _on_own_points(block: Block, first: Block) -> Block:
    """Tagged cells and facets are listed as a grid on all of the first grid's points."""
    if not np.array_equal(block.points, first.points):
        return block
    first_is_whole = len(np.unique(first.corners[1])) == first.n_points
    own = block.dataset.remove_unused_points()
    return Block(block.path, own, "patch" if first_is_whole else "")
