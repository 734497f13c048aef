"""Tecplot's ASCII files. VTK reads the zones; what it passes over is made up for here."""

import re
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import numpy as np
import pyvista

from ...arrays import Arrays
from .blocks import Block, Frame
from .damage import refusing_complaints
from .mesh import Mesh
from .vtk import read_frame

_COORDINATE = r"(?i)(?:coordinate)?{axis}(?:[ _-]?coord\w*)?\s*(?:[(\[].*)?"
_TIME = re.compile(rb"(?i)SOLUTIONTIME\s*=\s*([-+.\de]+)")
_VARIABLES = re.compile(rb"(?is)VARIABLES\s*=(.*?)\bZONE\b")
# VTK misreads these without a word.
_UNSUPPORTED = {
    "Fortran's exponents, such as 1D-3": rb"\d[dD][-+]\d",
    "repeat counts, such as 12*0.5": rb"(?m)(^|[\s,])\d+\*[-+.\d]",
}


def open_tecplot(path: Path, stack: ExitStack) -> Arrays:
    """Zones are the blocks; those with a SOLUTIONTIME are the steps of a series."""
    content = path.read_bytes()
    unquoted = re.sub(rb'"[^"\n]*"|#.*', b"", content)
    for feature, pattern in _UNSUPPORTED.items():
        if re.search(pattern, unquoted):
            raise ValueError(f"Tecplot files with {feature}, are not supported")
    listed = _VARIABLES.search(content)
    names = re.findall(rb'"[^"]*"|[^\s,"]+', listed[1] if listed else b"")
    axes = [axis for name in names if (axis := name.strip(b'"').lower()) in (b"x", b"y", b"z")]
    if len(set(axes)) < len(axes):
        raise ValueError("expected one Tecplot variable for each of X, Y and Z; rename the other")

    def checked() -> AbstractContextManager[None]:
        harmless = "'(STRANDID|SOLUTIONTIME|AUXDATA|PARENTZONE|C)'"
        return refusing_complaints(harmless, problem="a Tecplot file that is not supported")

    with checked():
        reader = pyvista.TecplotReader(path).reader
    zones = [_placed(zone) for zone in read_frame(reader, [], 0, checked).blocks]
    stated = [float(time) for time in _TIME.findall(unquoted)]
    times = sorted(set(stated))
    if len(times) < 2:
        return Mesh(lambda _: Frame(zones)).arrays()
    if len(stated) != len(zones):
        raise ValueError("expected a SOLUTIONTIME in every Tecplot zone or in none")

    def read(step: int) -> Frame:
        return Frame([zone for zone, t in zip(zones, stated, strict=True) if t == times[step]])

    return Mesh(read, times).arrays()


def _placed(zone: Block) -> Block:
    """VTK knows coordinates by a few names only, and gives a zone that ends early no values."""
    data = zone.dataset.point_data
    points = np.array(zone.dataset.points)
    for index, axis in enumerate("xyz"):
        # With a unit or a suffix it is a coordinate; a bare Z beside x and y may be a field.
        names = [name for name in data if re.fullmatch(_COORDINATE.format(axis=axis), name)]
        if len(names) == 1 and len(names[0]) > 1 and not points[:, index].any():
            points[:, index] = data.pop(names[0])
    has_fields = data.keys() or zone.names(cells=True)
    spanned = np.count_nonzero(np.ptp(points, axis=0))
    if spanned < zone.dimension or not (has_fields or points[-1].any()):
        raise ValueError(
            f"expected a whole Tecplot zone with coordinates named X, Y and Z, got {zone.name!r} "
            "without them, or cut short"
        )
    zone.dataset.points = points
    return Block(zone.path, zone.dataset)
