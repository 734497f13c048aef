"""Pictures of one sample."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ..data import Dataset, Samples
from ..support.atomic import replacing
from ..surrogate import Surrogate
from .table import evenly_to_the_last

Array = NDArray[Any]

MAX_FIELDS = 6
MAX_FRAMES = 10
MAX_MARKERS = 20_000


def ranked_case(
    surrogate: Surrogate, data: Dataset, errors: Array, rank: str
) -> tuple[Samples, Tensor, str]:
    """The case whose error is the "median" or the "worst" of `errors`, its answer and a title."""
    order = np.nan_to_num(errors).argsort()
    index = int(order[-1] if rank == "worst" else order[len(order) // 2])
    case = surrogate.task.cases(data).item(index)
    title = f"Sample {case.name}, of {rank} error: {errors[index]:.2%}"
    return case, surrogate.task.predict(surrogate.predict, case)[0], title


def picture(case: Samples, prediction: Tensor, title: str) -> bytes:
    """A PNG of the case, at its last frame if it is in time."""
    _draw(case, prediction, title, -1 if case.times else None).savefig(buffer := io.BytesIO())
    return buffer.getvalue()


def draw_case(case: Samples, prediction: Tensor, title: str, path: Path) -> None:
    """A case in time is drawn at its last frame, and animated in a GIF beside `path`."""
    if not case.times:
        _save(_draw(case, prediction, title), path)
        return
    frames = []
    for step in evenly_to_the_last(prediction.shape[1], MAX_FRAMES):
        caption = f"{title}; t = {case.times[step + 1]:.4g}"
        figure = _draw(case, prediction, caption, step)
        figure.savefig(buffer := io.BytesIO(), dpi=70)
        frames.append(Image.open(buffer))
    _save(figure, path)
    with replacing(path.with_suffix(".gif")) as partial:
        frames[0].save(partial, save_all=True, append_images=frames[1:], duration=300, loop=0)


def draw_reconstruction(
    case: Samples, completed: Samples | None, half_widths: Tensor | None, path: Path
) -> None:
    """The first channel of the readings, of the completed region and of the answer `case.y`."""
    panels: dict[str, tuple[Tensor, Tensor, tuple[int, ...]]] = {
        "observations": (case.values("pos"), case.values("x"), ())
    }
    if completed:
        panels["completed region"] = completed.output_pos[0], completed.y[0], ()
    panels["whole domain"] = case.output_pos[0], case.y[0], case.shape
    if half_widths is not None:
        panels["half of the interval's width"] = case.output_pos[0], half_widths[0], case.shape

    everywhere = np.concatenate([case.values("pos"), case.output_pos[0]])
    varying = _varying_axes(everywhere)
    figure = Figure(figsize=(3.8 * len(panels), 3.3), layout="constrained")
    cells = figure.add_gridspec(1, len(panels))
    for index, (title, (pos, values, shape)) in enumerate(panels.items()):
        cell, grid = cells[index], shape if len(shape) == varying.sum() == 2 else None
        axes = _panel(figure, cell, title, pos.numpy()[:, varying], values[:, 0].numpy(), grid)
        limits = np.stack([everywhere.min(0), everywhere.max(0)], axis=1)[varying]
        axes.set(**dict(zip(("xlim", "ylim"), limits, strict=False)))
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial)


def _varying_axes(pos: Array) -> Array:
    varying = np.ptp(pos, axis=0) > 0
    return varying | (not varying.any())


def _draw(sample: Samples, prediction: Tensor, title: str, step: int | None = None) -> Figure:
    """A row for each field. Fields of several channels are drawn by their magnitude."""
    real = sample.real("y")
    keep = slice(None) if real is None else real[0]
    where = sample.output_pos[0, keep].numpy()
    varying = _varying_axes(np.concatenate([where, sample.values("pos")]))
    where = where[:, varying]
    grid = sample.shape if real is None and len(sample.shape) == where.shape[1] == 2 else None
    sizes = [*sample.fields.values()]
    truths, guesses = (t[keep].split(sizes, dim=-1) for t in (sample.y[0], prediction))
    rows = list(zip(sample.fields, truths, guesses, strict=True))[:MAX_FIELDS]

    figure = Figure(figsize=(14, 3.1 * len(rows) + 0.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    cells = figure.add_gridspec(len(rows), 4)
    pos = sample.values("pos").numpy()[:, varying]
    if "x" in sample.tensors:
        input_grid = None if "query" in sample.tensors else grid
        x = sample.values("x")[:, 0].numpy()
        _panel(figure, cells[0, 0], "input (first channel)", pos, x, input_grid)
    else:
        _panel(figure, cells[0, 0], "input (the points)", pos, None, None)
    for row, (name, truth, guess) in enumerate(rows):
        true, guessed, error = map(_scalar, (truth, guess, guess - truth))
        alike = {"vmin": true.min(), "vmax": true.max()}
        centred = {"vmin": -abs(error).max(), "vmax": abs(error).max(), "cmap": "coolwarm"}
        if step is not None:  # the colours stay those of all frames
            true, guessed, error = true[:, step], guessed[:, step], error[:, step]
        _panel(figure, cells[row, 1], f"{name}: truth", where, true, grid, **alike)
        _panel(figure, cells[row, 2], f"{name}: prediction", where, guessed, grid, **alike)
        _panel(figure, cells[row, 3], f"{name}: error", where, error, grid, **centred)
    return figure


def _scalar(field: Tensor) -> Array:
    return (field[..., 0] if field.shape[-1] == 1 else field.norm(dim=-1)).numpy()


def _panel(
    figure: Figure,
    cell: Any,
    title: str,
    pos: Array,
    values: Array | None,
    grid: tuple[int, ...] | None,
    **colours: Any,
) -> Any:
    axes: Any = figure.add_subplot(cell, projection="3d" if pos.shape[1] > 2 else None)
    axes.set_title(title, parse_math=False)
    if pos.shape[1] == 1:
        order = pos[:, 0].argsort()
        axes.plot(pos[order, 0], 0 * order if values is None else values[order], ".-")
        return axes
    if grid and values is not None:
        mesh = (array.reshape(grid) for array in (*pos.T, values))
        drawn = axes.pcolormesh(*mesh, shading="gouraud", **colours)
    else:
        shown = np.random.default_rng(0).permutation(len(pos))[:MAX_MARKERS]
        style = {"s": np.clip(20_000 / len(shown), 1, 40), "linewidths": 0, **colours}
        drawn = axes.scatter(
            *pos[shown, :3].T, c=None if values is None else values[shown], **style
        )
    if values is not None:
        figure.colorbar(drawn)
    return axes
