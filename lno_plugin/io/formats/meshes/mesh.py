"""A mesh at all its times, and the named arrays of any of its parts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...arrays import TIME, Arrays, Labelled, spelling
from . import geometry
from .blocks import INTERIOR, Block, Frame, classify

_NAMED = 4  # blocks, in a summary


class Mesh:
    """What a mesh reader returns, as `Mesh(...).arrays()`. A frame is read when it is needed.

    Args:
        read: Gives the frame with this index.
        times: Each frame's time; empty for a file that knows none.
        is_steady: Whether the frames are only a steady solver's iterations.
        is_initial: Whether the only frame is the one that a solver starts from.
    """

    def __init__(
        self,
        read: Callable[[int], Frame],
        times: Sequence[float] = (),
        is_steady: bool = False,
        is_initial: bool = False,
    ) -> None:
        self.times, self.is_steady, self.is_initial = list(times), is_steady, is_initial
        self.steps = range(max(len(self.times), 1))
        self._read = read
        self._frames: dict[int, Frame] = {}

    def frame(self, step: int = -1) -> Frame:
        """By default the last."""
        step = self.steps[step]
        if step not in self._frames:
            self._frames[step] = classify(self._read(step))
        return self._frames[step]

    @property
    def blocks(self) -> list[Block]:
        """The interior's blocks and the boundary's patches, each with its name, type and cells."""
        return self.frame().blocks

    @property
    def last_time(self) -> float | None:
        """A file of one step may state its time, as ParaView, OpenFOAM and VisIt name it."""
        if self.times:
            return self.times[-1]
        constants = self.frame().constants
        names = filter(None, (spelling(name, constants) for name in ("TimeValue", "TIME")))
        return next((float(constants[n].item()) for n in names if constants[n].size == 1), None)

    def indices(self, name: str) -> list[int]:
        """The blocks that answer to this name or type."""
        return [index for index, block in enumerate(self.blocks) if block.is_called(name)]

    def has(self, name: str, cells: bool) -> bool:
        """Whether any block has this field, on its cells or on its points."""
        return any(block.field(name, cells) is not None for block in self.blocks)

    def carry_on(self, names: Collection[str]) -> None:
        """Gives the last frame those of these fields that the solver wrote only at the start."""
        lacking = [name for name in names if not any(block.holds(name) for block in self.blocks)]
        if not lacking or len(self.steps) == 1:
            return
        for first, last in zip(self.frame(0).blocks, self.blocks, strict=False):
            for name in lacking:
                for cells in (False, True):
                    values = first.field(name, cells)
                    if values is not None and len(values) == last.count(cells):
                        last.add(name, values, cells)

    def mean(self, name: str) -> Any:
        """Of a field at the last time, over the area or volume of the blocks that have it."""
        cells = self.has(name, cells=True)
        blocks = [block for block in self.blocks if block.field(name, cells) is not None]
        values = _joined([block.field(name, cells) for block in blocks])
        return np.average(values, axis=0, weights=geometry.weights(blocks, cells), keepdims=True)

    def select(
        self, indices: Sequence[int], cells: bool, steps: Sequence[int] | None = None
    ) -> Selection:
        """The points or the cells of these blocks, at these steps or else at the last time."""
        return Selection(self, indices, cells, steps)

    def arrays(self, cells: bool = False) -> Arrays:
        """The interior's fields; in a series, with a first axis for the steps."""
        steps = self.steps if len(self.steps) > 1 else None
        arrays = self.select(self.indices(INTERIOR), cells, steps).arrays()
        arrays.mesh = self
        arrays.at_cells = None if cells else partial(self.arrays, cells=True)
        return arrays


@dataclass
class Selection:
    """The points or the cells of some blocks, at some `steps`, or else at the last time alone."""

    mesh: Mesh
    indices: Sequence[int]
    cells: bool
    steps: Sequence[int] | None = None

    def blocks(self, step: int | None = None) -> list[Block]:
        """By default at the step that gives the positions: a series' first."""
        if step is None:
            step = self.steps[0] if self.steps else -1
        blocks, last = self.mesh.frame(step).blocks, self.mesh.blocks
        if blocks is not last and _counts(blocks) != _counts(last):
            raise ValueError("expected the same cells at all times, got a mesh that is rebuilt")
        return [blocks[index] for index in self.indices]

    def arrays(
        self, inputs: Collection[str] = (), more: dict[str, Callable[[], Any]] | None = None
    ) -> Arrays:
        """The fields, `pos`, and from the cells `weights` and a surface's `normals`.

        A field is NaN in a block that lacks it. `inputs` are whole instead: they are averaged
        from cells to points or back, and take their mean where they are not given. `more` makes
        further arrays, if they are looked up.
        """
        last = self.blocks(-1)
        recipes: dict[str, Callable[[], Any]] = {
            name: partial(np.asarray, values)
            for name, values in self.mesh.frame().constants.items()
        }
        for name in (name for block in last for name in block.names(self.cells)):
            if name not in geometry.FLAGS:
                recipes[name] = partial(self._series, name, False)
        for name in inputs:
            if any(block.holds(name) for block in last):
                recipes[spelling(name, recipes) or name] = partial(self._series, name, True)

        dimension = max(block.dimension for block in last)
        computed = {"weights": self._weights} if dimension else {}
        computed |= {"normals": self._normals} if dimension == 2 else {}
        for name, recipe in computed.items():
            recipes.setdefault(name, recipe)  # the file's own keep their names
            recipes[f"mesh_{name}"] = recipe
        if any(block.type != INTERIOR for block in last):
            recipes["on_wall"] = self._on_wall
        if "pos" in recipes:
            recipes["file_pos"] = recipes["pos"]
        recipes["pos"] = self._positions
        if self.steps:
            recipes.setdefault("motion", self._motion)
        if self.steps and self.mesh.last_time is not None:
            recipes[TIME] = self._times
        arrays = _OnDemand(recipes | (more or {}))
        arrays.valid, arrays.note = self._valid, self._in_words(last)
        return arrays

    def _in_words(self, blocks: list[Block]) -> str:
        words = "cell centres" if self.cells else "mesh points"
        if len(self.mesh.blocks) > 1:
            names = [block.name for block in blocks]
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            words += f" of {', '.join(names[:_NAMED])}{more}"
        is_last = not self.steps and len(self.mesh.steps) > 1
        return f"{words}, at the last time" if is_last else words

    def _series(self, name: str, whole: bool) -> Any:
        if not self.steps:
            return self._field(name, -1, whole)
        frames = [self._field(name, step, whole) for step in self.steps]
        given = [frame for frame in frames if frame is not None]
        if len(given) == len(frames):
            return _in_time(frames)
        if given and all(np.array_equal(frame, given[0]) for frame in given):  # written once
            return given[0]
        raise ValueError(f"{name}: expected it at all {len(frames)} times, got {len(given)}")

    def _field(self, name: str, step: int, whole: bool) -> Any:
        blocks = self.blocks(step)
        parts = [self._in_block(block, name, whole) for block in blocks]
        given = [part for part in parts if part is not None]
        if len(given) == len(parts):
            return _joined(parts)
        if not given:
            return None
        filler = np.concatenate(given).mean(axis=0) if whole else np.nan
        return np.concatenate(
            [
                np.full((block.count(self.cells), *given[0].shape[1:]), filler)
                if part is None
                else part
                for block, part in zip(blocks, parts, strict=True)
            ]
        )

    def _in_block(self, block: Block, name: str, may_move: bool) -> Any:
        values = block.field(name, self.cells)
        if values is None and may_move and block.holds(name):
            values = geometry.moved(block, block.field(name, not self.cells), to_cells=self.cells)
        return None if values is None else geometry.without_noise_across(block, values)

    def _positions(self, step: int | None = None) -> Any:
        return _joined([geometry.positions(block, self.cells) for block in self.blocks(step)])

    def _motion(self) -> Any:
        """How far a mesh that deforms has moved from `pos`."""
        start = self._positions()
        return _in_time([self._positions(step) - start for step in self.steps or ()])

    def _weights(self) -> Any:
        return geometry.weights(self.blocks(), self.cells)

    def _normals(self) -> Any:
        return _joined([geometry.normals(block, self.cells) for block in self.blocks()])

    def _on_wall(self) -> Any:
        return _joined([np.full(b.count(self.cells), b.type != INTERIOR) for b in self.blocks()])

    def _times(self) -> Any:
        times: list[Any] = self.mesh.times or [self.mesh.last_time]
        return np.array([times[step] for step in self.steps or ()])

    def _valid(self) -> Any:
        """What is blanked at any time is not data."""
        valid = None
        for step in self.steps or [-1]:
            blocks = self.blocks(step)
            flags = [geometry.validity(block, self.cells) for block in blocks]
            if any(own is not None for own in flags):
                parts = [
                    np.ones(block.count(self.cells), bool) if own is None else own
                    for block, own in zip(blocks, flags, strict=True)
                ]
                valid = _joined(parts) if valid is None else valid & _joined(parts)
        return valid


class _OnDemand(Arrays):
    """Arrays that are computed when they are first looked up."""

    def __init__(self, recipes: dict[str, Callable[[], Any]]) -> None:
        super().__init__(dict.fromkeys(recipes), single=True, spatial=True)
        self._recipes = recipes

    def __getitem__(self, name: str) -> Any:
        if self.data[name] is None:
            self.data[name] = self._recipes[name]()
        return self.data[name]


def _counts(blocks: list[Block]) -> list[tuple[int, int]]:
    return [(block.n_points, block.n_cells) for block in blocks]


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _in_time(frames: list[Any]) -> Labelled:
    values = np.stack(frames)
    return Labelled(values, (TIME, "point", "component")[: values.ndim])
