from pathlib import Path

import pytest

from lno_plugin.io.parameter_table import parameter_names, row_names, rows_of_files


@pytest.fixture
def table(tmp_path):
    def save(text):
        (tmp_path / "runs.csv").write_text(text.replace("|", "\n"))
        return tmp_path / "runs.csv"

    return save


def paths(names):
    return [Path("/study 3/v2", name) for name in names.split()]


@pytest.mark.parametrize(
    ("files", "text"),
    [
        ("1.npz 2.npz 3.npz", "no,case,Re|1,3,30|2,1,10|3,2,20"),
        ("1.npz 2.npz 3.npz", "blades,case,Re|2,1,10|3,2,20|1,3,30"),
        ("case_1.vtu case_2.vtu", "id,geometry,Re|1,Case_2,20|2,case_1,10"),
        ("case_001.vtu case_002.vtu", "index,run,Re|1,2,20|2,1,10"),
        ("run_12/boundary_12.vtp run_3/boundary_3.vtp", "n,run,Re|12,3,20|3,12,10"),
        ("run_7/VTK/flow_500.vtm run_8/VTK/flow_7.vtm", "run,Re|7,10|8,20|500,0"),
        ("run_7/VTK/flow.vtm run_8/VTK/flow.vtm", "folder,Re|run_8,20|run_7,10"),
        ("a/run_1/f.vtu b/run_1/f.vtu", "path,Re|b/run_1,20|a/run_1,10"),
        ("a/f.vtu b/f.vtu", "file,Re|C:\\old\\b\\f.vtu,20|C:\\old\\a\\f.vtu,10"),
        ("007.npz 7.npz 1e3.npz 1.10.npz", "key,Re|1.1,0|1000,0|7,20|007,10|1e3,30|1.10,40"),
        ("dp0/FFF.csv dp1/FFF.csv", "Name,Re|DP 1,20|DP 0,10"),
        ("geo_5.vtu geo_6.vtu", "geo,Re|6.0,20|5.0,10"),
        ("a.vtu b.vtu", "case,Re,note|a,10,|c,failed,|b,20,"),
        ("1.npz 2.npz", "id,name,Re|1,wing 7,10|2,thick,20"),
        ("run_1.vtu run_2.vtu", "run,restart,Re|1,,10|2,run_1,20"),
        ("NA.vtu", "name,Re|NA,10|EU,20"),
        ("run_12/boundary.vtp", "run,Re|2,0|3,0|12,10"),
    ],
)
def test_each_file_finds_its_row(table, files, text):
    rows = rows_of_files(table(text), paths(files))
    assert [row["Re"].item() for row in rows] == [10, 20, 30, 40][: len(rows)]


def test_case_folders_keep_the_dots_in_their_names(table, tmp_path):
    folders = [tmp_path / "U_1.5", tmp_path / "U_2.5"]
    for folder in folders:
        folder.mkdir()
    rows = rows_of_files(table("case,Re|U_1,0|U_2,0|U_2.5,20|U_1.5,10"), folders)
    assert [row["Re"].item() for row in rows] == [10, 20]


@pytest.mark.parametrize(
    ("files", "text", "message"),
    [
        ("1.npz 2.npz", "run,case,Re|1,2,20|2,1,10", "row 1, by the column 'run', or row 2"),
        ("1.npz 2.npz", "no,shape,Re|1,2,20|2,1,10", "row 1, by the column 'no', or row 2"),
        (
            "1.npz 2.npz 3.npz",
            "no,case,Re|1,3,30|2,4,40|3,5,50",
            "1.npz, got 0 in the column 'case'",
        ),
        ("case_1.vtu case_2.vtu", "angle,Re|1,10|2,20", "names case_1.vtu, got 0"),
        ("case_99.vtu", "case,Re|2,20|3,30", "names case_99.vtu, got 0"),
        ("2.npz", "no,case,Re|1,7,70|2,8,80", "2.npz, got 0 in the column 'case'"),
        ("wing_2.vtu", "id,shape,Re|1,wing_7,70|2,wing_8,80", "got 0 in the column 'shape'"),
        ("angle-5.vtu", "angle,Re|5,20|-5,30", "names angle-5.vtu, got 0"),
        ("a/f.vtu b/f.vtu", "case,Re|a,10", "names b/f.vtu, got 0"),
    ],
)
def test_a_doubtful_match_is_refused(table, files, text, message):
    with pytest.raises(ValueError, match=message):
        rows_of_files(table(text), paths(files))


def test_keys_and_row_numbers_are_no_parameters(table):
    path = table("no,geo,blades,note,Re|1,6,1,a,20|2,5,2,b,10")
    assert parameter_names(path, paths("geo_5.vtu geo_6.vtu")) == ["blades", "Re"]


def test_rows_are_named_as_typed(table):
    assert row_names(table("note,case,Re|a,007,1|b,1.10,2")) == ["007", "1.10"]
    assert row_names(table("wing,Re|thin,1|thick,2")) == ["thin", "thick"]
    assert row_names(table("Re,note|1,a|2,b")) is None
