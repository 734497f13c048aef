import numpy as np
import pytest

from lno_plugin import Sensors
from lno_plugin.inference.histories import as_trained
from lno_plugin.io.loggers import Clock
from lno_plugin.io.probes import read_probes
from lno_plugin.io.readings import read_readings
from tests.probes.fields import POINTS, PROBES, TIMES, plate, plates, trajectories, wave

TWO = {"A": [0.0, 1.0], "B 2": [2.0, 3.0]}
PLACES = [*PROBES.values()]


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x,y\n0,1\n2,3\n", ["P1", "P2"]),
        ("\ufeffRig 7\r\nY (m);Sensor;X (m)\r\n1,0;007;0\r\n3,0;1.10;2\r\n", ["007", "1.10"]),
        ("TC,x,y\nhot  end,0,1\ncold,2,3\n", ["hot end", "cold"]),
    ],
)
def test_a_list_of_probes_keeps_their_names(table, text, names):
    assert read_probes(str(table(text)), 2) == dict(zip(names, TWO.values(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "t,A,B 2\n0,1,2\n0.5,3,\n",
        "Logger 3\r\nb_2 (°C);Time [ms];a (°C);Battery\r\n2;0;1,0;12\r\nNaN;500;3,0;12\r\n",
        "Timestamp,u_A,B 2.u\n2024-05-31 23:59:59.7,1,2\n2024-06-01 00:00:00.2,3,\n",
        "T,A,B 2\n01/02/2024 1:00:00 PM,1,2\n01/02/2024 1:00:00.5 PM,3,\n",
        "time,A,B 2\n31.05.2024 23:59:59.7,1,2\n01.06.2024 00:00:00.2,3,\n",
        "time,A,B 2\n5/31/24 11:59:59.7 PM,1,2\n6/1/24 12:00:00.2 AM,3,\n",
        "time,A,B 2\n23:59:59.7,1,2\n00:00:00.2,3,\n",
        "t,probe,value\n0,A,1\n0,b 2,2\n0.5,A,3\n",
        "t,name,x,y,u\n0,A,0,1,1\n0,B 2,2,3,2\n0.5,A,0,1,3\n",
    ],
)
def test_wide_and_long_tables_give_the_same_readings(table, text):
    [read] = read_readings(
        table(text), {"y" if "value" in text else "u": 1}, 3, True, None, TWO, Clock("s")
    )
    rows = np.c_[read.values("pos"), read.values("x")].round(6).tolist()
    assert sorted(rows) == [[0, 0, 1, 1], [0, 2, 3, 2], [0.5, 0, 1, 3]]


def test_each_channel_is_found_by_its_name_and_each_row_without_a_time_is_a_sample(table):
    path = table("A_U:1,p_A,A Ux\n1,2,3\n4,5,6\n")
    samples = read_readings(path, {"U": 2, "p": 1}, 2, False, probes=TWO)
    assert [sample.values("x").tolist() for sample in samples] == [[[3, 1, 2]], [[6, 4, 5]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,A,B2\n0,1,2\n", r"expected a column for B 2, got none, but \['B2'\]"),
        ("t,A,A (K),B 2\n0,1,2,3\n", "expected one column each like A_u"),
        ("t,probe,u\n0,A,1\n0,C,2\n", "expected names among A, B 2, got 'C'"),
        ("t,A,B 2\n0,1,2\n1,OPEN,2\n2,1,2\n", "A: expected numbers, got the text 'OPEN' in row 2"),
        ("t,A,B 2\n0,1,2\n,1,2\n", "t: expected a time in every row, got none in row 2"),
        ("time,A,B 2\n01/02/24 10:00,1,2\n01/03/24 10:00,1,2\n", "told apart; got '01/03/24"),
    ],
)
def test_unclear_tables_are_refused(table, text, message):
    with pytest.raises(ValueError, match=message):
        read_readings(table(text), {"u": 1}, 3, True, probes=TWO)


def logged(table, task, times, values):
    rows = "\n".join(",".join(map(str, row)) for row in np.c_[times, values])
    [read] = read_readings(table(f"t,{','.join(PROBES)}\n{rows}"), {"u": 1}, 3, True, None, PROBES)
    return as_trained(read, task, PROBES)


def test_a_record_is_resampled_across_short_gaps_and_a_long_gap_is_a_dead_probe(table):
    task, times = Sensors(probes=PROBES).resolve(plates(2)), np.linspace(-0.02, 2.1, 40)[::-1]
    values = plate([1, 2, 3], times, PLACES)
    values[5:8, 0] = values[10:30, 1] = np.nan
    with pytest.warns(UserWarning, match="P2 did not read at least every 0.76"):
        record = logged(table, task, times, values)
    places = record.values("pos")[:3, 1:]
    assert sorted(places.tolist()) == sorted([PLACES[0], *PLACES[2:]])
    expected = plate([1, 2, 3], TIMES, places).ravel()
    np.testing.assert_allclose(record.values("x")[:, 0], expected, atol=2e-3)
    values[-9:, 3] = np.nan
    with pytest.raises(ValueError, match=r"3 to 4 probes, as in training, got 2 \(P4, P2 did not"):
        logged(table, task, times, values)


@pytest.mark.parametrize(
    ("window", "times", "message"),
    [
        (None, TIMES[:5], "expected a record from t = 0 to 2, as in training, got one from 0 to 1"),
        (None, np.linspace(0, 120, 999), "got one from 0 to 120"),
        (None, TIMES.round(), "expected one reading of inlet at each time, got two at 0"),
        (3, TIMES / 60, "expected readings 0.25 apart, as in training, got 0.004167"),
        (3, TIMES[:2], "expected at least the 3 readings of a window, got 2"),
    ],
)
def test_records_of_other_times_are_refused(table, window, times, message):
    task = Sensors(probes=PROBES, window=window).resolve(plates(2))
    with pytest.raises(ValueError, match=message):
        logged(table, task, times, np.random.default_rng(0).random((len(times), 4)))


def test_a_long_record_gives_the_windows_of_training_while_a_probe_fails(table):
    times, places = 100 + np.arange(12.0), POINTS[[3, 17, 31, 45]]
    record = trajectories(wave(times, POINTS)[None], times)
    task = Sensors(probes=places, window=3).resolve(record)
    values = wave(times, places)[:, [0, 3, 1, 2]]  # PROBES, sorted by their places
    values[9:, 1] = np.nan
    with pytest.warns(UserWarning, match="^P2 did not read throughout"):
        windows = logged(table, task, times, values)
    assert windows.times == tuple(times[2:])
    assert windows.tensors["mask"].sum(1).tolist() == [4] * 7 + [3] * 3
    expected = task.cases(record)[range(7)].tensors["x"]
    np.testing.assert_allclose(windows.tensors["x"][:7], expected, atol=1e-6)
    values[:2, 0] = np.nan
    with pytest.warns(UserWarning, match="^inlet, P2 did not read throughout"):
        logged(table, task, times, values)
    values[10:, 0] = np.nan
    with pytest.raises(ValueError, match=r"got 2 \(inlet, P2 did not read near t = 110\)"):
        logged(table, task, times, values)
