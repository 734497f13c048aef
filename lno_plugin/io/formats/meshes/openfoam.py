"""OpenFOAM cases as they lie on disk: ASCII or binary, compressed or not, whole or decomposed."""

import gzip
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from vtkmodules.vtkIOParallel import vtkPOpenFOAMReader

from ...arrays import Arrays
from .blocks import Frame
from .damage import refusing_errors
from .mesh import Mesh
from .vtk import read_frame, times_of

_PATCH_TYPE = re.compile(r'"?([^\s"(){};]+)"?\s*\{[^{}]*?\btype\s+(\w+)\s*;')
_STEADY = re.compile(r"ddtSchemes\s*\{[^}]*?\bdefault\s+(steadyState|localEuler)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)


def open_openfoam(path: Path, stack: ExitStack) -> Arrays:
    """A case's folder, or a .foam file in it. Nothing is written there."""
    case = path if path.is_dir() else path.parent
    is_decomposed = _is_decomposed(case)
    root = case / "processor0" if is_decomposed else case
    if not any(root.glob("*/polyMesh")) and not any(root.glob("constant/*/polyMesh")):
        raise ValueError("expected an OpenFOAM case with a mesh, found no constant/polyMesh")

    reader = vtkPOpenFOAMReader()
    reader.SetFileName(str(case / "case.foam"))  # only its folder is used
    reader.SetCaseType(reader.DECOMPOSED_CASE if is_decomposed else reader.RECONSTRUCTED_CASE)
    reader.CreateCellToPointOff()
    reader.SequentialProcessingOn()  # cases are read side by side already
    with refusing_errors():
        times = times_of(reader)
    reader.EnableAllPatchArrays()
    if not _written_times(root):  # a mesh alone, as of a new design
        times = []

    def read(step: int) -> Frame:
        return _with_patch_types(read_frame(reader, times, step, refusing_errors), root)

    is_steady = bool(_STEADY.search(_dictionary(case / "system/fvSchemes")))
    return Mesh(read, times, is_steady, is_initial=times == [0]).arrays()


def _is_decomposed(case: Path) -> bool:
    """Whether the processors' folders hold more of the solution than the case's own."""

    def extent(folder: Path) -> tuple[float, int]:
        times = _written_times(folder)
        return max(times, default=-1), len(times)

    own, decomposed = extent(case), extent(case / "processor0")
    for collated in case.glob("processors[0-9]*"):
        if extent(collated)[0] > max(own, decomposed)[0]:
            raise ValueError(
                f"OpenFOAM's collated format, as in {collated.name}, is not supported; "
                "run reconstructPar first"
            )
    return decomposed > own


def _written_times(folder: Path) -> list[float]:
    times = []
    for child in folder.iterdir() if folder.is_dir() else ():
        with suppress(ValueError):
            times.append(float(child.name))
    return times


def _with_patch_types(frame: Frame, root: Path) -> Frame:
    """VTK keeps the patches' names only. Their paths are ([region,] "boundary", name)."""
    types: dict[Any, dict[str, str]] = {}
    for block in frame.blocks:
        if block.path[-2:-1] == ("boundary",):
            region = tuple(name for name in block.path[:-2] if name != "defaultRegion")
            if region not in types:
                listing = _dictionary(root.joinpath("constant", *region, "polyMesh/boundary"))
                types[region] = dict(_PATCH_TYPE.findall(listing))
            block.type = types[region].get(block.name, "patch")
    return frame


def _dictionary(path: Path) -> str:
    """Without comments; empty if there is no such file."""
    compressed = path.with_suffix(".gz")
    if path.exists():
        content = path.read_bytes()
    elif compressed.exists():
        content = gzip.decompress(compressed.read_bytes())
    else:
        return ""
    return _COMMENT.sub("", content.decode("latin-1"))
