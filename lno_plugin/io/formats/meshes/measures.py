"""What sums over a mesh need: the size of each point's share of the cells, and on a boundary its
normal, which points out of the domain."""

from typing import Any, NamedTuple

import numpy as np
import pyvista
import torch
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ....shapes.facets import area_vectors, wound_outwards
from ...layout import Layout
from ...walls import BOUNDARY, WALL, is_flat
from . import geometry
from .blocks import INTERIOR, Block
from .mesh import Mesh


class _Facets(NamedTuple):
    """A block's cells, cut into triangles or segments."""

    corners: Any  # (F, 2 or 3), as indices of the block's points
    cells: Any  # (F,): the cell that each is a part of


def cell_sizes(mesh: Mesh, answered: list[int], layout: Layout) -> Any:
    """With a column for each name in `layout.measured`, which is 0 outside its blocks."""
    regions = [
        _walls(mesh, _boundary(mesh, answered), layout) if name == WALL else mesh.indices(name)
        for name in layout.names("measured")
    ]
    parts = [
        np.outer(
            geometry.weights([mesh.blocks[i]], bool(layout.cells)), [i in own for own in regions]
        )
        for i in answered
    ]
    return np.concatenate(parts)


def cell_normals(mesh: Mesh, answered: list[int], layout: Layout) -> Any:
    """The mean over each point's share, so a little shorter than 1 at a bend; 0 in a volume."""
    dimension = _dimension(mesh)
    solids = [block for block in mesh.blocks if block.dimension == dimension]
    boundary, cells, parts = _boundary(mesh, answered), bool(layout.cells), []
    for index in answered:
        block = mesh.blocks[index]
        if index in boundary:
            sizes = geometry.weights([block], cells)[:, None].clip(1e-300)
            parts.append(_areas(block, solids, cells) / sizes)
        else:
            parts.append(np.zeros((block.count(cells), 3)))
    return np.concatenate(parts)


def _dimension(mesh: Mesh) -> int:
    is_solid = any(block.dimension == 3 for block in mesh.blocks)
    return 3 if is_solid or not is_flat(np.concatenate([b.points for b in mesh.blocks])) else 2


def _boundary(mesh: Mesh, answered: list[int]) -> list[int]:
    dimension = _dimension(mesh) - 1
    return [index for index in answered if mesh.blocks[index].dimension == dimension]


def _walls(mesh: Mesh, boundary: list[int], layout: Layout) -> list[int]:
    """Of these blocks, those that are walls by `data.walls` or by their type; otherwise all."""
    names = [name for name in layout.names("walls") if name != BOUNDARY] or [WALL]
    return [i for i in boundary if any(map(mesh.blocks[i].is_called, names))] or boundary


def _areas(block: Block, solids: list[Block], cells: bool) -> Any:
    """Where the mesh has no volume to tell, a surface is taken for that of a body."""
    facets = _facets(block)
    corners = torch.from_numpy(block.points[facets.corners].astype(float))
    axes = [0, 1, 2]
    if block.dimension == 1:
        axes = sorted(np.ptp((solids or [block])[0].points, axis=0).argsort()[1:].tolist())
    vectors = np.zeros((len(corners), 3))
    if solids:
        vectors[:, axes] = area_vectors(corners[..., axes]).numpy()
        vectors[sum(_votes(solid, block, facets, vectors) for solid in solids) < 0] *= -1
    else:
        vectors[:, axes] = -area_vectors(wound_outwards(corners[..., axes])).numpy()

    owners = facets.cells[:, None] if cells else facets.corners
    areas = np.zeros((block.count(cells), 3))
    np.add.at(areas, owners, vectors[:, None] / owners.shape[1])
    return areas


def _facets(block: Block) -> _Facets:
    surface = pyvista.wrap(block.grid).extract_surface(algorithm="dataset_surface")
    surface = surface.triangulate(pass_lines=True)
    if block.dimension == 2 and block.type == INTERIOR:
        surface = surface.compute_normals(point_normals=False)  # for this, it winds all cells alike
    corners = surface.regular_faces if block.dimension == 2 else surface.lines.reshape(-1, 3)[:, 1:]
    points, cells = surface["vtkOriginalPointIds"], surface["vtkOriginalCellIds"]
    return _Facets(np.asarray(points)[corners], np.asarray(cells))


def _votes(solid: Block, patch: Block, facets: _Facets, vectors: Any) -> Any:
    """For each facet: 1 if its vector points out of the cell that it is a side of, -1 if into it.

    A baffle has a cell on either side, so it gets 0 and keeps its winding.
    """
    tree, count = KDTree(patch.points), patch.n_points
    reach = 1e-6 * np.ptp(patch.points, axis=0).max()

    def incidence(owners: Any, points: Any) -> Any:
        """Which of the patch's points each owner has. The last column takes all others."""
        return csr_array((np.ones(len(owners)), (owners, points)), (owners[-1] + 1, count + 1))

    sizes, corners = solid.corners
    on_patch = tree.query(solid.points, distance_upper_bound=reach)[1]
    of_cells = incidence(np.arange(solid.n_cells).repeat(sizes), on_patch[corners])
    n_facets, n_corners = facets.corners.shape
    own = tree.query(patch.points)[1][facets.corners]
    of_facets = incidence(np.arange(n_facets).repeat(n_corners), own.ravel())
    facet, cell = ((of_facets @ (of_cells > 0).T) >= n_corners).nonzero()

    offsets = patch.points[facets.corners[facet]].mean(1) - geometry.positions(solid, True)[cell]
    return np.bincount(facet, np.sign((offsets * vectors[facet]).sum(1)), n_facets)
