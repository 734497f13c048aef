"""`predict` and `export`: from a run to files."""

# Or making the named tuple would read its annotations, and so import pandas.
from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from itertools import islice, tee
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..data import Dataset, Samples
from ..inference.assessment import Assessor, read_trust
from ..inference.ensemble import Ensemble
from ..inference.loading import load
from ..inference.prediction import answer, read_request, with_numbers
from ..inference.reconstruction import Reconstruction, Reconstructor
from ..io.outputs import check_output, write_outputs
from ..reports.pictures.files import check_picture
from ..reports.summary import check_summary, names_of, summarise, warn_of
from ..reports.table import write_csv
from ..support.atomic import check_free
from ..support.lazy import pd
from ..support.plain import plain
from ..surrogate import Surrogate, exporting
from ..training.settings import choose_device
from .run import AnyRun, Run

AnyPath = str | PathLike[str]


class Prediction(NamedTuple):
    """What `predict` wrote. Each of `answers` has its fields as `y`.

    `summary` is the table of `summary=`. It is None only where a run without quantities was asked
    for nothing but an `output`.
    """

    files: list[Path]
    answers: list[Samples]
    picture: Path | None = None
    summary: pd.DataFrame | None = None


def predict(
    run: AnyRun,
    input: AnyPath,
    output: AnyPath | None = None,
    *,
    summary: AnyPath | None = None,
    rank: int | None = None,
    table: AnyPath | None = None,
    probes: AnyPath | None = None,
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
            task, a table of coordinates and readings, or a logger's.
        output: For the fields. Its suffix sets the format.
        summary: A .csv file with a row for each case: its name, its parameters, each quantity with
            its interval, and its novelty.
        rank: Numbers so many cases in that summary, by what simulating them would teach.
        table: The parameters of each input file, as in training.
        probes: The positions of those that a logger's table names; by default the run's own.
        query: A mesh, table or arrays to answer at; by default the input's own points.
        grid: Or the sides of a regular grid over the training domain.
        steps: For a task in time, the frames to predict; by default as in training.
        picture: A .png, .pdf or .svg file for a picture of the first answer.
    """
    if query and grid is not None:
        raise ValueError("expected query= or grid=, got both")
    if rank is not None and (type(rank) is not int or rank < 1):
        raise ValueError(f"rank: expected the number of cases to choose, got {rank!r}")
    target, summed, rows, listed, points, drawn = (
        _path(path) if path else None for path in (output, summary, table, probes, query, picture)
    )
    if target:
        check_output(target, overwrite)
    if summed:
        check_summary(summed, overwrite, "summary")
        if target and target.resolve() == summed.resolve():
            raise ValueError(f"expected different files for output and summary, got {target}")
    if drawn:
        check_picture(drawn, overwrite)
    with opened(run, device) as (model, folder, assessor):
        surrogate = assessor.model
        if steps is not None:
            surrogate.task = surrogate.task.with_steps(steps)
        if surrogate.task.from_readings:
            reconstructor = Reconstructor(model, folder)
            results = reconstructor.answer(_path(input), listed, points, plain(grid))
            given = [result.case for result in results]
        elif listed:
            raise ValueError("probes: expected a run that was trained with task=sensors")
        else:
            request = read_request(surrogate, folder, _path(input), rows, points, plain(grid))
            given = list(request.given)
        assessment = assessor(Dataset.of(given))
        warn_of(names_of(given), assessment)
        overview = None
        if summed or rank or assessment.quantities or not target:
            chosen = assessor.most_instructive(Dataset.of(given), rank) if rank else []
            overview = summarise(given, assessment, chosen)

        if surrogate.task.from_readings:
            written = _write_reconstructions(reconstructor, results, target, drawn, overwrite)
        else:
            answers = with_numbers(answer(surrogate, request.asked), surrogate, assessment)
            written = _write_answers(surrogate, answers, target, drawn, overwrite)
    if summed:
        write_csv(summed, overview)
    return written._replace(summary=overview)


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
def opened(run: AnyRun, device: str) -> Iterator[tuple[Surrogate | Ensemble, Path, Assessor]]:
    """A model that may be changed, a folder with its mesh, and its assessor."""
    with ExitStack() as stack:
        model: Surrogate | Ensemble
        if not isinstance(run, Run):
            model, folder = load(run), _path(run)
            trust = read_trust(folder / "direct" if isinstance(model, Ensemble) else folder)
        elif run.folder:
            model, folder, trust = deepcopy(run.model), run.folder, run.trust
        else:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            run.write_start(folder)
            model, trust = deepcopy(run.model), run.trust
        model.to(choose_device(device))
        yield model, folder, Assessor(model.first if isinstance(model, Ensemble) else model, trust)


def _write_answers(
    surrogate: Surrogate,
    answers: Iterator[Samples],
    output: Path | None,
    picture: Path | None,
    overwrite: bool,
) -> Prediction:
    """Without an output, only as many are worked out as the picture needs."""
    # The writer sees each answer as it comes, and so notices existing files early.
    coming, kept = tee(answers if output else islice(answers, int(bool(picture))))
    files = write_outputs(output, coming, surrogate.description.layout, overwrite) if output else []
    written = Prediction(files, list(kept), picture)
    if picture:
        from ..reports.figure import draw_answer  # matplotlib is slow to import

        draw_answer(surrogate, written.answers[0], picture)
    return written


def _write_reconstructions(
    reconstructor: Reconstructor,
    results: list[Reconstruction],
    output: Path | None,
    picture: Path | None,
    overwrite: bool,
) -> Prediction:
    from ..reports.figure import draw_reconstruction, draw_record  # matplotlib is slow to import

    surrogate = reconstructor.surrogate
    if output and not picture and reconstructor.task.recover != "params":
        picture = output.with_suffix(".png")
        check_free(picture, overwrite)
    answers, first = [result.output for result in results], results[0]
    film = picture.with_suffix(".gif") if picture and first.probes is not None else None
    if film:
        check_free(film, overwrite)
    layout = surrogate.description.layout
    written = write_outputs(output, answers, layout, overwrite) if output else []
    if picture and first.probes is not None:
        draw_record(surrogate, first.output, first.probes, picture)
    elif picture:
        draw_reconstruction(surrogate, first.case, first.completed, first.half_widths, picture)
    return Prediction(written, answers, film or picture)


def _path(path: AnyPath) -> Path:
    return Path(path).expanduser()
