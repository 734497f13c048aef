"""Where on a mesh a layout's fields lie: on points or cells, in which blocks, at which times."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ..data.places import VOLUME, WALL
from .arrays import TIME, Arrays

if TYPE_CHECKING:
    from .formats.meshes.blocks import Block
    from .formats.meshes.mesh import Mesh
    from .layout import Layout


def targets_are_on_cells(mesh: Mesh, targets: list[str]) -> bool:
    """Whether the cells have the targets that the points lack."""
    lacking = [name for name in targets if not mesh.has(name, cells=False)]
    return any(mesh.has(name, cells=True) for name in lacking)


def target_places(mesh: Mesh, layout: Layout) -> dict[str, str]:
    """The targets that only the wall has, and beside them those that it lacks or holds at 0.

    There are none if one place serves all targets, and the blocks that are chosen lie there.
    """
    cells, interior = bool(layout.cells), set(mesh.indices("interior"))
    holders = _target_holders(mesh, layout)
    places = {name: WALL for name, own in holders.items() if own.isdisjoint(interior)}
    chosen = set(answered_blocks(mesh, layout))
    if not places or layout.time_axis is not None or chosen.isdisjoint(interior):
        return {}
    patches = [mesh.blocks[index] for index in set.intersection(*(holders[n] for n in places))]
    for name in [name for name in holders if name not in places]:
        fields = [patch.field(name, cells) for patch in patches]
        if any(field is None or not field.any() for field in fields):
            places[name] = VOLUME
    return places if VOLUME in places.values() or chosen - interior else {}


def target_blocks(mesh: Mesh, layout: Layout) -> list[str] | None:
    """The names of the blocks that hold all the targets; None if that is just the interior."""
    holders, interior = _target_holders(mesh, layout), mesh.indices("interior")
    if layout.places:
        return _blocks_in_both_places(mesh, holders, layout.places)
    common = set(range(len(mesh.blocks))).intersection(*holders.values())
    if not common:
        where = {name: _names(mesh, sorted(indices)) for name, indices in holders.items()}
        raise ValueError(f"expected targets that share a block of the mesh, got {where}")

    chosen = common.intersection(interior) or common
    if layout.time_axis is not None:  # frames are fed back, so they must lie where the inputs do
        chosen |= common.intersection(_holding_any(mesh, layout.observed))
    if chosen == set(interior):
        return None
    if chosen == {*interior, *mesh.indices("boundary")}:
        return ["interior", "boundary"]
    return _names(mesh, sorted(chosen))


def blocks_for_numbers(mesh: Mesh, layout: Layout) -> list[str]:
    """The walls, if numbers are all that is read of the mesh: they are the shape, and all that a
    new design brings."""
    walls = [WALL] if layout.walls is None else layout.names("walls")
    return walls if not layout.fields and all(map(mesh.indices, walls)) else []


def answered_blocks(mesh: Mesh, layout: Layout, strict: bool = False) -> list[int]:
    """Unless `strict`, a mesh need not name its blocks as the training meshes did."""
    named = {name: mesh.indices(name) for name in layout.names("blocks")}
    lacking = [name for name, indices in named.items() if not indices]
    if lacking and strict:
        found = ", ".join(f"{'/'.join(b.path)} ({b.type})" for b in mesh.blocks if b.path)
        raise ValueError(
            f"data.blocks: expected a block or a type {lacking[0]!r}, found {found or 'no blocks'}"
        )
    return sorted(set().union(*named.values())) or mesh.indices("interior")


def on_mesh(mesh: Mesh, layout: Layout) -> tuple[Arrays, Arrays]:
    """The arrays of the observed points and of the answered ones; often one and the same."""
    inputs, features = layout.observed, layout.names("query_features")
    mesh.carry_on(inputs + features)
    cells, steps = bool(layout.cells), _steps(mesh, layout)
    answered = observed = answered_blocks(mesh, layout, strict=bool(layout.targets))
    observed_cells = cells
    if inputs and layout.time_axis is None:
        # Boundary values are inputs too, unless the user has chosen blocks that have their own.
        elsewhere = [
            name
            for name in inputs
            if not layout.blocks or not any(mesh.blocks[i].holds(name) for i in answered)
        ]
        observed = sorted({*answered, *_holding_any(mesh, elsewhere)})
        observed_cells = _inputs_are_on_cells(mesh, inputs, cells)

    measures = _measures(mesh, answered, layout)
    if (observed, observed_cells) == (answered, cells):
        both = mesh.select(answered, cells, steps).arrays(inputs + features, measures)
        both.update(_patch_means(mesh, layout))
        return both, both
    for name in set(inputs).intersection(layout.names("targets")):
        raise ValueError(
            f"{name}: expected an input or a target, got the solution as both; for its values on "
            f"a patch, name PATCH/{name}"
        )
    at_inputs = mesh.select(observed, observed_cells, steps).arrays(inputs)
    at_inputs.update(_patch_means(mesh, layout))
    return at_inputs, mesh.select(answered, cells, steps).arrays(features, measures)


def _measures(mesh: Mesh, answered: list[int], layout: Layout) -> dict[str, Any]:
    """How to work out the arrays that quantities need."""
    if not layout.measured or not all(mesh.blocks[index].dimension for index in answered):
        return {}
    from .formats.meshes.measures import cell_normals, cell_sizes

    return {f.__name__: partial(f, mesh, answered, layout) for f in (cell_sizes, cell_normals)}


def _patch_means(mesh: Mesh, layout: Layout) -> dict[str, Any]:
    """As a parameter, `inlet/U` is the mean of `U` over that patch; `inlet/U:0` is a component."""
    names = {name.partition(":")[0] for name in layout.names("params") if "/" in name}
    names -= set(layout.fields)
    return {name: mesh.mean(name) for name in names if _holding_any(mesh, [name])}


def _steps(mesh: Mesh, layout: Layout) -> list[int] | None:
    """None for the last time alone. Solvers write some fields only after the first step."""
    if len(mesh.steps) == 1:
        return [0] if layout.time_axis in (0, TIME) else None
    axes = layout.time_axis, layout.channel_axis, layout.sample_axis
    if all(axis in (None, "none") for axis in axes):
        return None

    def held(step: int) -> set[str]:
        blocks = mesh.frame(step).blocks
        return {name for name in layout.names("targets") if any(b.holds(name) for b in blocks)}

    needed = held(-1)
    return [step for step in mesh.steps if not needed or held(step) >= needed]


def _inputs_are_on_cells(mesh: Mesh, inputs: list[str], answered_on_cells: bool) -> bool:
    fields = [name for name in inputs if mesh.has(name, False) or mesh.has(name, True)]
    for cells in (answered_on_cells, not answered_on_cells):
        if all(mesh.has(name, cells) for name in fields):
            return cells
    return True  # a mean over its corners stands well for a cell; the reverse blurs materials


def _blocks_in_both_places(
    mesh: Mesh, holders: dict[str, set[int]], places: dict[str, str]
) -> list[str]:
    """By their types if these tell, since other meshes may name them otherwise."""
    names = []
    for kind, blocks, other in ("interior", "interior", WALL), (WALL, "boundary", VOLUME):
        needed = [own for name, own in holders.items() if places.get(name) != other]
        chosen = sorted(set(mesh.indices(blocks)).intersection(*needed))
        names += [kind] if chosen == mesh.indices(kind) else _names(mesh, chosen)
    return names


def _target_holders(mesh: Mesh, layout: Layout) -> dict[str, set[int]]:
    cells = bool(layout.cells)
    targets = [name for name in layout.names("targets") if mesh.has(name, cells)]
    return {name: _holders(mesh, name, cells) for name in targets}


def _holders(mesh: Mesh, name: str, cells: bool) -> set[int]:
    """OpenFOAM stores a field of the walls, such as their shear, with zeros everywhere else."""
    values = {i: b.field(name, cells) for i, b in enumerate(mesh.blocks) if not b.is_formal}
    holders = {index for index, field in values.items() if field is not None}
    nonzero = {index for index in holders if values[index].any()}
    return nonzero if nonzero and nonzero.isdisjoint(mesh.indices("interior")) else holders


def _holding_any(mesh: Mesh, names: list[str]) -> list[int]:
    def counts(block: Block) -> bool:
        return not block.is_formal and any(map(block.holds, names))

    return [index for index, block in enumerate(mesh.blocks) if counts(block)]


def _names(mesh: Mesh, indices: list[int]) -> list[str]:
    """Each block's own name where no other has it, and else its path."""
    names = [block.name for block in mesh.blocks]
    return [
        names[i] if names.count(names[i]) == 1 else "/".join(mesh.blocks[i].path) for i in indices
    ]
