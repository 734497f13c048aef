"""`predict` and `export`: from a run to files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import tee
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..data import Samples
from ..inference.ensemble import Ensemble
from ..inference.loading import load
from ..inference.prediction import answer
from ..inference.reconstruction import Reconstructor
from ..io.outputs import check_output, write_outputs
from ..reports.pictures.files import check_picture
from ..support.atomic import check_free
from ..support.plain import plain
from ..surrogate import Surrogate, exporting
from ..training.settings import choose_device
from .run import AnyRun, Run

AnyPath = str | PathLike[str]


class Prediction(NamedTuple):
    """What `predict` wrote. Each of `answers` has its fields as `y`."""

    files: list[Path]
    answers: list[Samples]
    picture: Path | None = None


def predict(
    run: AnyRun,
    input: AnyPath,
    output: AnyPath,
    *,
    table: AnyPath | None = None,
    query: AnyPath | None = None,
    grid: Sequence[int] | None = None,
    steps: int | None = None,
    picture: AnyPath | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Prediction:
    """Writes a run's answers for the inputs in files, as `lno predict` does.

    For arrays in memory, call the model: `run.model(x, pos)`.

    Args:
        run: A run, its folder, or a folder of `invert`.
        input: A file, folder or pattern, with the arrays named as in training; for a `Sensors`
            task, a table of coordinates and readings.
        output: Its suffix sets the format.
        table: The parameters of each input file, as in training.
        query: A mesh, table or arrays to answer at; by default the input's own points.
        grid: Or the sides of a regular grid over the training domain.
        steps: For a task in time, the frames to predict; by default as in training.
        picture: A .png, .pdf or .svg file for a picture of the first answer.
    """
    if query and grid is not None:
        raise ValueError("expected query= or grid=, got both")
    source, target = _path(input), _path(output)
    rows, points, drawn = (_path(path) if path else None for path in (table, query, picture))
    check_output(target, overwrite)
    if drawn:
        check_picture(drawn, overwrite)
    with _opened(run) as (model, folder):
        model.to(choose_device(device))
        surrogate = model.first if isinstance(model, Ensemble) else model
        if steps is not None:
            surrogate.task = surrogate.task.with_steps(steps)
        if surrogate.task.from_readings:
            reconstructor = Reconstructor(model, folder)
            return _reconstruct(
                reconstructor, source, points, plain(grid), target, drawn, overwrite
            )
        # The writer sees each answer as it comes, and so notices existing files early.
        coming, kept = tee(answer(surrogate, folder, source, rows, points, plain(grid)))
        files = write_outputs(target, coming, surrogate.description.layout, overwrite)
        answers = list(kept)
        if drawn:
            from ..reports.figure import draw_answer  # matplotlib is slow to import

            draw_answer(surrogate, answers[0], drawn)
        return Prediction(files, answers, drawn)


def export(
    run: AnyRun, output: AnyPath, *, dtype: str = "auto", overwrite: bool = False
) -> exporting.Signature:
    """Writes a run's model as a program for any sizes, as `lno export` does.

    Args:
        output: Ends in .onnx, or in .pt2 for torch.export.
        dtype: Of its inputs and its output. "auto" is float32, or float64 for large offsets.
    """
    check_free(_path(output), overwrite)
    model = run.model if isinstance(run, Run) else load(run)
    if isinstance(model, Ensemble):
        raise ValueError(f"run: expected one member of the ensemble, such as {run}/direct")
    return exporting.export(model, _path(output), dtype)


@contextmanager
def _opened(run: AnyRun) -> Iterator[tuple[Surrogate | Ensemble, Path]]:
    """A model that may be changed, and a folder with its mesh."""
    if not isinstance(run, Run):
        yield load(run), _path(run)
    elif run.folder:
        yield deepcopy(run.model), run.folder
    else:
        with TemporaryDirectory() as folder:
            run.write_start(Path(folder))
            yield deepcopy(run.model), Path(folder)


def _reconstruct(
    reconstructor: Reconstructor,
    source: Path,
    query: Path | None,
    grid: list[int] | None,
    output: Path,
    picture: Path | None,
    overwrite: bool,
) -> Prediction:
    from ..reports.figure import draw_reconstruction  # matplotlib is slow to import

    surrogate = reconstructor.surrogate
    if not picture and reconstructor.task.recover != "params":
        picture = output.with_suffix(".png")
        check_free(picture, overwrite)
    results = reconstructor.answer(source, query, grid)
    answers, first = [result.output for result in results], results[0]
    written = write_outputs(output, answers, surrogate.description.layout, overwrite)
    if picture:
        draw_reconstruction(surrogate, first.case, first.completed, first.half_widths, picture)
    return Prediction(written, answers, picture)


def _path(path: AnyPath) -> Path:
    return Path(path).expanduser()
