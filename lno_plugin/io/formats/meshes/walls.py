"""A mesh's walls: some of its patches, or else the boundary of its cells."""

from typing import Any

import numpy as np
import pyvista

from ...layout import Layout
from ...placement import answered_blocks
from ...walls import BOUNDARY, is_flat, outline
from .blocks import INTERIOR, Block
from .mesh import Mesh


def wall_of(mesh: Mesh, layout: Layout, memo: dict[str, Any]) -> Any:
    """As facets, or None. A source's files often share one mesh, whose walls `memo` then keeps."""
    if not (blocks := _wall_blocks(mesh, layout)):
        return None
    parts = [part for block in blocks for part in (block.points, *block.corners)]
    known = memo.get("wall_parts", [])
    if len(known) != len(parts) or not all(map(np.array_equal, known, parts, strict=True)):
        memo.update(wall=_facets(blocks), wall_parts=[part.copy() for part in parts])
    return memo["wall"]


def _wall_blocks(mesh: Mesh, layout: Layout) -> list[Block]:
    """A new input without the named patches may be the wall alone, as in an STL file; if it has a
    volume instead, its walls are not known."""
    names = layout.names("walls")
    if names == [BOUNDARY]:
        blocks = [mesh.blocks[index] for index in answered_blocks(mesh, layout)]
        blocks = [block for block in blocks if block.type == INTERIOR] or blocks
        is_slab = any(block.is_formal for block in mesh.blocks) and _dimension(blocks) == 3
        patches = [mesh.blocks[index] for index in mesh.indices(BOUNDARY)]
        return patches if is_slab and patches else blocks

    named = {name: mesh.indices(name) for name in names}
    if layout.targets and (lacking := [name for name in names if not named[name]]):
        found = ", ".join(f"{block.name} ({block.type})" for block in mesh.blocks if block.path)
        raise ValueError(f"data.walls: expected {lacking[0]!r}, found {found or 'no patches'}")
    if blocks := [mesh.blocks[index] for index in sorted(set().union(*named.values()))]:
        return blocks
    return mesh.blocks if _dimension(mesh.blocks) < 3 else []


def _dimension(blocks: list[Block]) -> int:
    return max(block.dimension for block in blocks)


def _facets(blocks: list[Block]) -> Any:
    """Coincident points are joined first, so that the faces between parts are no boundary."""
    grids = [pyvista.wrap(block.grid, validate=False) for block in blocks]
    whole = grids[0] if len(grids) == 1 else pyvista.merge(grids, merge_points=False)
    whole = whole.clean(produce_merge_map=False)
    surface = whole.extract_surface(pass_pointid=False, pass_cellid=False, algorithm="geometry")
    surface = surface.triangulate(pass_lines=True)
    points = np.asarray(surface.points)
    if _dimension(blocks) < 2:
        return points[surface.lines.reshape(-1, 3)[:, 1:]] if surface.n_lines else None
    if _dimension(blocks) == 3 or any(block.type != INTERIOR for block in blocks):
        return points[surface.regular_faces]
    if is_flat(points):
        return outline(points, surface.regular_faces)
    surface = surface.compute_normals(point_normals=False)  # for this, it winds all cells alike
    return np.asarray(surface.points)[surface.regular_faces]
