import numpy as np
import pytest

from lno_plugin.io import Layout
from lno_plugin.io.assembly import assemble
from lno_plugin.io.formats import open_arrays, tables

CLEAN = "x,y,u (m/s)\n0.5,1,1.25e-3\n-2,0.125,4\n3,4,1234.5\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
COMSOL = "% Model: a.mph\n% Nodes: 3\n% X     Y     u (m/s)\n" + CLEAN[12:].replace(",", "   ")
CFX = """[Name]
Inlet

[Spatial Fields]
a, b

[Data]
a [ m ], b [ m ], u (m/s)
0.5, 1, 1.25e-3
-2, 0.125, 4

[Faces]
0, 1, 2, 3

[Name]
Outlet

[Data]
a [ m ], b [ m ], u (m/s)
3, 4, 1234.5
"""


def read(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with open_arrays(path) as arrays:
        [sample] = assemble(arrays, Layout(targets=["u (m/s)"]).resolve(arrays))
    assert set(sample.tensors) == {"pos", "y"}
    return np.dstack([sample.tensors["pos"], sample.y])[0].tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        COMSOL,
        COMSOL.replace("     ", " "),
        "% Nodes,3\n% " + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("-2", "−2"),
        CLEAN.replace("-2", "(2)"),
        GERMAN.replace("-2", "(2,00)"),
        CLEAN.replace("-2", "2.0-"),
        CLEAN.replace("-2", "－２").replace("0.5,1,", "０．５,１,"),
        CLEAN.replace("\n", "\nmm,mm,kg m^-2 s⁻¹\n", 1),
        CLEAN.replace("\n", "\n,,W/(m²·K)\n", 1),
        "Monday\n" + GERMAN.replace("\n", "\n-;(ell);[knots]\n\n", 1),
        "Results of run 7, final\n\n" + CLEAN,
        "Results;;\nRun;7;\n;;\n" + GERMAN,
        "sep=;\n" + GERMAN,
        "".join(f'"{line}"\n' for line in GERMAN.replace(";", '","').splitlines()),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").replace(",", "\t").encode("utf-16"),
        ("Maße in µm\n" + GERMAN).encode("windows-1252"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        GERMAN.replace("1234,5", "1.234,5"),
        GERMAN.replace("1234,5", "1\xa0234,5"),
        CLEAN.replace("e-3", "D-03"),
        CLEAN + "Total,5.125,1238.50125\n",
        CLEAN.replace("\n-2", "\n# a remark, with 2 commas,\n#7,7,7\n-2") + ",,\n#-- end --,,\n",
        'x,y,note,u (m/s)\n0.5,1,"a\n\n# b, ""c""",1.25e-3\n-2,0.125,d; e,4\n3,4,"f\n1,2",1234.5\n',
        '"x","y","u (m/s)"\n' + CLEAN[12:].replace("\n", ",\n") + "EXT_ITER= 9\nAOA= 1.25\n",
        "NROW=3\nNCOL=3\n# COORD-X  COORD-Y  u (m/s)\n" + CLEAN[12:].replace(",", "\t"),
        CLEAN.replace("x,y", "X Location (mm),Y Location (mm)").replace(",", "\t"),
        CLEAN.replace("x,y", "Position[X] (m),Position[Y] (m)"),
        "nodenumber, x-coordinate, y-coordinate, u (m/s), x-coordinate\n"
        "  1, 0.5, 1, 1.25e-3, 0.5\n  2, -2, 0.125, 4, -2\n  3, 3, 4, 1234.5, 3\n",
        CFX,
        GERMAN.replace(";", " "),
        "# x,y,u (m/s)\n" + CLEAN[12:].replace(",", " "),
        "# x y u (m/s)\n" + CLEAN[12:],
        CLEAN.replace("u (m/s)", '"u\n(m/s)"'),
        COMSOL.replace("% X     Y", "% Dimension: 2\n% r     z"),
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [[0.5, 1, 1.25e-3], [-2, 0.125, 4], [3, 4, 1234.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty file"),
        (np.random.default_rng(0).random(60).tobytes(), "a binary file .* not supported"),
        ('VARIABLES = "x" "y"\nZONE I=2\n1 2\n3 4\n', "a Tecplot file"),
        ("% Model: a.mph\n% Nodes: 1\n% Coordinates\n1 2\n% Data (u)\n3\n", "Sectionwise"),
        ("x;y;u (m/s)\n1;2;1.000\n3;4;800\n", "'1.000' could mark decimals or thousands"),
        ("x\ty\tu (m/s)\n1\t2\t1.000\n3\t4\t800\n", "'1.000' could mark decimals or thousands"),
        ("x y u (m/s)\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "got the row '4 5'"),
        ("x;y;u (m/s)\n1;2;1,234\n3;4;5\n", "'1,234' could mark decimals or thousands"),
        (GERMAN.replace("1234,5", "1234.5"), "decimal points or decimal commas, got both"),
        (GERMAN.replace(";4\n", ";n/v\n"), r"u \(m/s\): .* the text 'n/v' in row 2"),
        (CLEAN.replace(",4\n", ",\n"), r"u \(m/s\): expected finite values"),
        (CLEAN.replace("-2", "#DIV/0!"), "pos: .* the text '#DIV/0!, 0.125' in row 2"),
        (CLEAN[:-8], r"u \(m/s\): expected finite values"),
        (CLEAN.replace(",4\n", ",4,5\n"), "expected the columns .* got more in row 2"),
        (CLEAN.replace("\n", "\nm,m,speed\n", 1), "expected one row of names"),
        (CLEAN.replace("\n", "\n1,-,-\n", 1), "expected one row of names"),
        (CLEAN.replace("\n3,", "\n(3),"), r"text '\(3\), 4.0' in row 3; if brackets mean"),
        ('x,y,u (m/s)\n1,2,"(1,2)"\n3,4,"(3,4)"\n', r"text '\(1,2\)' in row 1"),
        ("x;y;u (m/s)\n1;2;0\n3;4;(1 200 300)\n", r"text '\(1 200 300\)' in row 2"),
        (CLEAN.replace("y", "x"), "'x' more than once"),
        (CLEAN.replace("u (m/s)", "p"), r"found \['p', 'pos', 'x', 'y'\]"),
        (COMSOL.rpartition("\n3")[0], "the 3 rows that the header states, got 2"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_a_first_row_in_brackets_is_no_row_of_units(tmp_path):
    text = "x,y,u (m/s)\n(0.5),(1),(.25)\n1,2,3\n"
    assert read(tmp_path, text) == [[-0.5, -1, -0.25], [1, 2, 3]]


def test_written_names_stay_text_in_a_spreadsheet(tmp_path):
    tables.write_table(tmp_path / "a.csv", {"=A1": np.array([-1.0]), "sample": np.array(["@x"])})
    assert (tmp_path / "a.csv").read_text().split() == ["'=A1,sample", "-1.0,'@x"]


def test_a_target_column_is_never_a_coordinate_too(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    with open_arrays(tmp_path / "t.csv") as arrays:
        assert Layout(targets="Y").resolve(arrays).pos == ["x"]
