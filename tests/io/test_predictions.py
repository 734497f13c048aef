"""Answers go back where they were asked, with their names, and whole or not at all."""

import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvista
import torch

import lno_plugin
from lno_plugin.data import Dataset, Samples
from lno_plugin.io import Layout
from lno_plugin.io.formats.meshes import writing
from lno_plugin.io.outputs import check_output, write_outputs
from lno_plugin.runs.predicting import predict
from lno_plugin.support.interrupts import Interrupted
from lno_plugin.tasks import Rollout, SpaceTime
from tests.helpers import TINY_SIZES, counting, read_all
from tests.io.meshes import cube, face, with_fields

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(data, **options):
    return lno_plugin.train(data, epochs=1, model_options=TINY_SIZES, **options)


def test_meshes_and_tables_are_in_x_and_y_whatever_the_order_of_the_axes():
    x, y = np.linspace(0, 1, 5), np.linspace(0, 2, 4)
    np.savez("a.npz", x=x, y=y, a=rng.random((9, 1)), u=rng.random((9, 4, 5)))
    np.savez("new.npz", x=x, y=y, a=[[0.5]])
    run = train("a.npz", axes=["y", "x"], targets="u", params="a")

    def expected(points):
        pos = np.stack(np.meshgrid(y, x, indexing="ij"), -1).reshape(-1, 2)
        return run.model(None, pos, points[:, [1, 0]], params=[[0.5]]).flatten()

    points = np.array([[0.9, 0.1, 0], [0.1, 1.9, 0], [0.5, 0.2, 0]])
    pyvista.PolyData(points).save("q.vtp")
    pd.DataFrame(points[:, :2], columns=["x", "y"]).to_csv("q.csv", index=False)
    for query in ("q.vtp", "q.csv", None):
        for output in ("o.vtu", "o.csv"):
            predict(run, "new.npz", output, query=query, overwrite=True)
            answer = read_all(output)
            assert len(answer["u"]) == (3 if query else 20)
            np.testing.assert_allclose(answer["u"], expected(answer["pos"]), atol=1e-5)
            if query:
                np.testing.assert_allclose(answer["pos"][:, :2], points[:, :2], atol=1e-7)


@pytest.mark.parametrize(("target", "n_cells"), [("T", 8), ("flux", 4)])
def test_an_answer_lies_on_the_blocks_that_were_learnt(target, n_cells):
    Path("cases").mkdir()
    for index in range(4):
        volume = with_fields(cube(), cells={"T": rng.random(8)})
        wall = with_fields(face(), cells={"T0": index, "flux": rng.random(4)})
        pyvista.MultiBlock({"internal": volume, "wall": wall}).save(f"cases/c{index}.vtm")
    Path("runs.csv").write_text("case,T\n" + "".join(f"c{i},{i / 2}\n" for i in range(4)))
    run = train("cases", inputs="T0", targets=target, table="runs.csv", params="T")

    answers = predict(run, "cases", "out/a.vtu", table="runs.csv").answers
    mesh = pyvista.read("out/a_c3.vtu")
    assert mesh.n_cells == n_cells
    np.testing.assert_array_equal(mesh.cell_data[target], answers[3].y.flatten())
    np.testing.assert_allclose(mesh.cell_centers().points, answers[3].output_pos[0])
    parameter = "params/T" if target == "T" else "T"
    assert (mesh.field_data["name"][0], mesh.field_data[parameter][0]) == ("c3", 1.5)


def test_a_sweep_keeps_its_names_and_parameters_and_the_land_stays_empty():
    sea = rng.random((9, 6))
    sea[:, 2] = np.nan
    np.savez("a.npz", pos=counting(6, 2), Re=rng.random(9), u=sea)
    run = train("a.npz", targets="u", params="Re")
    Path("sweep.csv").write_text("case,Re\n007,0.25\n1/2,0.75\n")

    for suffix in ("npz", "h5"):
        predict(run, "sweep.csv", f"o.{suffix}")
        answer = read_all(f"o.{suffix}")
        assert (answer["name"].tolist(), answer["Re"].tolist()) == (["007", "1/2"], [0.25, 0.75])
        np.testing.assert_array_equal(np.isnan(answer["u"][..., 0]), np.isnan(sea[:2]))
    predict(run, "sweep.csv", "o.csv")
    rows = pd.read_csv("o.csv", dtype={"sample": str}).query("u != u")
    assert rows[["sample", "Re"]].to_numpy().tolist() == [["007", 0.25], ["1/2", 0.75]]
    assert [file.name for file in predict(run, "sweep.csv", "o.vtu").files] == [
        "o_007.vtu",
        "o_1-2.vtu",
    ]

    np.savez("own.npz", pos=counting(6, 2), Re=0.5)
    predict(run, "own.npz", "own_answer.npz")
    assert np.isnan(read_all("own_answer.npz")["u"]).nonzero()[1].tolist() == [2]


def test_one_file_of_the_training_folder_is_one_new_case():
    Path("cases").mkdir()
    grid = np.stack(np.mgrid[:3, :4], -1)
    for index in range(4):
        np.savez(
            f"cases/{index}.npz",
            pos=grid,
            x=rng.random((3, 4)),
            params=rng.random(2),
            y=rng.random((3, 4)),
        )
    run = train("cases")
    [alone], among = (
        predict(run, path, "o.npz", overwrite=True).answers for path in ("cases/2.npz", "cases")
    )
    torch.testing.assert_close(alone.y, among[2].y)


def answers(count):
    tensors = {"pos": torch.rand(1, 3, 2), "y": torch.ones(1, 3, 1)}
    mask = torch.tensor([[True, False, True]])
    return [Samples(tensors | {"mask": mask}, {"u": 1}, (3,)) for _ in range(count)]


@pytest.mark.parametrize("suffix", ["npz", "h5", "pt", "csv", "vtu", "vtp", "vtk"])
def test_masked_points_are_nan_in_every_format(suffix):
    write_outputs(Path(f"o.{suffix}"), answers(1), Layout(), overwrite=False)
    np.testing.assert_array_equal(read_all(f"o.{suffix}")["u"].ravel(), [1, np.nan, 1])


@pytest.mark.parametrize("suffix", ["vtu", "vtp", "vtk", "npz", "pt"])
def test_a_write_that_fails_midway_is_an_error_and_leaves_nothing(suffix):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=f"cannot write o.{suffix}: File too large$"):
            write_outputs(Path(f"o.{suffix}"), answers(2), Layout(), overwrite=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path().iterdir())


@pytest.fixture
def interrupted(monkeypatch):
    """Ctrl-C while the third mesh is written."""
    calls, write = iter(range(100)), writing.write_mesh

    def write_mesh(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        write(*arguments)

    monkeypatch.setattr(writing, "write_mesh", write_mesh)


def test_interrupted_predictions_leave_nothing(interrupted):
    with pytest.raises(KeyboardInterrupt):
        write_outputs(Path("o.vtu"), answers(4), Layout(), overwrite=False)
    assert not list(Path().iterdir())
    assert len(write_outputs(Path("o.vtu"), answers(4), Layout(), overwrite=False)) == 4


def test_ctrl_c_while_the_files_move_into_place_takes_them_back(monkeypatch):
    def interrupted_move(source, target):
        source.rename(target)
        if target.name == "o_1.vtu":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted_move)
    with pytest.raises(Interrupted):
        write_outputs(Path("o.vtu"), answers(4), Layout(), overwrite=False)
    assert not list(Path().iterdir())


def test_an_interrupted_generate_is_finished_by_the_same_command(interrupted, lno):
    sizes = "data.resolution=16 data.n_train=2 data.n_val=1 data.n_test=1"
    command = f"generate data=elasticity {sizes} out=plates".split()
    assert lno_plugin.cli.main(command) == 130
    assert not list(Path().iterdir())
    lno(*command)
    assert len(list(Path("plates").iterdir())) == 4


def test_an_output_that_cannot_be_written_is_noticed_before_the_work():
    Path("o.npz").touch()
    for name, message in {"o.npz": "exists", "o.stl": "ending in", "o.npz/a.h5": "into"}.items():
        with pytest.raises((ValueError, OSError), match=message):
            check_output(Path(name), overwrite=False)

    Path("o_0.vtu").touch()
    coming = iter(answers(9))
    with pytest.raises(FileExistsError, match=r"o_0\.vtu"):
        write_outputs(Path("o.vtu"), coming, Layout(), overwrite=False)
    assert len(list(coming)) == 7


def trajectory(times, forcing=None, counted=False):
    y = torch.tensor(times).reshape(1, 1, -1, 1).float()
    sample = Samples({"pos": torch.zeros(1, 1, 1), "y": y}, {"u": 1}, times=times, counted=counted)
    return sample.updated(forcing=forcing)


def test_each_step_of_a_rollout_is_given_the_forcing_at_both_its_ends():
    forcing = torch.tensor([0, 1, 10, 100, 1000, 5.0]).reshape(1, 1, -1, 1)
    whole = trajectory((0, 1, 2, 3, 4), forcing).updated(y=forcing.cumsum(2)[:, :, :5])
    task = Rollout(window=2).resolve(Dataset.of([whole]))
    example = task.examples(Dataset.of([whole])).item(1)
    assert (example.tensors["x"].tolist(), example.y.item()) == ([[[10, 100, 1, 11]]], 111)

    def exact(state):
        _, following, _, latest = state.tensors["x"].split(1, dim=-1)
        return latest + following

    assert task.predict(exact, task.case(whole)).flatten().tolist() == [11, 111, 1111]
    new = replace(whole.updated(y=whole.y[:, :, :3]), times=(0, 1, 2))
    assert task.predict(exact, task.new_case(new)).flatten().tolist() == [111, 1111, 1116]
    with pytest.raises(ValueError, match="vary in time at each frame that is given or predicted"):
        task.new_case(whole)


def test_a_rollout_refuses_another_step_even_of_one_but_takes_counted_frames():
    task = Rollout(window=2).resolve(Dataset.of([trajectory((0, 0.5, 1, 1.5))]))
    with pytest.raises(ValueError, match=r"expected frames 0\.5 apart"):
        task.new_case(trajectory((0, 1, 2)))
    assert task.new_case(trajectory((0, 1, 2), counted=True)).times == (2, 3, 4)
    assert task.new_case(trajectory((7, 7.5))).times == (7.5, 8, 8.5)


def test_spacetime_starts_from_the_times_that_it_was_trained_from():
    task = SpaceTime(window=1).resolve(Dataset.of([trajectory((0, 0.5, 1))]))
    case = task.new_case(trajectory((0, 0.25, 0.75)))
    assert (case.times, case.tensors["x"].item()) == ((0, 0.25, 0.75), 0)
    with pytest.raises(ValueError, match="at the times that training started from"):
        task.new_case(trajectory((1,)))


def test_spacetime_without_a_window_answers_at_the_inputs_own_times():
    Path("cases").mkdir()
    for index in range(4):
        time = np.linspace(0, 1 + index, 3)
        np.savez(f"cases/{index}.npz", pos=counting(6, 1), time=time, y=rng.random((3, 6)))
    run = train("cases", task=SpaceTime(window=0))
    for index in (0, 3):
        predict(run, f"cases/{index}.npz", "o.npz", overwrite=True)
        assert read_all("o.npz")["time"].tolist() == [0, (1 + index) / 2, 1 + index]
