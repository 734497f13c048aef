"""Rows of panels with their colour bars. They are placed by rule: a layout engine is slow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from PIL import Image

from .views import Graph, View

SIGNED = "RdBu_r"
# In inches: the largest panel's side, the room round a panel, and that for a bar and a heading.
SIDE = 3.0
_LEFT, _RIGHT, _ABOVE, _BELOW = 0.7, 0.15, 0.3, 0.5
_BAR, _BELOW_BAR, _HEADING = 0.1, 0.45, 0.4
_COLUMN = _LEFT + SIDE + _RIGHT
_STEPS, _PLAIN_POWERS = [1, 2, 5, 10], (-3, 4)  # between ticks, and of their labels
_TEXT: dict[str, Any] = {"parse_math": False}  # names come from the user's files
_RING: dict[str, Any] = {
    "s": 22,
    "c": "white",
    "edgecolors": "black",
    "zorder": 3,
    "clip_on": False,
}
_NAME: dict[str, Any] = _TEXT | {
    "textcoords": "offset points",
    "size": 7,
    "path_effects": [withStroke(linewidth=2, foreground="white")],
}


@dataclass
class Panel:
    """One quantity, in each of its `views`.

    Attributes:
        columns: Those of the views' values that hold it: one for each frame.
        colours: Neighbours that share these share a bar.
        behind: The columns that a graph shows behind it, for comparison.
    """

    title: str
    views: Sequence[View]
    columns: Sequence[int]
    colours: ScalarMappable
    behind: Sequence[int] = ()


def colour_scale(views: Sequence[View], columns: Sequence[int], cmap: str) -> ScalarMappable:
    """Over what the views show of these columns. `SIGNED` colours have zero in their middle."""
    shown = [view.values[:, [*columns]].ravel() for view in views if len(view.values)]
    values = np.concatenate([*shown, []])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    if cmap == SIGNED:
        high = max(-low, high)
        low = -high
    margin = 0 if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1
    return ScalarMappable(Normalize(low - margin, high + margin), cmap)


class _Slot(NamedTuple):
    axes: Axes
    view: View
    panel: Panel


class Page:
    """A row may leave a place empty, with None."""

    def __init__(self, rows: Sequence[Sequence[Panel | None]], dpi: int) -> None:
        self.figure = Figure(dpi=dpi)
        self.canvas = FigureCanvasAgg(self.figure)
        self.slots: list[_Slot] = []
        self.marks: list[Artist] = []
        width = _COLUMN * max(2, *map(len, rows))
        indent = (width - _COLUMN * max(map(len, rows))) / 2
        height = _HEADING + sum(_height(row) for row in rows)
        self.figure.set_size_inches(width, height)
        self.heading = self.figure.text(0.5, 1 - 0.28 / height, "", ha="center", size=12, **_TEXT)
        top = height - _HEADING
        for row in rows:
            self._add_row(row, indent, top)
            top -= _height(row)

    def show(self, heading: str, frame: int = -1) -> list[Artist]:
        """Draws the panels' values at one frame."""
        self.heading.set_text(heading)
        artists = []
        for axes, view, panel in self.slots:
            artists.append(view.draw(axes, panel.columns[frame], panel.colours))
            if panel.behind and isinstance(view, Graph):
                artists.append(view.draw_behind(axes, panel.behind[frame]))
        return artists

    def mark(self, places: Any, axes: Sequence[str], names: Sequence[str] = ()) -> None:
        """Rings round places (K, d), in every view that is drawn over some of these `axes`."""
        for slot in self.slots:
            shown = [places[:, axes.index(name)] for name in slot.view.frame.labels if name in axes]
            if len(shown) == 1:  # on a graph, along its lower edge
                low, high = slot.axes.get_ylim()
                shown.append(np.full(len(places), low + 0.03 * (high - low)))
            if shown:
                self.marks.append(slot.axes.scatter(*shown, **_RING))
                for name, *place in zip(names, *shown, strict=False):
                    self.marks.append(slot.axes.annotate(name, tuple(place), (4, 4), **_NAME))

    def film(self, headings: Sequence[str]) -> Iterator[Image.Image]:
        """An image for each frame of a page that shows none yet. The axes are drawn only once."""
        self.canvas.draw()
        empty = self.canvas.copy_from_bbox(self.figure.bbox)
        spines = [spine for slot in self.slots for spine in slot.axes.spines.values()]
        for frame, heading in enumerate(headings):
            self.canvas.restore_region(empty)
            for artist in self.show(heading, frame):
                self.figure.draw_artist(artist)
                artist.remove()
            for artist in self.heading, *spines, *self.marks:
                self.figure.draw_artist(artist)
            yield Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")

    def _add_row(self, row: Sequence[Panel | None], indent: float, top: float) -> None:
        placed = [(indent + _COLUMN * i + _LEFT, panel) for i, panel in enumerate(row) if panel]
        for left, panel in placed:
            for view, depth in zip(panel.views, _depths(panel), strict=True):
                self._add_view(panel, view, left, bottom=top - depth + _BELOW)
        coloured = [(left, panel) for left, panel in placed if _has_colours(panel)]
        for colours, group in groupby(coloured, lambda each: each[1].colours):
            lefts, panels = zip(*group, strict=True)
            bottom = top - _depths(panels[0])[-1] - _BAR
            bar = self._axes(lefts[0], bottom, lefts[-1] + SIDE - lefts[0], _BAR)
            ticks = MaxNLocator(5 * len(lefts), steps=_STEPS)
            self.figure.colorbar(colours, bar, orientation="horizontal", ticks=ticks)
            bar.ticklabel_format(axis="x", scilimits=_PLAIN_POWERS)

    def _add_view(self, panel: Panel, view: View, left: float, bottom: float) -> None:
        width, height = np.multiply(view.frame.size, SIDE)
        axes = self._axes(left + (SIDE - width) / 2, bottom, width, height)
        note = "truth dashed" if panel.behind and isinstance(view, Graph) else view.frame.caption
        title = f"{panel.title} ({note})" if note else panel.title
        # Given places spare matplotlib from measuring every tick's label.
        axes.set_title(title, size=10, y=1, **_TEXT)
        ends = (0.5, -0.27 / height), (-0.48 / width, 0.5)
        for axis, label, length, end in zip(
            (axes.xaxis, axes.yaxis), view.frame.labels, (width, height), ends, strict=True
        ):
            axis.set_label_text(label, size=9, **_TEXT)
            axis.set_label_coords(*end)
            axis.set_major_locator(MaxNLocator(max(round(2.2 * length), 2), steps=_STEPS))
        axes.ticklabel_format(scilimits=_PLAIN_POWERS)
        view.prepare(axes, panel.colours)
        self.slots.append(_Slot(axes, view, panel))

    def _axes(self, left: float, bottom: float, width: float, height: float) -> Axes:
        page_width, page_height = self.figure.get_size_inches()
        place = left / page_width, bottom / page_height, width / page_width, height / page_height
        axes = self.figure.add_axes(place)
        axes.tick_params(labelsize=8)
        for axis in axes.xaxis, axes.yaxis:
            axis.get_offset_text().set_fontsize(8)
        return axes


def _depths(panel: Panel) -> list[float]:
    """How far below the top of its row each view ends, with its labels."""
    return [*accumulate(_ABOVE + SIDE * view.frame.size[1] + _BELOW for view in panel.views)]


def _height(row: Sequence[Panel | None]) -> float:
    bar = _BAR + _BELOW_BAR
    return max(_depths(p)[-1] + (bar if _has_colours(p) else 0) for p in row if p)


def _has_colours(panel: Panel) -> bool:
    return not all(isinstance(view, Graph) for view in panel.views)
