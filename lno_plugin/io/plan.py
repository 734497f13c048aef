"""How a file's arrays make up samples, worked out from their shapes before any are read."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from . import parts, positions
from .arrays import Arrays
from .layout import Layout
from .parts import Part
from .positions import Positions, Shape
from .views import Misfit, View, Viewer

# More channels than these are more likely to be samples or points.
FEW_CHANNELS = 16
_TENSOR_OF = {"inputs": "x", "targets": "y"}


class PointSet(NamedTuple):
    """The roles of the arrays that lie at one set of points."""

    pos: str
    fields: tuple[str, ...]
    masks: tuple[str, ...]


_INPUT_POINTS = PointSet("pos", ("inputs", "forcing"), ("mask", "weights"))
_OUTPUT_POINTS = PointSet("query", ("targets", "query_features"), ("query_mask",))
_ALL_POINTS = PointSet(
    "pos", _OUTPUT_POINTS.fields + _INPUT_POINTS.fields, _INPUT_POINTS.masks + _OUTPUT_POINTS.masks
)


class Plan:
    """The parts of each tensor, if the file is taken as a `single` sample or as many.

    Attributes:
        shape: That of the answered points.
        count: The samples.
        frames: The targets' frames, if they have any.
        times: (samples or 1, frames), if the file has any.
        note: Where on a mesh or in a table the points are.
    """

    def __init__(self, arrays: Arrays, layout: Layout, single: bool, n_inputs: int | None) -> None:
        self.layout, self.single, self._n_inputs = layout, single, n_inputs
        numbers = [name for name in layout.names("targets") if name in layout.names("numbers")]
        targets = [name for name in layout.names("targets") if name not in numbers]
        layout = self._at_points = replace(layout, targets=targets)
        self.parts: dict[str, list[Part]] = {}
        self.frames: int | None = None
        self.fields: list[View] = []
        observed, answered = layout.locate(arrays)
        _check_roles(answered, layout, arrays)
        at_inputs = at_outputs = Viewer(observed, layout, single, arrays)
        columns = answered.coordinates if layout.pos == ["pos"] else ()
        self.note = answered.note or ", ".join(columns)
        if answered is not observed:
            at_outputs = Viewer(answered, layout, single, arrays)
            self.note += f"; inputs at the {observed.note}"

        for view in at_inputs.views("params"):
            self._add("params", parts.of_parameter(view, observed))
        for name in numbers:
            self._add("numbers", parts.of_parameter(at_inputs.view("params", name), observed))
        if n_inputs:
            self.shape = self._add_points(_OUTPUT_POINTS, at_outputs)
        elif layout.query or answered is not observed:
            self.shape = self._add_points(_OUTPUT_POINTS, at_outputs)
            self._add_points(_INPUT_POINTS, at_inputs)
        else:
            self.shape = self._add_points(_ALL_POINTS, at_inputs)
        self.count = self._count() or 1
        self.times = parts.read_times(at_outputs, self.frames, self.count)

    @property
    def has_own_times(self) -> bool:
        """Whether each sample has its own."""
        return self.times is not None and len(self.times) > 1

    def times_of(self, sample: int) -> tuple[float, ...]:
        """Its frames' times, or else their numbers."""
        if self.times is None:
            return tuple(map(float, range(self.frames or 0)))
        return tuple(self.times[sample if self.has_own_times else 0].tolist())

    @property
    def sample_size(self) -> int:
        """The values in one sample."""
        return sum(part.size for own in self.parts.values() for part in own)

    @property
    def channels(self) -> int:
        """The most that a field has."""
        points = math.prod(self.shape)
        return max((math.prod(view.shape[1:]) // points for view in self.fields), default=1)

    def _add(self, role: str, part: Part) -> None:
        self.parts.setdefault(_TENSOR_OF.get(role, role), []).append(part)

    def _add_points(self, roles: PointSet, viewer: Viewer) -> Shape:
        """Adds the arrays at one set of points, each with a single axis for these."""
        layout = self._at_points
        named = [(role, name) for role in roles.fields for name in layout.names(role)]
        targets = viewer.views("targets") if "targets" in roles.fields else []

        def by_all_fields() -> Positions:
            fields = [view for role in roles.fields for view in viewer.views(role)]
            return self._positions(roles, viewer, fields)

        # Other fields may be stored once for all samples, or with the targets' time axis.
        points = _first_fit(by_all_fields, partial(self._positions, roles, viewer, targets))
        self._add(roles.pos, parts.of_positions(points, layout))

        for role, name in named:
            ways = _ways_to_view(viewer, role, name)
            view = _first_fit(*(partial(_fitted, way, points.shape) for way in ways))
            if role == "targets":
                self._note_frames(view)
            if layout.sample_axis is None and not self.single:
                positions.check_sample_axis([view], points.shape)
            self.fields.append(view)
            self._add(role, parts.of_field(view, points.shape, role))
        for role in roles.masks:
            if len(layout.names(role)) > 1:
                raise ValueError(f"data.{role}: expected one array, got {layout.names(role)}")
            for view in viewer.views(role):
                self._add(role, parts.of_mask_or_weights(view, points.shape, role))
        valid = viewer.arrays.valid()
        if valid is not None:
            flags = Part("the mesh's flags", None, valid.size, lambda _: valid[None])
            self._add(roles.masks[0], flags)
        if layout.places and "targets" in roles.fields and "on_wall" in viewer.arrays:
            view = viewer.view("query_mask", "on_wall")
            self._add("on_wall", parts.of_mask_or_weights(view, points.shape, "on_wall"))
        if layout.measured and "targets" in roles.fields and not self._n_inputs:
            for name in viewer.arrays.keys() & {"cell_sizes", "cell_normals"}:
                view = viewer.view("query_features", name, once=True)
                self._add(name, parts.of_field(view, points.shape, name))
        return points.shape

    def _positions(self, roles: PointSet, viewer: Viewer, fields: list[View]) -> Positions:
        layout = self._at_points
        # A mesh's answered points are its `pos` too.
        role = roles.pos if layout.names(roles.pos) else "pos"
        if not layout.names(role):
            if layout.axes:
                return positions.from_axes(viewer.views("axes"))
            if viewer.arrays.doubt:
                raise ValueError(viewer.arrays.doubt)
            return positions.implied(layout, fields)

        count = fields[0].shape[0] if fields else self._count() or self._n_inputs

        def from_views(moving: bool) -> Positions:
            views = [viewer.view(role, name, timed=moving) for name in layout.names(role)]
            views = [view.first_frame() for view in views] if moving else views
            is_shared = self.single or viewer.has_only_points(views[0])
            return positions.from_coordinates(views, fields, count, is_shared, not layout.targets)

        ways = [False, True] if layout.time_axis is not None else [False]
        return _first_fit(*(partial(from_views, moving) for moving in ways))

    def _note_frames(self, target: View) -> None:
        if "y" in self.parts and target.frames != self.frames:
            raise ValueError(
                f"expected as many time steps in each target, got {target.frames} in "
                f"{target.name} and {self.frames} before"
            )
        self.frames = target.frames

    def _count(self) -> int | None:
        """None if the parts so far are all shared."""
        counts = {p.name: p.n_samples for own in self.parts.values() for p in own if p.n_samples}
        if len(set(counts.values())) > 1:
            raise ValueError(
                f"expected as many samples in each array, got {dict(sorted(counts.items()))}; for "
                "an array whose samples are not on the first axis, set data.sample_axis={NAME:AXIS}"
            )
        return next(iter(counts.values()), None)


def make_plan(arrays: Arrays, layout: Layout, n_inputs: int | None = None) -> Plan:
    """As the file is expected to be, one sample or many, or else as the other if only that fits."""
    if layout.sample_axis == "none":
        return Plan(arrays, layout, True, n_inputs)
    if arrays.single:
        is_series = arrays.mesh is not None and len(arrays.mesh.steps) > 1
        steps_are_samples = (
            is_series and layout.sample_axis is not None and layout.time_axis is None
        )
        return Plan(arrays, layout, not steps_are_samples, n_inputs)

    def as_one_unexpected_sample() -> Plan:
        plan = Plan(arrays, layout, True, n_inputs)
        if plan.channels > FEW_CHANNELS:
            raise Misfit("too many channels")
        return plan

    as_many = partial(Plan, arrays, layout, False, n_inputs)
    if arrays.single is None and layout.sample_axis is None:
        return _first_fit(partial(Plan, arrays, layout, True, n_inputs), as_many)
    if n_inputs:  # queries have no fields to tell a grid from a set of points for each input
        return as_many()
    return _first_fit(as_many, as_one_unexpected_sample)


def _first_fit[T](first: Callable[[], T], *others: Callable[[], T]) -> T:
    """If none fits, the error is that of the first, which is the way that was expected."""
    try:
        return first()
    except Misfit:
        for attempt in others:
            with suppress(ValueError):
                return attempt()
        raise


def _check_roles(located: Arrays, layout: Layout, arrays: Arrays) -> None:
    for name in set(layout.names("params")).intersection(layout.names("targets")):
        if not any(column.casefold() == name.casefold() for column in arrays.row):
            raise ValueError(
                f"{name}: expected a parameter or a target, got both; a parameter of that name "
                "has to come from data.table"
            )
    if layout.time_axis is not None and layout.targets and layout.numbers:
        raise ValueError(
            f"{layout.names('numbers')[0]}: expected task=steady for a number as target"
        )
    if located.time_column and layout.fields and layout.time_axis is None:
        raise ValueError(
            f"expected each point once, got them at {len(located['time'])} times in the column "
            f"{located.time_column!r}; set task=rollout or task=spacetime"
        )


def _ways_to_view(viewer: Viewer, role: str, name: str) -> list[Callable[[], View]]:
    view = partial(viewer.view, role, name)
    in_time = viewer.layout.time_axis is not None
    if role == "targets":
        return [partial(view, timed=in_time)]
    if role == "forcing" or (in_time and viewer.names_time_axis(role, name)):
        timings = [True]
    else:
        timings = [False, True] if in_time else [False]
    return [partial(view, timed=timed, once=once) for once in (False, True) for timed in timings]


def _fitted(make_view: Callable[[], View], shape: Shape) -> View:
    view = make_view()
    if not positions.fits(view, shape):
        raise Misfit(
            f"{view.name}: expected (samples, *{shape}[, channels]), got {view.shape}; for "
            "another order, set data.sample_axis, data.channel_axis or data.time_axis"
        )
    return view
