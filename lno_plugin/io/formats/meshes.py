"""The VTK family, XDMF and surface meshes, through PyVista."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ...support.extras import require
from ..arrays import Arrays, check_size
from .ply import check_ply
from .truncation import check_ending, refusing_complaints

SUFFIXES: tuple[str, ...] = (
    ".vtu",
    ".vtp",
    ".vtk",
    ".vts",
    ".vtr",
    ".vti",
    ".vtm",
    ".pvtu",
    ".pvd",
)
SUFFIXES += (".xdmf", ".xmf", ".stl", ".ply", ".obj")
WRITABLE = (".vtu", ".vtp", ".vtk")


def open_mesh(path: Path, stack: ExitStack) -> Arrays:
    """The point data, with `pos`, and `weights` and a surface's `normals` from the cells.

    The fields of a time series get a first axis for its steps, which are in `time`.
    """
    frames, times = read_frames(path)

    def arrays(cells: bool) -> dict[str, Any]:
        data = [frame.cell_data if cells else frame.point_data for frame in frames]
        names = [name for name in data[0] if all(name in step for step in data)]
        fields = {name: [np.asarray(step[name]) for step in data] for name in names}
        found = {name: np.stack(steps) if times else steps[0] for name, steps in fields.items()}
        whole = {name: np.asarray(array) for name, array in frames[0].field_data.items()}
        series = {"time": np.array(times)} if times else {}
        return whole | found | _geometry(frames[0], cells) | series

    def at_cells() -> Arrays:
        return Arrays(arrays(True), str(path), name=path.stem, single=True, spatial=True)

    return Arrays(arrays(False), single=True, spatial=True, at_cells=at_cells)


def read_frames(path: Path) -> tuple[list[Any], list[float]]:
    """The mesh at each time step, and the times if there are several."""
    pyvista = require("pyvista", "mesh")
    frames = []
    if path.suffix.lower() == ".ply":
        check_ply(path)
    with refusing_complaints():
        reader = pyvista.get_reader(path, force_ext={".xmf": ".xdmf"}.get(path.suffix.lower()))
        times = list(getattr(reader, "time_values", []))
        for step in range(max(len(times), 1)):
            if len(times) > 1:
                reader.set_active_time_point(step)
            mesh = reader.read()
            if isinstance(mesh, pyvista.MultiBlock):
                mesh = mesh[0] if len(mesh) == 1 else mesh.combine()
            if hasattr(mesh, "dimensions"):  # a regular grid's points are not stored
                check_size("the grid", (*mesh.dimensions, 3))
            frames.append(mesh.copy() if len(times) > 1 else mesh)
    check_ending(path, frames[0])
    if not frames[0].n_points:
        raise ValueError("expected a whole mesh, got a file without points")
    _check_cells(frames[0])
    if any(not np.array_equal(frame.points, frames[0].points) for frame in frames[1:]):
        raise ValueError("expected one mesh for all time steps, got points that change")
    return frames, times if len(times) > 1 else []


def _check_cells(mesh: Any) -> None:
    """VTK follows a cell's corners without looking where they lead."""
    kinds = ("verts", "lines", "polys", "strips") if hasattr(mesh, "GetPolys") else ("cells",)
    for kind in kinds if not hasattr(mesh, "dimensions") else ():
        cells = getattr(mesh, f"Get{kind.title()}")()
        low, high = cells.GetConnectivityArray().GetRange() if cells else (0, 0)
        if cells and (not cells.IsValid() or low < 0 or high >= mesh.n_points):
            raise ValueError("expected a whole mesh, got cells with corners that it does not have")


def _geometry(mesh: Any, cells: bool) -> dict[str, Any]:
    if not mesh.n_cells:
        return {"pos": np.asarray(mesh.points)}
    bare = _bare(mesh)
    geometry = {"pos": np.asarray(bare.cell_centers().points if cells else bare.points)}
    sizes = bare.compute_cell_sizes().cell_data
    kind = next((k for k in ("Volume", "Area", "Length") if np.any(sizes.get(k, 0))), None)
    if kind is None:
        return geometry
    size = np.abs(np.asarray(sizes[kind]))  # cells may be inside out
    corners = np.diff(bare.cell_offsets)
    shares = np.repeat(size / corners.clip(1), corners)
    geometry["weights"] = (
        size if cells else np.bincount(bare.cell_connectivity, shares, bare.n_points)
    )
    if kind == "Area" and (normals := _normals(bare, cells)) is not None:
        geometry["normals"] = normals
    return geometry


def _normals(mesh: Any, cells: bool) -> Any:
    surface = mesh.extract_surface(algorithm="dataset_surface", nonlinear_subdivision=1)
    surface = surface.compute_normals(auto_orient_normals=surface.n_open_edges == 0)
    data, ids = surface.point_data, "vtkOriginalPointIds"
    if cells:
        data, ids = surface.cell_data, "vtkOriginalCellIds"
    if "Normals" not in data:
        return None
    normals = np.zeros((mesh.n_cells if cells else mesh.n_points, 3), np.float32)
    normals[data[ids]] = data["Normals"]
    return normals


def _bare(mesh: Any) -> Any:
    """An unstructured copy without data."""
    bare = mesh.cast_to_unstructured_grid()
    bare.clear_data()
    return bare


def build_mesh(pos: Any, triangles: Any = None) -> Any:
    """From positions (points, d) or (*grid, d), with d up to 3."""
    pyvista = require("pyvista", "mesh")
    if pos.shape[-1] > 3:
        raise ValueError(f"expected at most 3 coordinates for a mesh file, got {pos.shape[-1]}")
    points = np.pad(pos.reshape(-1, pos.shape[-1]), ((0, 0), (0, 3 - pos.shape[-1])))
    if triangles is not None:
        return pyvista.PolyData.from_regular_faces(points, triangles)
    if not 3 <= pos.ndim <= 4:
        return pyvista.PolyData(points)
    grid = pyvista.StructuredGrid()
    grid.points, grid.dimensions = points, (*pos.shape[-2::-1], 1)[:3]
    return grid


def write_mesh(path: Path, mesh: Any, fields: dict[str, Any], cells: bool = False) -> None:
    """The mesh with these fields and no others. A .vtp file holds a volume's surface."""
    mesh = _bare(mesh)
    (mesh.cell_data if cells else mesh.point_data).update(fields)
    if path.suffix == ".vtp":
        mesh = mesh.extract_surface(pass_pointid=False, pass_cellid=False, algorithm="geometry")
    mesh.save(path)
