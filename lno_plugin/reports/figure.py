"""Pictures of one sample: its answer, beside the truth where that is known."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..data import Dataset, Samples
from ..io.coordinates import directions
from ..support.atomic import replacing
from ..surrogate import Surrogate
from .pictures.cells import Cells
from .pictures.page import SIDE, Page, Panel, colour_scale
from .pictures.raster import Array
from .pictures.scene import TIME, Scene, dots
from .pictures.views import Graph, View
from .table import evenly_to_the_last

MAX_FIELDS = 6
MAX_FRAMES = 10
FIELDS_IN_A_ROW = 3
# Every run draws its picture, so that is made quickly; one that is asked for is made to print.
SCREEN_DPI, PRINT_DPI = 100, 200
_DIVERGED = 1e35  # larger values would overflow a colour scale, and are left blank


class Shown(NamedTuple):
    """A case whose `y` is the truth, with a model's answer."""

    surrogate: Surrogate
    case: Samples
    prediction: Tensor
    title: str


def ranked_case(surrogate: Surrogate, data: Dataset, errors: Array, rank: str) -> Shown:
    """The case whose error is the "median" or the "worst" of `errors`."""
    order = np.nan_to_num(errors).argsort()
    index = int(order[-1] if rank == "worst" else order[len(order) // 2])
    case = surrogate.task.cases(data).item(index)
    title = f"Sample {case.name or index}, of {rank} error: {errors[index]:.2%}"
    return Shown(surrogate, case, surrogate.task.predict(surrogate.predict, case)[0], title)


def picture(surrogate: Surrogate, case: Samples, prediction: Tensor, title: str) -> bytes:
    """A PNG of the case, at its last frame if it is in time."""
    page = comparison_page(surrogate, case, prediction, [-1], SCREEN_DPI)
    page.show(_at_time(title, case.times, -1))
    page.figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def draw_case(
    surrogate: Surrogate, case: Samples, prediction: Tensor, title: str, path: Path
) -> None:
    """A case in time is drawn at its last frame, and animated in a GIF beside `path`."""
    steps = [*evenly_to_the_last(prediction.shape[1], MAX_FRAMES)] if case.times else [-1]
    page = comparison_page(surrogate, case, prediction, steps, SCREEN_DPI)
    headings = [_at_time(title, case.times[1:], step) for step in steps]
    if case.times:
        first, *rest = (i.quantize(method=Image.Quantize.FASTOCTREE) for i in page.film(headings))
        with replacing(path.with_suffix(".gif")) as partial:
            first.save(partial, save_all=True, append_images=rest, duration=300, loop=0)
    _save(page, headings[-1], path)


def draw_comparison(shown: Shown, path: Path) -> None:
    """As `draw_case`, to print, and at the last frame alone."""
    surrogate, case, prediction, title = shown
    page = comparison_page(surrogate, case, prediction, [-1], PRINT_DPI)
    _save(page, _at_time(title, case.times, -1), path)


def draw_answer(surrogate: Surrogate, answer: Samples, path: Path) -> None:
    """The fields `y` of a new input, at their last frame."""
    fields = _fields(answer, answer.y[0], [-1])
    values = np.concatenate([*fields.values()], axis=1)
    views = _scene(surrogate, answer, values, PRINT_DPI).views(leading=range(len(fields)))
    panels = [
        Panel(name, views, [column], colour_scale(views, [column], "viridis"))
        for column, name in enumerate(fields)
    ]
    rows = [panels[i : i + FIELDS_IN_A_ROW] for i in range(0, len(panels), FIELDS_IN_A_ROW)]
    title = f"Prediction for {answer.name}" if answer.name else "Prediction"
    _save(Page(rows, PRINT_DPI), _at_time(title, answer.times, -1), path)


def draw_reconstruction(
    surrogate: Surrogate,
    case: Samples,
    completed: Samples | None,
    half_widths: Tensor | None,
    path: Path,
) -> None:
    """The first channel of the readings, of the completed region and of the answer `case.y`."""

    def panel(title: str, views: Sequence[View], column: int = 0) -> Panel:
        return Panel(title, views, [column], colour_scale(views, [column], "viridis"))

    answers = [case.y] if half_widths is None else [case.y, half_widths]
    values = np.stack([answer[0, :, 0].numpy() for answer in answers], axis=1)
    whole = _scene(surrogate, case, values, SCREEN_DPI)
    views = whole.views()
    row = [panel("observations", [_observed(surrogate, case)])]
    if completed:
        part = _scene(surrogate, completed, completed.y[0, :, :1].numpy(), SCREEN_DPI)
        both = np.concatenate([whole.points[whole.real], part.points])
        window = np.stack([both.min(0), both.max(0)])
        row.append(panel("completed region", part.views(window=window)))
    row.append(panel("whole domain", views))
    if half_widths is not None:
        row.append(panel("half of the interval's width", views, column=1))
    _save(Page([row], SCREEN_DPI), next(iter(case.fields)), path)


def comparison_page(
    surrogate: Surrogate, case: Samples, prediction: Tensor, steps: list[int], dpi: int
) -> Page:
    """A row for each field, with its truth, prediction and error at these `steps` in time."""
    truths, guesses, errors = (
        _fields(case, y, steps) for y in (case.y[0], prediction, prediction - case.y[0])
    )
    blocks = [each[name] for name in truths for each in (truths, guesses, errors)]
    has_input = "x" in case.tensors and not surrogate.task.sees_walls
    is_input_everywhere = has_input and "query" not in case.tensors
    if is_input_everywhere:
        blocks.append(case.tensors["x"][0, :, :1].numpy())
    columns = np.arange(3 * len(truths) * len(steps)).reshape(len(truths), 3, len(steps))
    scene = _scene(surrogate, case, np.concatenate(blocks, axis=1), dpi)
    views = scene.views(leading=columns[:, 0].ravel().tolist())

    has_graph = any(isinstance(view, Graph) for view in views)
    rows: list[list[Panel | None]] = []
    for name, size, (true, guessed, error) in zip(
        truths, case.fields.values(), columns.tolist(), strict=False
    ):
        # Colours are the truth's, which a wild prediction must not wash out; a graph holds both.
        colours = colour_scale(views, true + guessed if has_graph else true, "viridis")
        error_colours = colour_scale(views, error, "coolwarm" if size == 1 else "Reds")
        rows.append(
            [
                Panel(f"{name}: truth", views, true, colours),
                Panel(f"{name}: prediction", views, guessed, colours, behind=true),
                Panel(f"{name}: error", views, error, error_colours),
            ]
        )
    if has_input:
        own, column = (
            (views, columns.size) if is_input_everywhere else ([_observed(surrogate, case)], 0)
        )
        colours = colour_scale(own, [column], "cividis")
        given = Panel(_input_name(surrogate), own, [column] * len(steps), colours)
        rows = [[given, *rows[0]], *([None, *row] for row in rows[1:])]
    return Page(rows, dpi)


def _fields(case: Samples, y: Tensor, steps: list[int]) -> dict[str, Array]:
    """Each as (points, steps). A field of several channels is drawn by its magnitude."""
    frames = (y[:, steps] if case.times else y[:, None]).detach()
    parts = zip(case.fields, frames.split([*case.fields.values()], dim=-1), strict=True)
    fields = {}
    for name, part in [*parts][:MAX_FIELDS]:
        is_scalar = part.shape[-1] == 1
        field = part[..., 0] if is_scalar else part.norm(dim=-1)
        field = field.where(field.abs() < _DIVERGED, torch.nan)
        fields[name if is_scalar else f"|{name}|"] = field.numpy()
    return fields


def _scene(surrogate: Surrogate, case: Samples, values: Array, dpi: int) -> Scene:
    points, mask = case.output_pos[0].double().numpy(), case.output_mask
    real = np.ones(len(points), bool) if mask is None else mask[0].numpy()
    values = np.where(real[:, None], values, np.nan)
    order, names = _coordinates(surrogate, points.shape[1])
    points = points[:, order]
    layout = surrogate.description.layout
    cells = Cells.read(case.mesh_file, layout, points, values) if case.mesh_file else None
    grid = case.shape if np.prod(case.shape) == len(points) else ()
    has_wall = case.wall is not None and case.wall.shape[-1] >= len(order)
    wall = np.asarray(case.wall, float)[..., order] if has_wall else None
    return Scene(points, values, names, round(SIDE * dpi), real, grid, cells, wall)


def _observed(surrogate: Surrogate, case: Samples) -> View:
    order, names = _coordinates(surrogate, case.output_pos.shape[-1])
    points, domain = (case.values(name).double().numpy()[:, order] for name in ("pos", "query"))
    return dots(points, case.values("x")[:, :1].numpy(), names, domain)


def _coordinates(surrogate: Surrogate, count: int) -> tuple[list[int], list[str]]:
    """Their order in a picture, where longitude comes before latitude, and their names in it."""
    task, given = surrogate.task, surrogate.description.layout.coordinates
    time = [TIME] if task.from_readings and getattr(task, "times", None) else []
    in_space = count - len(time)
    if len(given) != in_space or any(name.partition(":")[0] == "pos" for name in given):
        given = [*"xyz"][:in_space] if in_space <= 3 else [f"x{i + 1}" for i in range(in_space)]
    spatial = np.argsort(directions(given) or range(in_space)) + len(time)
    order = [*range(len(time)), *spatial.tolist()]
    return order, [(time + given)[axis] for axis in order]


def _input_name(surrogate: Surrogate) -> str:
    if surrogate.task.from_readings:
        return "observations"
    names = [name for name in surrogate.description.layout.observed if name != "x"]
    return f"input: {names[0]}" if names else "input"


def _at_time(title: str, times: Sequence[float], step: int) -> str:
    return f"{title}; t = {times[step]:.4g}" if times else title


def _save(page: Page, heading: str, path: Path) -> None:
    page.show(heading)
    with replacing(path) as partial:
        page.figure.savefig(partial)
