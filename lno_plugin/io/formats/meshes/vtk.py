"""The formats that VTK reads as they are: its own, surfaces, CGNS and EnSight."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import pyvista
from vtkmodules import vtkIOXML
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from ...arrays import Arrays
from .blocks import Frame, frame_of, joined
from .damage import check_ending, refusing_complaints, refusing_errors
from .mesh import Mesh
from .ply import check_ply

_XML_READERS = {
    ".vtu": "vtkXMLUnstructuredGridReader",
    ".vtp": "vtkXMLPolyDataReader",
    ".pvtp": "vtkXMLPPolyDataReader",
    ".pvts": "vtkXMLPStructuredGridReader",
}


def open_vtk(path: Path, stack: ExitStack) -> Arrays:
    """A file of one data set: VTK's XML and legacy formats, STL, PLY or OBJ."""
    return Mesh(lambda _: _read_dataset(path)).arrays()


def open_vtm(path: Path, stack: ExitStack) -> Arrays:
    """Blocks, nested to any depth, also in further .vtm files."""
    return Mesh(lambda _: _read_blocks(path)).arrays()


def open_vtkhdf(path: Path, stack: ExitStack) -> Arrays:
    """VTKHDF, with any blocks and times."""
    return open_with(pyvista.HDFReader, path)


def open_ensight(path: Path, stack: ExitStack) -> Arrays:
    """An EnSight case. Its parts are the blocks."""
    return open_with(pyvista.EnSightReader, path)


def open_cgns(path: Path, stack: ExitStack) -> Arrays:
    """CGNS, with all its bases and zones."""

    def reader(path: Path) -> pyvista.CGNSReader:
        cgns = pyvista.CGNSReader(path)
        cgns.enable_all_bases()
        return cgns

    return open_with(reader, path)


def open_with(make_reader: Callable[[Path], Any], path: Path) -> Arrays:
    """Through one of PyVista's readers, with all the times that it offers."""
    with refusing_errors():
        reader = make_reader(path).reader
        times = times_of(reader)
    return Mesh(lambda step: read_frame(reader, times, step, refusing_errors), times).arrays()


def _read_dataset(path: Path) -> Frame:
    """The one block of a file that `open_vtk` takes."""
    if path.suffix.lower() == ".ply":
        check_ply(path)
    with refusing_complaints():
        reader = _reader_for(path)
        reader.Update()
    frame = frame_of(reader.GetOutputDataObject(0))
    for block in frame.blocks:
        check_ending(path, block.vtk)
    return frame


def times_of(reader: Any) -> list[float]:
    """The times that a VTK reader offers."""
    reader.UpdateInformation()
    return list(reader.GetOutputInformation(0).Get(Pipeline.TIME_STEPS()) or ())


def read_frame(
    reader: Any,
    times: list[float],
    step: int,
    checked: Callable[[], AbstractContextManager[None]] = refusing_complaints,
) -> Frame:
    """From a VTK reader with these `times`."""
    with checked():
        if times:
            reader.UpdateTimeStep(times[step])
        else:
            reader.Update()
    output = reader.GetOutputDataObject(0)
    if len(times) > 1:  # the reader writes the next step into the same memory
        output, original = output.NewInstance(), output
        output.DeepCopy(original)
    return frame_of(output)


def _reader_for(path: Path) -> Any:
    """PyVista's wrapper takes a quarter of the time for a small file, and lacks two formats."""
    if name := _XML_READERS.get(path.suffix.lower()):
        reader = getattr(vtkIOXML, name)()
        reader.SetFileName(str(path))
        return reader
    return pyvista.get_reader(path).reader


def _read_blocks(path: Path) -> Frame:
    """VTK does not follow a .vtm file into another."""
    nested = re.findall(r"""file=["']([^"']+\.vtm)["']""", path.read_text(errors="replace"))
    with refusing_complaints(harmless_errors=r"Could not create reader for .*\.vtm$"):
        reader = pyvista.XMLMultiBlockDataReader(path).reader
        reader.Update()
    frame = frame_of(reader.GetOutputDataObject(0))
    inner = joined((Path(name).stem, _read_blocks(path.parent / name)) for name in nested)
    return Frame(frame.blocks + inner.blocks, inner.constants | frame.constants)
