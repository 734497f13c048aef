"""VTK reads a damaged file without raising, to an empty mesh or to arrays of wrong values."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pyvista
from vtkmodules.vtkCommonCore import vtkLogger
from vtkmodules.vtkCommonDataModel import vtkPolyData, vtkUnstructuredGrid

_NOTHING = "(?!)"


@contextmanager
def refusing_complaints(
    harmless_warnings: str = _NOTHING,
    harmless_errors: str = _NOTHING,
    problem: str = "a truncated or damaged file",
) -> Iterator[None]:
    """Raises what VTK only logs, unless it matches the pattern of what is harmless."""
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        with pyvista.VtkErrorCatcher(send_to_logging=False) as log:
            yield
    finally:
        vtkLogger.SetStderrVerbosity(verbosity)
    causes = [e.alert for e in log.error_events if not re.search(harmless_errors, e.alert)]
    causes += [e.alert for e in log.warning_events if not re.search(harmless_warnings, e.alert)]
    if causes:
        cause = causes[0].partition("\n")[0]
        raise ValueError(f"expected a whole mesh, got {problem}: {cause}")


def refusing_errors() -> AbstractContextManager[None]:
    """For the readers that warn of every feature that they pass over, in files that are whole."""
    return refusing_complaints(harmless_warnings=".*")


def check_cells(mesh: Any) -> None:
    """VTK follows a cell's corners without looking where they lead."""
    if isinstance(mesh, vtkPolyData):
        lists = [mesh.GetVerts(), mesh.GetLines(), mesh.GetPolys(), mesh.GetStrips()]
    else:
        lists = [mesh.GetCells()] if isinstance(mesh, vtkUnstructuredGrid) else []
    for cells in lists:
        if cells is not None and cells.GetNumberOfCells():
            low, high = cells.GetConnectivityArray().GetRange()
            if not cells.IsValid() or low < 0 or high >= mesh.GetNumberOfPoints():
                raise ValueError("expected a whole mesh, got cells with corners that it lacks")


def check_ending(path: Path, dataset: Any) -> None:
    """For the formats where VTK does not even log that a file ends early."""
    if path.suffix.lower() == ".vtk":
        _check_last_block(path, pyvista.wrap(dataset))
    elif path.suffix.lower() == ".stl":
        content = path.read_bytes()
        binary_size = 84 + 50 * int.from_bytes(content[80:84], "little")
        is_text = content.lstrip()[:5].lower() == b"solid" and b"\0" not in content[:1024]
        if b"endsolid" not in content[-1024:].lower() if is_text else len(content) < binary_size:
            raise ValueError("expected a whole mesh, got a file that ends before its last facet")


def _check_last_block(path: Path, mesh: Any) -> None:
    with path.open("rb") as file:
        if [file.readline() for _ in range(3)][2].strip().upper() != b"ASCII":
            return
        lines = re.sub(rb"(?s)\nMETADATA\s.*?(\n\r?\n|\Z)", b"\n", file.read()).splitlines()
    count = 0
    for line in reversed(lines):
        try:
            count += len([float(word) for word in line.split()])
        except ValueError:
            break
    data = (*mesh.point_data.values(), *mesh.cell_data.values(), *mesh.field_data.values())
    sizes = {array.size for array in data} or {3 * mesh.n_points, mesh.n_cells}
    # Without data, the last block may be any of the geometry's; colour tables have sizes too.
    if (
        count not in sizes
        and (data or not mesh.n_cells)
        and not re.match(rb"LOOKUP_TABLE \S+ \d", line)
    ):
        raise ValueError(
            f"expected a whole mesh, got a file that ends {count} values after {line!r}"
        )
