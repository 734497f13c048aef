"""What a mesh's cells say of its points: where, how much, which way, and whether they count."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyvista
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkDoubleArray
from vtkmodules.vtkFiltersCore import vtkCellCenters
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter

from .blocks import Block
from .latest import kept_for_the_same_mesh

_SIZES = {1: "Length", 2: "Area", 3: "Volume"}
# Faces have no volume, yet a boundary condition has to count. Together they weigh this share of
# the volume, however finely either is meshed.
_LOWER_DIMENSION_SHARE = 0.25
# The bits of vtkGhostType.
_DUPLICATE_CELL, _REFINED_CELL, _HIDDEN_CELL, _HIDDEN_POINT = 1, 8, 32, 2
_NONZERO_IF_GHOST = ("vtkGhostLevels", "avtGhostZones")
_ZERO_IF_BLANK = ("vtkValidPointMask", "IBlank", "IBLANK", "iblank")
# Of a vector, a symmetric tensor and a whole one, in VTK's order: those across x, y and z.
_COMPONENTS_ACROSS = {
    3: [[0], [1], [2]],
    6: [[0, 3, 5], [1, 3, 4], [2, 4, 5]],
    9: [[0, 1, 2, 3, 6], [1, 3, 4, 5, 7], [2, 5, 6, 7, 8]],
}
_NOISE = 1e-6
FLAGS = frozenset(("vtkGhostType", *_NONZERO_IF_GHOST, *_ZERO_IF_BLANK))


def positions(block: Block, cells: bool) -> Any:
    """The cells' centres or the points, in the precision that the file has."""
    if not cells or not block.n_cells:
        return block.points
    centres = vtkDoubleArray()
    centres.SetNumberOfComponents(3)
    centres.SetNumberOfTuples(block.n_cells)
    vtkCellCenters.ComputeCellCenters(block.grid, centres)
    return vtk_to_numpy(centres).astype(np.promote_types(block.points.dtype, np.float32))


def weights(blocks: Sequence[Block], cells: bool) -> Any:
    """Each cell's volume, area or length, or each point's share of them."""
    return _weights(blocks, cells, *(_unflagged(block, cells=True) for block in blocks))


@kept_for_the_same_mesh
def _weights(blocks: Sequence[Block], cells: bool, *live_cells: Any) -> Any:
    sizes = list(map(_sizes, blocks, live_cells, strict=True))
    if len(blocks) == 1 and len(sizes[0]) == 1:
        [size] = sizes[0].values()
        return size if cells else _to_corners(blocks[0], size)

    totals: Counter[int] = Counter()
    for own in sizes:
        totals.update({dimension: size.sum() for dimension, size in own.items()})
    highest = max(totals, default=0)
    scales = {d: _LOWER_DIMENSION_SHARE * totals[highest] / totals[d] for d in totals}
    scales[highest] = 1

    parts = []
    for block, own in zip(blocks, sizes, strict=True):
        part = np.zeros(block.count(cells))
        for dimension in sorted(own):  # a point of a solid's face counts as the solid's
            share = own[dimension] if cells else _to_corners(block, own[dimension])
            part = np.where(share > 0, scales[dimension] * share, part)
        parts.append(part)
    return np.concatenate(parts)


def normals(block: Block, cells: bool) -> Any:
    """Outwards on a closed surface, and by the cells' winding on an open one."""
    surface = pyvista.wrap(block.grid).extract_surface(
        algorithm="dataset_surface", nonlinear_subdivision=1
    )
    result = np.zeros((block.count(cells), 3), np.float32)
    if block.dimension == 2:
        surface = surface.compute_normals(auto_orient_normals=surface.n_open_edges == 0)
        if cells:
            result[surface.cell_data["vtkOriginalCellIds"]] = surface.cell_data["Normals"]
        else:
            result[surface.point_data["vtkOriginalPointIds"]] = surface.point_data["Normals"]
    return result


def validity(block: Block, cells: bool) -> Any:
    """False for ghost, blanked and invalid cells or points; None if the block flags none."""
    live_cells, live_points = _unflagged(block, cells=True), _unflagged(block, cells=False)
    if live_cells is None and live_points is None:
        return None
    valid = np.ones(block.count(cells), bool)
    if cells and block.n_cells:
        if live_cells is not None:
            valid &= live_cells
        if live_points is not None:
            valid &= _from_corners(block, ~live_points) == 0
    else:
        if live_cells is not None:
            valid &= _to_corners(block, live_cells) > 0
        if live_points is not None:
            valid &= live_points
    return valid


def moved(block: Block, values: Any, to_cells: bool) -> Any:
    """A field of the points as its mean over each cell's corners, or the other way round."""
    columns = values.reshape(len(values), -1).T
    if to_cells:
        means = [_from_corners(block, column) for column in columns]
    else:
        live = _unflagged(block, cells=True)
        counted = np.ones(len(values)) if live is None else live
        total = _to_corners(block, counted).clip(1e-300)
        means = [_to_corners(block, np.where(counted, column, 0)) / total for column in columns]
    return np.stack(means, axis=-1).reshape(-1, *values.shape[1:])


def without_noise_across(block: Block, values: Any) -> Any:
    """A mesh that is one cell thick stands for a 2-D case. Solvers leave rounding errors in the
    components across it, which would be learnt like any other channel; they become 0."""
    across = _COMPONENTS_ACROSS.get(values.shape[1]) if values.ndim == 2 else None
    if across is None or block.dimension < 2 or values.dtype.kind != "f":
        return values
    # NumPy reduces many short rows slowly.
    largest = np.array([np.abs(column).max() for column in values.T])
    is_noise = (largest > 0) & (largest < _NOISE * largest.max())
    for axis, components in enumerate(across):
        noisy = [component for component in components if is_noise[component]]
        if noisy and len(np.unique(block.points[:, axis])) == 2:
            values = values.copy()
            values[:, noisy] = 0
    return values


def _sizes(block: Block, live: Any) -> dict[int, Any]:
    """For each dimension that its cells have: every cell's size, 0 if of another, or a ghost."""
    if not block.dimension:
        return {}
    dimensions = range(1, block.dimension + 1)
    measure = vtkCellSizeFilter()
    measure.SetInputData(block.grid)
    measure.ComputeVertexCountOff()
    measure.Update()
    data = measure.GetOutput().GetCellData()
    # Cells may be inside out.
    sizes = {d: np.abs(vtk_to_numpy(data.GetArray(_SIZES[d]))) for d in dimensions}
    if live is not None:
        sizes = {dimension: np.where(live, size, 0) for dimension, size in sizes.items()}
    return {dimension: size for dimension, size in sizes.items() if size.any()}


def _unflagged(block: Block, cells: bool) -> Any:
    """A duplicate point is no ghost: it has true values, and a share of the cells beside it."""
    flags = FLAGS.intersection(block.names(cells))
    if not flags:
        return None
    live = np.ones(block.count(cells), bool)
    for name in flags:
        values = block.field(name, cells).ravel()
        if name == "vtkGhostType":
            bits = _DUPLICATE_CELL | _REFINED_CELL | _HIDDEN_CELL if cells else _HIDDEN_POINT
            live &= (values.astype(np.uint8) & bits) == 0
        elif name in _ZERO_IF_BLANK:
            live &= values != 0
        elif cells:
            live &= values == 0
    return None if live.all() else live


def _to_corners(block: Block, values: Any) -> Any:
    """Each cell's value, shared out equally among its corners."""
    counts, corners = block.corners
    shares = np.repeat(values / np.maximum(counts, 1), counts)
    return np.bincount(corners, shares, block.n_points)


def _from_corners(block: Block, values: Any) -> Any:
    """The mean over each cell's corners."""
    counts, corners = block.corners
    owners = np.repeat(np.arange(block.n_cells), counts)
    return np.bincount(owners, values[corners], block.n_cells) / np.maximum(counts, 1)
