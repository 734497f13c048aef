"""Pictures of one sample: its answer, beside the truth where that is known."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..data import Dataset, Samples
from ..support.atomic import replacing
from ..surrogate import Surrogate
from .pictures.frames import box_of
from .pictures.page import SIDE, SIGNED, Page, Panel, colour_scale
from .pictures.raster import Array
from .pictures.subject import Subject
from .pictures.views import View
from .table import evenly_to_the_last

MAX_FIELDS = 6
MAX_FRAMES, MAX_RECORD_FRAMES = 10, 100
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
        _save_film(page, headings, path.with_suffix(".gif"), milliseconds=300)
    _save(page, headings[-1], path)


def draw_comparison(shown: Shown, path: Path) -> None:
    """As `draw_case`, to print, and at the last frame alone."""
    surrogate, case, prediction, title = shown
    page = comparison_page(surrogate, case, prediction, [-1], PRINT_DPI)
    _save(page, _at_time(title, case.times, -1), path)


def draw_answer(surrogate: Surrogate, answer: Samples, path: Path) -> None:
    page = answer_page(surrogate, answer, PRINT_DPI)
    title = f"Prediction for {answer.name}" if answer.name else "Prediction"
    _save(page, _at_time(title, answer.times, -1), path)


def draw_reconstruction(
    surrogate: Surrogate,
    case: Samples,
    completed: Samples | None,
    half_widths: Tensor | None,
    path: Path,
) -> None:
    """The first channel of the readings, of the completed region and of the answer `case.y`."""
    whole = _subject(surrogate, case, SCREEN_DPI)
    answers = [case.y] if half_widths is None else [case.y, half_widths]
    values = np.stack([answer[0, :, 0].numpy() for answer in answers], axis=1)
    views = whole.scene(values, whole.real).views()
    row = [_panel("observations", [whole.observed()], 0)]
    if completed:
        part = _subject(surrogate, completed, SCREEN_DPI)
        window = box_of(np.concatenate([whole.points[whole.real], part.points]))
        scene = part.scene(completed.y[0, :, :1].numpy(), part.real)
        row.append(_panel("completed region", scene.views(window=window), 0))
    row.append(_panel("whole domain", views, 0))
    if half_widths is not None:
        row.append(_panel("half of the interval's width", views, 1))
    _save(Page([row], SCREEN_DPI), f"Reconstruction of {next(iter(case.fields))}", path)


def draw_record(surrogate: Surrogate, answer: Samples, probes: Tensor, path: Path) -> None:
    """An animation of the fields that were reconstructed in time, with the `probes` (K, d) and
    the intervals' widths. It is written as a GIF beside `path`, which gets its last frame."""
    steps = [*evenly_to_the_last(len(answer.times), MAX_RECORD_FRAMES)]
    fields = surrogate.description.fields
    centre, *ends = answer.y[0].split(sum(fields.values()), dim=-1)
    answer = replace(answer, fields=fields)
    kinds = {"": _fields(answer, centre, steps)}
    if ends:
        kinds[": half of the interval's width"] = _fields(answer, ends[1] - centre, steps)
    names = [*kinds[""]]
    columns = np.arange(len(names) * len(kinds) * len(steps)).reshape(len(names), len(kinds), -1)
    values = np.hstack([kind[name] for name in names for kind in kinds.values()])
    subject = _subject(surrogate, answer, SCREEN_DPI)
    views = subject.scene(values, subject.real).views()
    rows = [
        [
            Panel(_label(answer, name) + kind, views, own, colour_scale(views, own, cmap))
            for kind, own, cmap in zip(kinds, frames, ("viridis", "Reds"), strict=False)
        ]
        for name, frames in zip(names, columns.tolist(), strict=True)
    ]
    page = Page(rows, SCREEN_DPI)
    page.mark(probes.numpy()[:, subject.order], subject.names)
    headings = [_at_time("Reconstruction", answer.times, step) for step in steps]
    _save_film(page, headings, path.with_suffix(".gif"), milliseconds=100)
    _save(page, headings[-1], path)


def answer_page(surrogate: Surrogate, answer: Samples, dpi: int) -> Page:
    """The fields `y` of a new input, at their last frame."""
    fields = _fields(answer, answer.y[0], [-1])
    learnt = [name for name in fields if name in surrogate.description.fields]
    fields = {name: fields[name] for name in _without_numbers(surrogate, learnt)}
    columns = {name: [column] for column, name in enumerate(fields)}
    views = _subject(surrogate, answer, dpi).views(np.hstack([*fields.values()]), columns)
    if not views:
        raise ValueError("picture: expected points at which a field exists, got none")
    panels = [_panel(_label(answer, name), views[name], columns[name][0]) for name in views]
    rows = [panels[i : i + FIELDS_IN_A_ROW] for i in range(0, len(panels), FIELDS_IN_A_ROW)]
    return Page(rows, dpi)


def comparison_page(
    surrogate: Surrogate, case: Samples, prediction: Tensor, steps: list[int], dpi: int
) -> Page:
    """A row for each field, with its truth, prediction and error at these `steps` in time."""
    kinds = [_fields(case, y, steps) for y in (case.y[0], prediction, prediction - case.y[0])]
    names = _without_numbers(surrogate, [*kinds[0]])
    blocks = [kind[name] for name in names for kind in kinds]
    numbers = np.arange(len(blocks) * len(steps)).reshape(len(names), len(kinds), len(steps))
    columns = dict(zip(names, numbers.tolist(), strict=True))
    # Where a model sees walls, `x` describes those.
    has_input = "x" in case.tensors and not surrogate.task.sees_walls
    is_input_on_mesh = has_input and "query" not in case.tensors
    if is_input_on_mesh:
        blocks.append(case.tensors["x"][0, :, :1].numpy())

    subject = _subject(surrogate, case, dpi)
    views = subject.views(np.hstack(blocks), {name: columns[name][0] for name in names})
    rows = [_compared(case, name, views[name], *columns[name]) for name in views]
    if not has_input:
        return Page(rows, dpi)
    if is_input_on_mesh:
        given = _panel(_input_name(surrogate), rows[0][0].views, numbers.size, "cividis")
    else:
        given = _panel(_input_name(surrogate), [subject.observed()], 0, "cividis")
    given.columns = [*given.columns] * len(steps)
    return Page([[given, *rows[0]], *([None, *row] for row in rows[1:])], dpi)


def _compared(
    case: Samples,
    name: str,
    views: Sequence[View],
    true: list[int],
    predicted: list[int],
    error: list[int],
) -> list[Panel]:
    label, colours = _label(case, name), colour_scale(views, true + predicted, "viridis")
    error_colours = colour_scale(views, error, SIGNED if case.fields[name] == 1 else "Reds")
    return [
        Panel(f"{label}: truth", views, true, colours),
        Panel(f"{label}: prediction", views, predicted, colours, behind=true),
        Panel(f"{label}: error", views, error, error_colours),
    ]


def _panel(title: str, views: Sequence[View], column: int, cmap: str = "viridis") -> Panel:
    return Panel(title, views, [column], colour_scale(views, [column], cmap))


def _subject(surrogate: Surrogate, case: Samples, dpi: int) -> Subject:
    return Subject(surrogate, case, side=round(SIDE * dpi))


def _fields(case: Samples, y: Tensor, steps: list[int]) -> dict[str, Array]:
    """Each as (points, steps). A field of several channels is drawn by its magnitude."""
    frames = (y[:, steps] if case.times else y[:, None]).detach()
    parts = zip(case.fields, frames.split([*case.fields.values()], dim=-1), strict=True)
    fields = {}
    for name, part in [*parts][:MAX_FIELDS]:
        field = part[..., 0] if part.shape[-1] == 1 else part.norm(dim=-1)
        fields[name] = field.where(field.abs() < _DIVERGED, torch.nan).numpy()
    return fields


def _without_numbers(surrogate: Surrogate, names: list[str]) -> list[str]:
    """A target that is a number is the same everywhere, so it is only drawn for want of others."""
    numbers = surrogate.description.layout.names("numbers")
    return [name for name in names if name not in numbers] or names


def _label(case: Samples, name: str) -> str:
    return name if case.fields[name] == 1 else f"|{name}|"


def _input_name(surrogate: Surrogate) -> str:
    if surrogate.task.from_readings:
        return "observations"
    names = [name for name in surrogate.description.layout.observed if name != "x"]
    return f"input: {names[0]}" if names else "input"


def _at_time(title: str, times: Sequence[float], step: int) -> str:
    return f"{title}; t = {times[step]:.4g}" if times else title


def _save_film(page: Page, headings: Sequence[str], path: Path, milliseconds: int) -> None:
    first, *rest = (i.quantize(method=Image.Quantize.FASTOCTREE) for i in page.film(headings))
    with replacing(path) as partial:
        first.save(partial, save_all=True, append_images=rest, duration=milliseconds, loop=0)


def _save(page: Page, heading: str, path: Path) -> None:
    page.show(heading)
    with replacing(path) as partial:
        page.figure.savefig(partial)
