"""A mesh file for each time step, listed in a .pvd or .series file."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from ...arrays import Arrays
from .. import open_arrays
from .blocks import Block, Frame, joined
from .mesh import Mesh


def open_pvd(path: Path, stack: ExitStack) -> Arrays:
    """ParaView's collection. Files of one time are parts of one mesh."""
    files = defaultdict(list)
    for entry in ElementTree.parse(path).iter("DataSet"):
        files[float(entry.get("timestep") or 0)].append(path.parent / entry.attrib["file"])
    return _series(files)


def open_series(path: Path, stack: ExitStack) -> Arrays:
    """ParaView's JSON list of files and times, as foamToVTK writes it."""
    files = defaultdict(list)
    for entry in json.loads(path.read_bytes())["files"]:
        file = path.parent / entry["name"]
        if not file.suffix:  # foamToVTK -legacy lists flow_90.vtk as _90
            file = path.with_name(Path(path.stem).stem + file.name + Path(path.stem).suffix)
        files[float(entry["time"])].append(file)
    return _series(files)


def _series(files: Mapping[float, Sequence[Path]]) -> Arrays:
    if not files:
        raise ValueError("expected a list of mesh files, got an empty one")
    times = sorted(files)

    def read(step: int) -> Frame:
        parts = [_frame(file) for file in files[times[step]]]
        if len(parts) == 1:
            return parts[0]
        return joined((str(index), _unclassified(part)) for index, part in enumerate(parts))

    return Mesh(read, times).arrays()


def _frame(file: Path) -> Frame:
    with open_arrays(file) as arrays:
        if arrays.mesh is None:
            raise ValueError(f"expected a list of mesh files, got {file.name}")
        return arrays.mesh.frame()


def _unclassified(frame: Frame) -> Frame:
    """A surface is the interior of its own file, and may be a patch of the whole."""
    return Frame([Block(block.path, block.vtk) for block in frame.blocks], frame.constants)
