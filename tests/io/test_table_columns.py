"""What a table's columns are taken for: numbers, names, coordinates, times and samples."""

import numpy as np
import pandas as pd
import pytest

from lno_plugin.io.formats import open_arrays, tables
from lno_plugin.io.readings import read_places, read_readings


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return save


def arrays_of(path):
    with open_arrays(path) as arrays:
        return arrays


def columns_of(path):
    return {name: column.tolist() for name, column in tables.read_columns(path).items()}


def with_numbers(header):
    """Three rows in no order, whose first is 0, 1, 2, ..."""
    rows = np.arange(header.count(",") + 1) + np.array([[0], [20], [10]])
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("case;Re;angle\na;1.000;2,5\nb;15.000;3\nc;800;4\n", [1000, 15000, 800]),
        ("case;Re;angle\n1.1;1.000;2,5\n1.10;15.000;3\n", [1000, 15000]),
        ("Re;angle\n1.000;2,5\n" + "7;3\n" * 9, [1000] + [7] * 9),
        ("Re;angle\n1.000;3\n2.000.000;4\n", [1000, 2e6]),
        ("Re;angle\n1.000;2.5\n800;4\n", [1, 800]),
        ("Re,angle\n1.000,2\n800,4\n", [1, 800]),
        ('Re,angle\n1.000,"2,5"\n800,4\n', [1000, 800]),
        ('Re,angle\n"1,000",2.5\n800,4\n', [1000, 800]),
        ("x Re\n0,5 1,5\n1 2,25\n", [1.5, 2.25]),
        ("Re\n1,5\n2\n2,25\n", [1.5, 2, 2.25]),
        ("% x Re\n0 1.5-2i\n1 3\n", [1.5 - 2j, 3]),
    ],
)
def test_the_other_cells_say_what_a_mark_means(saved, text, expected):
    assert columns_of(saved(text))["Re"] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_names_keep_their_letters(saved, encoding):
    path = saved("case;T (°C);µ\nGröße €;1,5;2\n", encoding)
    assert columns_of(path) == {"case": ["Größe €"], "T (°C)": [1.5], "µ": [2]}


def test_comsol_units_may_have_brackets(saved):
    path = saved("% x      ht.k (W/(m*K)) ht.Cp (J/(kg*K))\n0 1 2\n")
    assert columns_of(path) == {"x": [0], "ht.k (W/(m*K))": [1], "ht.Cp (J/(kg*K))": [2]}


def test_workbench_design_points(saved):
    text = "#\n# 1/4/2027 9:30\n# ,P1 - r [mm],P2 - mass [kg]\n#\nName,P1,P2\nDP 0,1.5,\nDP 1,2,7\n"
    np.testing.assert_equal(
        columns_of(saved(text)), {"Name": ["DP 0", "DP 1"], "P1": [1.5, 2], "P2": [np.nan, 7]}
    )


@pytest.mark.parametrize(
    ("header", "coordinates"),
    [
        ("Y,T,x,y", ["x", "y"]),
        ("x,y,T,Z", ["x", "y"]),
        ("x,y,Y,Z,X", ["x", "y"]),
        ("x,X,Y", None),
        ("x,y,X", ["x", "y"]),
        ("x,y,Y(CO2),X(CO2)", ["x", "y"]),
        ("X [m],Y [mm],Z [-]", ["X [m]", "Y [mm]"]),
        ("z,r,T", ["r", "z"]),
        ("r,x,y", ["x", "y"]),
        ("Points:1,x,y,Points:0", ["Points:0", "Points:1"]),
        ("Y,y_coord,x_coord,x-velocity", ["x_coord", "y_coord"]),
        ("x,y,x_centroid,y_centroid", None),
        ("x,Y,T", None),
        ("x,r,T", None),
        ("r,phi,T", None),
        ("r,Y,Z", None),
        ("X (m),Y (m),Z", None),
    ],
)
def test_coordinates_are_spelled_alike_or_asked_for(saved, header, coordinates):
    arrays = arrays_of(saved(with_numbers(header)))
    if coordinates is None:
        assert "pos" not in arrays
        assert "say which with data.pos=" in arrays.doubt
    else:
        assert arrays["pos"][0].tolist() == [header.split(",").index(c) for c in coordinates]


def test_a_flame_along_a_line_has_one_coordinate(saved):
    assert arrays_of(saved("x,Y\n0,1\n1,0.5\n2,0\n"))["pos"].tolist() == [[0], [1], [2]]


def test_node_and_row_numbers_are_marked(saved):
    numbering = ["Node Number", "nodenumber", "cellnumber", "PointID", "Global_Index", "no"]
    header = ",".join([*numbering, "x", "NO2", "number density"])
    assert arrays_of(saved(with_numbers(header))).numbering == numbering


def test_a_first_column_that_counts_is_numbering_by_any_name(saved):
    assert arrays_of(saved("i,x,u\n1,0.5,1\n2,0.7,2\n3,0.1,3\n")).numbering == ["i"]


def test_nitric_oxide_is_no_row_number(saved):
    assert not arrays_of(saved("x,NO\n0,0.25\n1,0.5\n")).numbering


def long_table(time="time"):
    """u = 10 t + x, at three times and four points, two of them in one place."""
    t, x = np.meshgrid([0, 0.5, 2], [3.0, 1, 2, 2], indexing="ij")
    return pd.DataFrame({time: t.ravel(), "x": x.ravel(), "u": (10 * t + x).ravel()})


@pytest.mark.parametrize("time", ["time", "t", "Time [s]", "step", "T"])
def test_a_long_table_is_a_series_in_any_order_of_rows(saved, time):
    arrays = arrays_of(saved(long_table(time).sample(frac=1, random_state=0).to_csv(index=False)))
    assert arrays["time"].tolist() == [0, 0.5, 2]
    assert sorted(arrays["pos"][:, 0]) == [1, 2, 2, 3]
    np.testing.assert_equal(arrays["u"], 10 * arrays["time"][:, None] + arrays["x"])
    assert arrays.as_rows()["u"].shape == (12,)


def test_dates_count_in_seconds(saved):
    rows = [f"2027-01-04 1{hour}:00,{x},1" for hour in (0, 2) for x in (0, 1)]
    assert arrays_of(saved("\n".join(["time,x,u", *rows])))["time"].tolist() == [0, 7200]


def test_numbered_nodes_may_move(saved):
    arrays = arrays_of(saved("t,node,x,u\n0,7,0,1\n0,8,1,2\n1,8,1.5,4\n1,7,0.5,3\n"))
    assert arrays["pos"][..., 0].tolist() == [[0, 1], [0.5, 1.5]]
    assert arrays["u"].tolist() == [[1, 2], [3, 4]]


def test_other_points_at_each_time_are_not_taken_as_steady(saved):
    arrays = arrays_of(saved(long_table().drop(index=5).to_csv(index=False)))
    assert "pos" not in arrays
    assert "the same points at each of its times" in arrays.doubt


def test_a_temperature_is_no_time(saved):
    arrays = arrays_of(saved("x,y,T\n0,0,300\n0,1,300\n1,0,400\n1,1,400\n"))
    assert (arrays["T"].shape, arrays["pos"].shape) == ((4,), (4, 2))


def test_a_sample_column_gives_a_series_for_each_name(saved):
    names = ["007", "1.10", "1.1"]
    rows = pd.concat(long_table().assign(sample=name, k=i) for i, name in enumerate(names))
    parts = list(arrays_of(saved(rows.to_csv(index=False))).parts())
    assert [part.name for part in parts] == names
    assert [part["k"].mean() for part in parts] == [0, 1, 2]
    assert parts[2]["u"][1].tolist() == [8, 6, 7, 7]


def test_workbooks_and_parquet_files_read_like_text(tmp_path):
    frame = pd.DataFrame({"case": ["007", "NA"], "x": [0.1, 1.125], "u": [1000, None]})
    frame.set_index("case").to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="runs", index=False, startrow=2, startcol=1)
        book.sheets["runs"]["A1"] = "Runs of May"
    for name in ("t.parquet", "t.xlsx"):
        np.testing.assert_equal(columns_of(tmp_path / name), frame.to_dict("list"))

    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        frame.to_excel(book, sheet_name="old")
    with pytest.raises(ValueError, match=r"the sheets \['runs', 'old'\]"):
        tables.read_columns(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    "names",
    [["1.1", "1.10", "007"], ["NA", "1e3", "-5"], ["# 1", "B", "#2"], ["#1", "#2", "#3"]],
)
def test_sensors_keep_their_samples_names(saved, names):
    rows = [f"{name},{x},{i}" for i, name in enumerate(names) for x in (0.1, 0.4)]
    samples = read_readings(saved("\n".join(["sample,x,u", *rows])), {"u": 1}, 1, in_time=False)
    assert {s.name: s.values("x").tolist() for s in samples} == {
        name: [[i], [i]] for i, name in enumerate(names)
    }


def test_a_total_is_no_sample_and_a_row_needs_a_name(saved):
    rows = "sample,x,u\na,0.25,1\na,0.5,2\n"
    [sample] = read_readings(saved(rows + "Total,0.75,3"), {"u": 1}, 1, in_time=False)
    assert sample.name == "a"
    with pytest.raises(ValueError, match="a name in every row, got none in row 3"):
        read_readings(saved(rows + ",0.75,3"), {"u": 1}, 1, in_time=False)


def test_a_word_far_down_a_column_is_the_one_that_is_named(saved):
    column = tables.read_columns(saved("x;u\n" + "1;0,5\n" * 300_000 + "1;broken\n"))["u"]
    assert (column[0], column[-1]) == ("0.5", "broken")


def test_a_first_sensor_may_drop_out(saved):
    [sample] = read_readings(saved("x,u\n0.1,\n0.5,1.5\n0.9,1.9\n"), {"u": 1}, 1, in_time=False)
    assert sample.values("pos").tolist() == [[0.5], [0.9]]


def test_sensors_share_the_spellings_of_point_tables(saved):
    path = saved("Node,T,t,y-coordinate,x-coordinate,Y\n1,300,0.5,2,1,0.1\n")
    [sample] = read_readings(path, {"T": 1, "Y": 1}, dim=3, in_time=True)
    assert sample.values("pos").tolist() == [[0.5, 1, 2]]
    assert sample.values("x").tolist() == [[300, 0.1]]
    assert read_places(str(saved("z,r\n2,1\n")), 2, in_time=False) == [[1, 2]]


@pytest.mark.parametrize(
    ("file", "options", "n_axes"),
    [
        ("formats/ansys/mechanical_stress.txt", {"skiprows": 1}, 3),
        (
            "formats/ansys/cfx_mode.csv",
            {"skiprows": 12, "delimiter": ",", "comments": ["#", ",,"]},
            3,
        ),
        ("formats/ansys/temperature.txt", {"delimiter": ","}, 0),
        ("formats/pydmd/velocity0.20.csv", {"skiprows": 1, "delimiter": ","}, 3),
        ("comsol/burgers1d.dat", {"comments": "%"}, 1),
        ("comsol/poisson1_cg_data.dat", {"comments": "%"}, 2),
    ],
)
def test_real_tables_have_the_values_that_numpy_reads(real_data, file, options, n_axes):
    expected = np.loadtxt(real_data / file, encoding="utf-8", **options)
    columns = tables.read_columns(real_data / file)
    np.testing.assert_allclose(np.column_stack([*columns.values()]), expected, rtol=1e-12)
    assert len(arrays_of(real_data / file).coordinates) == n_axes


def test_real_ansys_columns_have_their_roles(real_data):
    stress = arrays_of(real_data / "formats/ansys/mechanical_stress.txt")
    assert (stress.numbering, stress["pos"][0].tolist()) == (["Node Number"], [-3.3333, 15, 5.9623])
    mode = arrays_of(real_data / "formats/ansys/cfx_mode.csv")
    assert mode["pos"][1].tolist() == [0.18, -0.0209, 0.000773]
    designs = columns_of(real_data / "formats/ansys/DesignPoints.csv")
    assert designs["Design Points"][:2] == ["Base DP", "DP1"]
    assert designs["pressure_outlet"] == [25, 50, 125, 150, 200]
