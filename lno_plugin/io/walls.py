"""The walls of a sample, as facets (F, corners, coordinates): segments or triangles."""

from typing import Any

import numpy as np

from .arrays import Arrays, check_size
from .layout import Layout

# The patches of this type, or an array of facets; the outline of a mesh's cells; an array of cells.
WALL, BOUNDARY, TRIANGLES = "wall", "boundary", "triangles"
# A mesh that is this much thinner than it is long is flat.
_FLAT = 1e-6


def find_walls(arrays: Arrays, layout: Layout, n_points: int) -> list[str]:
    """What `data.walls` is by default: nothing, unless the data has cells."""
    if arrays.mesh:
        has_cells = any(block.dimension > 1 for block in arrays.mesh.blocks)
        if not has_cells or layout.pos != ["pos"]:
            return []
        is_interior = layout.blocks is None or "interior" in layout.names("blocks")
        has_walls = any(block.type == WALL for block in arrays.mesh.blocks)
        return [WALL] if has_walls and (is_interior or layout.places) else [BOUNDARY]
    if WALL in arrays and _are_facets(arrays[WALL]):
        return [WALL]
    if TRIANGLES in arrays and not layout.query and _are_cells(arrays[TRIANGLES], n_points):
        return [TRIANGLES]
    return []


def read_wall(arrays: Arrays, layout: Layout, sample: int, pos: Any) -> Any:
    """That of one of the file's samples, whose points are `pos`. None if a new input has none."""
    names = layout.names("walls")
    if arrays.mesh:
        from .formats.meshes.walls import wall_of

        return wall_of(arrays.mesh, layout, arrays.memo)
    name = next(filter(None, map(arrays.find, (*names, WALL, TRIANGLES))), None)
    if name is None:
        return None
    array = arrays[name]
    check_size(name, array.shape)
    if _are_facets(array):
        return np.asarray(array[sample] if len(array.shape) == 4 else array[...])
    cells = np.asarray(array[sample] if len(array.shape) == 3 else array[...])
    if not _are_cells(cells, len(pos)):
        raise ValueError(
            f"{name}: expected walls as facets (F, d, d), or as triangles (F, 3) of indices "
            f"from 0 to {len(pos) - 1}"
        )
    return outline(pos, cells)


def is_wall_alone(arrays: Arrays) -> bool:
    """Whether a file is nothing but a surface in 3-D or a curve, as that of a new design."""
    blocks = arrays.mesh.blocks if arrays.mesh else []
    if {block.type for block in blocks} != {"interior"}:
        return False
    dimension = max(block.dimension for block in blocks)
    return dimension == 1 or (dimension == 2 and not all(is_flat(b.points) for b in blocks))


def outline(points: Any, triangles: Any) -> Any:
    """The edges round a flat mesh; of a curved one, its triangles themselves."""
    if not is_flat(points[triangles[:, 0]]):
        return points[triangles]
    edges = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1).astype(np.int64)
    keys, counts = np.unique(edges[:, 0] * len(points) + edges[:, 1], return_counts=True)
    return points[np.stack(np.divmod(keys[counts == 1], len(points)), axis=1)]


def is_flat(points: Any) -> bool:
    """Whether at most two coordinates vary."""
    extents = np.ptp(points, axis=0)
    return bool((extents > _FLAT * extents.max()).sum() <= 2)


def _are_facets(array: Any) -> bool:
    is_real = np.dtype(array.dtype).kind == "f"
    return is_real and len(array.shape) in (3, 4) and array.shape[-2:] in ((2, 2), (2, 3), (3, 3))


def _are_cells(array: Any, n_points: int) -> bool:
    if np.dtype(array.dtype).kind not in "iu" or array.shape[-1:] != (3,) or 0 in array.shape:
        return False
    indices = np.asarray(array[...])
    return bool(indices.min() >= 0 and indices.max() < n_points)
