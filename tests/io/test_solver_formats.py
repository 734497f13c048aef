"""Each solver's format, written here by hand or by another library than the one that reads it."""

import gzip
import os
import signal
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import h5py
import meshio
import numpy as np
import pytest
from vtkmodules.vtkFiltersGeneral import vtkTimeSourceExample
from vtkmodules.vtkIOExodus import vtkExodusIIWriter
from vtkmodules.vtkIOHDF import vtkHDFWriter

from lno_plugin.io import formats
from lno_plugin.io.formats import open_arrays
from lno_plugin.support import registry
from tests.io.meshes import one, read, square, values, with_fields

POINTS = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]]) + 1e-9
TRIANGLES = np.array([[0, 1, 2], [1, 3, 2]])


def write_case(folder, pressures, x=0, binary=False):
    """One cell that starts at `x`, with a wall and an empty patch, and `p` at each time."""

    def write(name, kind, body, form="ascii"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        header = (
            f"FoamFile {{version 2.0; format {form}; class {kind}; object {Path(name).name};}}\n"
        )
        (folder / name).write_bytes(header.encode() + body)

    corners = [
        (0, 0, 0),
        (1, 0, 0),
        (1, 1, 0),
        (0, 1, 0),
        (0, 0, 1),
        (1, 0, 1),
        (1, 1, 1),
        (0, 1, 1),
    ]
    points = " ".join(f"({a + x} {b} {c})" for a, b, c in corners)
    faces = b"6(4(0 1 5 4) 4(2 3 7 6) 4(0 4 7 3) 4(1 2 6 5) 4(0 3 2 1) 4(4 5 6 7))"
    patches = b"""2(body {type wall; nFaces 4; startFace 0;} // old {type patch;}
        sides {type empty; inGroups 1(empty); nFaces 2; startFace 4;})"""
    write("constant/polyMesh/points", "vectorField", f"8({points})".encode())
    write("constant/polyMesh/faces", "faceList", faces)
    write("constant/polyMesh/owner", "labelList", b"6(0 0 0 0 0 0)")
    write("constant/polyMesh/neighbour", "labelList", b"0()")
    write("constant/polyMesh/boundary", "polyBoundaryMesh", patches)
    for time, p in pressures.items():
        inside = np.float64(p).tobytes() if binary else str(p).encode()
        body = b"dimensions [0 2 -2 0 0 0 0]; internalField nonuniform List<scalar> 1(%s);" % inside
        body += b"boundaryField {body {type fixedValue; value uniform 7;} sides {type empty;}}"
        write(f"{time}/p", "volScalarField", body, "binary" if binary else "ascii")
    return folder


@pytest.mark.parametrize("form", ["ascii", "binary", "compressed"])
def test_an_openfoam_case_is_read_as_it_lies(tmp_path, form):
    case = write_case(tmp_path / "case", {0: 0, 0.5: 2, 10: 3}, binary=form == "binary")
    for file in [path for path in case.rglob("*") if path.is_file() and form == "compressed"]:
        file.with_suffix(".gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    before = sorted(case.rglob("*"))

    steady, course = one(case, targets="p"), one(case, targets="p", time_axis="time")
    assert (steady.y.item(), steady.tensors["pos"].tolist()) == (3, [[[0.5, 0.5, 0.5]]])
    assert (course.times, values(course).tolist()) == ((0, 0.5, 10), [0, 2, 3])
    assert values(one(case, targets="p", blocks="wall")).tolist() == [7] * 4
    assert values(one(case, targets="p", blocks="boundary")).tolist() == [7] * 4
    assert sorted(case.rglob("*")) == before


def test_a_decomposed_case_is_read_where_its_results_are(tmp_path):
    case = write_case(tmp_path, {0: 0})
    for rank in (0, 1):
        write_case(case / f"processor{rank}", {0: 0, 5: rank + 1}, x=rank)
    assert values(one(case, targets="p")).tolist() == [1, 2]
    write_case(case, {5: 9})
    assert one(case, targets="p").y.item() == 9
    (case / "processors2/8").mkdir(parents=True)
    with pytest.raises(ValueError, match=r"collated.*not supported; run reconstructPar"):
        one(case, targets="p")


def test_cases_at_any_depth_are_named_by_their_folders_and_must_be_solved(tmp_path):
    for name, p in (("a/run.10", 2), ("a/run.2", 1), ("b/c/run.1", 3)):
        write_case(tmp_path / name, {0: 0, 1: p})
    cases, _ = read(tmp_path, targets="p")
    assert [(c.name, c.y.item()) for c in cases] == [("run.2", 1), ("run.10", 2), ("run.1", 3)]
    write_case(tmp_path / "b/new", {0: 0})
    with pytest.raises(ValueError, match="new: expected a solved case"):
        read(tmp_path, targets="p")


def write_xdmf(folder, grids, namespace="http"):
    with h5py.File(folder / "a.h5", "w") as file:
        file.update({"points": POINTS, "cells": TRIANGLES, "edge": [[0, 1]], "tag": [4]})
        file.update({f"v{value}": np.full((4, 1), float(value)) for value in range(9)})
    (folder / "a.xdmf").write_text(
        f'<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" []><Xdmf Version="3.0" '
        f'xmlns:xi="{namespace}://www.w3.org/2001/XInclude"><Domain>{grids}</Domain></Xdmf>'
    )
    return folder / "a.xdmf"


def item(name, shape, kind="Float"):
    return (
        f'<DataItem Dimensions="{shape}" NumberType="{kind}" Format="HDF">a.h5:/{name}</DataItem>'
    )


GEOMETRY = f'<Geometry GeometryType="XY">{item("points", "4 2")}</Geometry>'
MESH = f'<Topology TopologyType="Triangle">{item("cells", "2 3", "Int")}</Topology>{GEOMETRY}'
FIRST = f'<Grid Name="mesh" GridType="Uniform">{MESH}</Grid>'
LINK = '<xi:include xpointer="xpointer(/Xdmf/Domain/Grid[1]/*[self::Topology or self::Geometry])"/>'


def function(name, steps, mesh):
    grids = "".join(
        f'<Grid Name="{name}">{mesh}<Time Value="{time}"/>'
        f'<Attribute Name="{name}" Center="Node">{item(f"v{value}", "4 1")}</Attribute></Grid>'
        for time, value in steps.items()
    )
    return f'<Grid GridType="Collection" CollectionType="Temporal">{grids}</Grid>'


@pytest.mark.parametrize(("first", "mesh"), [(FIRST, LINK), ("", MESH)], ids=["dolfinx", "fenics"])
@pytest.mark.parametrize("namespace", ["http", "https"])
def test_xdmf_functions_in_grids_of_their_own_share_one_mesh(tmp_path, first, mesh, namespace):
    steps = {"u": {0: 1, 0.5: 2, 1: 3}, "p": {0: 4, 0.5: 5, 1: 6}, "k": {0: 8}}
    grids = first + "".join(function(name, own, mesh) for name, own in steps.items())
    path = write_xdmf(tmp_path, grids, namespace)
    sample = one(path, inputs="k", targets=["u", "p"], time_axis=0)
    assert (sample.times, values(sample, "x").tolist()) == ((0, 0.5, 1), [8] * 4)
    assert sample.y[0].tolist() == [[[1, 4], [2, 5], [3, 6]]] * 4
    np.testing.assert_array_equal(sample.tensors["pos"][0, :, :2], POINTS)


def test_xdmf_facet_tags_are_a_patch(tmp_path):
    facets = (
        f'<Grid Name="facets">{GEOMETRY}<Topology TopologyType="PolyLine" NodesPerElement="2">'
        f"{item('edge', '1 2', 'Int')}</Topology>"
        f'<Attribute Name="tag" Center="Cell">{item("tag", "1", "Int")}</Attribute></Grid>'
    )
    path = write_xdmf(tmp_path, FIRST + facets + function("u", {0: 1}, LINK))
    assert values(one(path, targets="u")).tolist() == [1] * 4
    with open_arrays(path) as arrays:
        patch = arrays.mesh.blocks[1]
        assert (patch.name, patch.type, patch.n_points) == ("facets", "patch", 2)


def test_xdmf_from_meshio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with meshio.xdmf.TimeSeriesWriter("a.xdmf") as writer:
        writer.write_points_cells(POINTS, [("triangle", TRIANGLES[:1]), ("quad", [[0, 1, 3, 2]])])
        for time in (0.0, 2.0):
            writer.write_data(time, point_data={"u": POINTS[:, 0] + time})
    sample = one("a.xdmf", targets="u", time_axis=0)
    np.testing.assert_array_equal(sample.y[0, :, :, 0], POINTS[:, :1] + [0, 2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a.h5", "gone.h5", "gone.h5 is missing"),
        ("/v1", "/w1", "has no /w1"),
        ('Dimensions="4 1"', 'Dimensions="5 1"', r"has no /v1 of shape \[5, 1\]"),
        ("Grid[1]", "Grid[9]", "a link to nothing"),
        ("<Attribute ", '<Attribute ItemType="FiniteElementFunction" ', "is not supported"),
    ],
)
def test_xdmf_that_cannot_be_read_says_why(tmp_path, old, new, message):
    path = write_xdmf(tmp_path, (FIRST + function("u", {0: 1}, LINK)).replace(old, new))
    with pytest.raises(ValueError, match=message):
        one(path, targets="u")


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".msh", {"file_format": "gmsh22", "binary": False}),
        (".msh", {"file_format": "gmsh", "binary": True}),
        (".exo", {}),
        (".xdmf", {}),
        (".dat", {"file_format": "tecplot"}),
    ],
)
def test_what_meshio_writes(tmp_path, suffix, options):
    points, u = np.pad(POINTS, ((0, 0), (0, 1))), np.array([3, 1, 4, 2.0])
    mesh = meshio.Mesh(points, [("triangle", TRIANGLES)], point_data={"u": u})
    with np.printoptions(legacy="1.25"):  # it writes numbers by their repr
        mesh.write(tmp_path / f"a{suffix}", **options)
    sample = one(tmp_path / f"a{suffix}", targets="u")
    assert values(sample).tolist() == u.tolist()
    np.testing.assert_allclose(sample.tensors["pos"][0], points, atol=1e-6)
    assert sample.tensors["weights"].sum() == pytest.approx(1)


@pytest.mark.parametrize("suffix", [".vtkhdf", ".hdf"])
def test_vtkhdf_is_a_mesh_under_either_suffix(tmp_path, suffix):
    with_fields(square(1), {"p": [1, 2, 3, 4]}).save(tmp_path / "a.vtkhdf")
    path = (tmp_path / "a.vtkhdf").rename(tmp_path / f"a{suffix}")
    assert values(one(path, targets="p")).tolist() == [1, 2, 3, 4]


ROWS = "0 0 1\n2 0 2\n0 1 3\n2 1 4\n"


@pytest.mark.parametrize(
    "text",
    [
        'VARIABLES = "X", "Y", "P"\nZONE I=2, J=2, F=POINT\n' + ROWS,
        '# a note\nVARIABLES = "x [m]" "y [m]" "P"\nZONE I=2, J=2, DATAPACKING=POINT\n' + ROWS,
        'TITLE="t"\nVARIABLES=X,Y,P\nZONE I=2, J=2, F=BLOCK\n0 2 0 2\n0 0 1 1\n1 2 3 4\n',
        f"VARIABLES=X,Y,P\nZONE N=4, E=1, F=FEPOINT, ET=QUADRILATERAL\n{ROWS}1 2 4 3\n",
    ],
)
def test_tecplot(tmp_path, text):
    (tmp_path / "a.dat").write_text(text)
    sample = one(tmp_path / "a.dat", targets="P")
    assert values(sample).tolist() == [1, 2, 3, 4]
    assert sample.tensors["pos"][0, -1].tolist() == [2, 1, 0]


def test_tecplot_zones_with_times_are_a_series(tmp_path):
    zones = [f"ZONE I=2, J=2, F=POINT, SOLUTIONTIME={t}\n{ROWS.replace('4', t)}" for t in "57"]
    (tmp_path / "a.dat").write_text("VARIABLES=X,Y,P\n" + "".join(zones))
    sample = one(tmp_path / "a.dat", targets="P", time_axis=0)
    assert (sample.times, sample.y[0, -1, :, 0].tolist()) == ((5, 7), [5, 7])


@pytest.mark.parametrize(
    ("names", "rows"),
    [("X,Y,P", ROWS[:12]), ("X,Y,P", ROWS[:-1] + "D-2\n"), ("R,Z,P", ROWS), ("x,y,Y", ROWS)],
)
def test_tecplot_that_vtk_would_misread_is_refused(tmp_path, names, rows):
    (tmp_path / "a.dat").write_text(f"VARIABLES={names}\nZONE I=2, J=2, F=POINT\n{rows}")
    with pytest.raises(ValueError, match="Tecplot"):
        one(tmp_path / "a.dat", targets="P")


@pytest.mark.parametrize("name", ["a.plt", "a.odb", "a.msh"])
def test_an_unsupported_format_is_called_that(tmp_path, name):
    (tmp_path / name).write_bytes(b"(0 grid)\xff\x00")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(ValueError, match=f"{name}: .*supported"):
            one(path, targets="p")


def open_numbers(path, stack):
    if path.read_text() == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    return {"pos": np.arange(2.0), "y": np.loadtxt(path)}


@pytest.fixture
def plugin(monkeypatch):
    entry = EntryPoint("numbers", f"{__name__}:open_numbers", "lno_plugin.readers")
    monkeypatch.setattr(registry, "_entries", lambda kind: EntryPoints([entry]))
    formats.readable.cache_clear()
    yield
    formats.readable.cache_clear()


def test_a_reader_is_an_entry_point_and_its_crash_is_an_error(tmp_path, plugin):
    for index in range(40):
        (tmp_path / f"{index}.numbers").write_text(f"{index} 7")
    assert [values(s).tolist() for s in read(tmp_path)[0]] == [[i, 7] for i in range(40)]
    (tmp_path / "27.numbers").write_text("crash")
    with pytest.raises(ValueError, match=r"27\.numbers: cannot be read: .* crashed"):
        read(tmp_path)


def test_each_region_of_a_case_is_a_block(tmp_path):
    for x, region in enumerate(("fluid", "solid")):
        single = write_case(tmp_path / region, {3: 10 + x}, x)
        for folder in ("constant", "3"):
            (tmp_path / "case" / folder).mkdir(parents=True, exist_ok=True)
            (single / folder).rename(tmp_path / "case" / folder / region)
    (tmp_path / "case/case.foam").touch()
    assert values(one(tmp_path / "case", targets="p")).tolist() == [10, 11]
    assert one(tmp_path / "case", targets="p", blocks="fluid/internalMesh").y.item() == 10
    assert len(values(one(tmp_path / "case", targets="p", blocks="wall"))) == 8


def test_a_regular_grid_in_xdmf_with_its_times_in_a_list(tmp_path):
    def numbers(shape, text):
        return f'<DataItem Dimensions="{shape}" Format="XML">{text}</DataItem>'

    def grid(value):
        return (
            '<Grid><Topology TopologyType="3DCoRectMesh" Dimensions="2 2 3"/>'
            f'<Geometry GeometryType="ORIGIN_DXDYDZ">{numbers(3, "0 0 0")}{numbers(3, "2 2 2")}'
            f'</Geometry><Attribute Name="p" Center="Cell">{numbers("1 1 2", f"{value} 9")}'
            "</Attribute></Grid>"
        )

    times = f'<Time TimeType="List">{numbers(2, "0.5 2")}</Time>'
    series = (
        f'<Grid GridType="Collection" CollectionType="Temporal">{times}{grid(1)}{grid(2)}</Grid>'
    )
    sample = one(write_xdmf(tmp_path, series), targets="p", time_axis=0)
    assert (sample.times, sample.y[0, :, :, 0].tolist()) == ((0.5, 2), [[1, 2], [9, 9]])
    assert sample.tensors["pos"][0].tolist() == [[1, 1, 1], [3, 1, 1]]


@pytest.mark.parametrize(
    ("writer", "name"), [(vtkHDFWriter, "a.vtkhdf"), (vtkExodusIIWriter, "a.e")]
)
def test_every_step_of_a_file_in_time_is_read(tmp_path, writer, name):
    source = vtkTimeSourceExample()
    writer(
        file_name=str(tmp_path / name),
        input_connection=source.GetOutputPort(),
        write_all_time_steps=True,
    ).Write()
    sample = one(tmp_path / name, targets="Point Value", time_axis="time")
    assert sample.times == pytest.approx(np.linspace(0, 1, 10))
    expected = np.sin(2 * np.pi * np.array(sample.times))
    np.testing.assert_allclose(sample.y[0, 0, :, 0], expected, atol=1e-6)
