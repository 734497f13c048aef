"""Third-party files of every format, against values read off them by other means."""

import re

import h5py
import netCDF4
import numpy as np
import pytest

from lno_plugin.io.formats import open_arrays
from tests.helpers import read_all
from tests.io.meshes import one, read, values

NETCDF = "formats/pydmd/mrcosts-real-data-example.nc"
OPENFOAM = "formats/ezyrb/openfoam_output_test.vtk"
PENN = "formats/penn/advection_diffusion.vtu"


@pytest.mark.parametrize(
    ("file", "name", "shape", "index", "value"),
    [
        ("comsol/burgers1d.dat", "u (1)", (11, 101), (5, 51), -0.9333390727),
        ("comsol/burgers1d.dat", "time", (11,), 5, 0.5),
        ("comsol/poisson1_cg_data.dat", "pos", (1246, 2), 0, [-0.47287062, -0.44477853]),
        ("comsol/poisson1_cg_data.dat", "u (1)", (1246,), 3, 0.96661926),
        ("ezyrb-flow/time.npy", "time", (59, 1), 58, [58]),
        ("ezyrb-flow/cells.npy", "cells", (5768, 3), slice(0), np.empty((0, 3))),
        ("formats/ezyrb/matlab_00.vtk", "Pressure", (2500,), 2, 21.3082),
        ("formats/ezyrb/matlab_00.vtk", "pos", (2500, 3), 1, [0.0204082, 0, 0]),
        (OPENFOAM, "p", (882,), 1, 0.95),
        ("formats/fenics-liver/sim_output.xdmf", "f_18", (935, 3), (5, 2), 0.07997466),
        ("formats/fenics-liver/sim_output.h5", "Mesh/0/mesh/geometry", (935, 3), (5, 0), -6.363036),
        ("formats/mat73/array.mat", "a1x2", (1, 2), 0, [1, 2]),
        ("formats/mat73/array.mat", "a2x2", (2, 2), 0, [1, 3]),
        ("formats/mat73/array.mat", "a2x2x2", (2, 2, 2), 1, [[4, 3], [2, 4]]),
        ("formats/mat73/logical.mat", "logical_mat", (3, 3), 2, [1, 0, 0]),
        ("formats/mat73/struct.mat", "s/c", (1, 3), 0, [1, 2, 3]),
        (PENN, "nodal_T_step25", (242,), 1, 0.44036001),
        (NETCDF, "Tperturb", (80, 3660), (3, 7), -2.09355331),
        ("formats/pydmd/velocity0.20.csv", "U", (7219, 3), 1, [10.071, -0.08055, 0.016677]),
        ("formats/pydmd/velocity0.20.csv", "pos", (7219, 3), 1, [-5.9747, -50, 0]),
        ("raissi-burgers/burgers_shock.mat", "usol", (256, 100), (100, 50), 0.87692234),
    ],
)
def test_values(real_data, file, name, shape, index, value):
    array = read_all(real_data / file)[name]
    assert array.shape == shape
    np.testing.assert_allclose(array[index], value, rtol=1e-6)


def test_a_name_on_both_points_and_cells_means_the_points_unless_told(real_data):
    assert one(real_data / OPENFOAM, targets="p").y.shape == (1, 882, 1)
    cells = one(real_data / OPENFOAM, targets="p", cells=True)
    assert cells.y[0, :2, 0].tolist() == pytest.approx([0.975, 0.925])
    assert cells.tensors["pos"].shape == (1, 400, 3)


def test_tetrahedra_give_the_volume(real_data):
    liver = one(real_data / "formats/fenics-liver/sim_output.xdmf", targets="f_18")
    assert liver.tensors["weights"].sum() == pytest.approx(365.171236, rel=1e-6)


def test_a_nan_counts_only_in_a_field_that_is_used(real_data):
    assert one(real_data / PENN, targets="nodal_T_step25").y.isfinite().all()
    with pytest.raises(ValueError, match="boundary_T: expected finite values, got 220 NaN"):
        one(real_data / PENN, targets="nodal_T_step25", inputs="boundary_T")


def test_scattered_sensors_in_time(real_data):
    axes = {"sample_axis": "none", "time_axis": "time"}
    sensors = one(real_data / NETCDF, targets="Tperturb", pos=["x", "y", "z"], **axes)
    assert sensors.y[0, 3, 7, 0] == pytest.approx(-2.09355331)
    assert sensors.tensors["pos"][0, 3, 2] == pytest.approx(1.10377643)
    assert sensors.times[7] == 642996


def test_exodus_against_its_netcdf_arrays(real_data):
    path = real_data / "formats/vtk-data/disk_out_ref.ex2"
    with netCDF4.Dataset(path) as file:
        stored = np.c_[file["coord"][:].T, file["vals_nod_var"][0, 0]]
    sample = one(path, targets="Temp")
    found = np.c_[sample.tensors["pos"][0], values(sample)]
    np.testing.assert_array_equal(np.unique(found, axis=0), np.unique(stored.data, axis=0))


def test_vtkhdf_against_its_hdf5_arrays(real_data):
    path = real_data / "formats/vtk-data/hdf/can-vtu.hdf"
    with h5py.File(path) as file:
        for name, place in (("VEL", "PointData"), ("EQPS", "CellData")):
            np.testing.assert_array_equal(
                values(one(path, targets=name)), file[f"VTKHDF/{place}/{name}"]
            )


def test_ensight_against_its_bytes(real_data):
    folder = real_data / "formats/vtk-data/EnSight"
    # The first part's values follow three lines of 80 characters and the part's number.
    stored = np.fromfile(folder / "CylinderCrossflow/cylinder_Re35.scl1", "<f4", 14831, offset=244)
    sample = one(folder, targets="pressure")
    np.testing.assert_array_equal(values(sample), stored)
    assert sample.tensors["weights"].sum() == pytest.approx(
        np.prod(np.ptp(sample.tensors["pos"][0, :, :2].numpy(), axis=0)) - np.pi / 4, rel=1e-4
    )


def test_cgns_in_nested_folders_against_its_hdf5_arrays(real_data):
    samples, _ = read(real_data / "formats/plaid", targets="pressure")
    assert [sample.name for sample in samples] == [f"sample_00000000{i}" for i in range(3)]
    for sample in samples:
        with h5py.File(sample.origin) as file:
            zone = file["Base_2_3/Zone"]
            np.testing.assert_array_equal(values(sample), zone["VertexFields/pressure/ data"])
            z = zone["GridCoordinates/CoordinateZ/ data"]
            np.testing.assert_array_equal(sample.tensors["pos"][0, :, 2], z)


def test_dolfinx_against_its_hdf5_arrays(real_data):
    sample = one(real_data / "formats/dolfinx", targets="Temperature", time_axis=0)
    assert sample.times == pytest.approx(np.linspace(0, 1, 101))
    with h5py.File(real_data / "formats/dolfinx/diffusion.h5") as file:
        for frame, name in ((0, "0"), (1, "0_01")):
            np.testing.assert_array_equal(
                sample.y[0, :, frame], file[f"Function/Temperature/{name}"]
            )


def test_gmsh_against_its_geometry(real_data):
    """A disc of radius 3, with 21 lines round it."""
    with open_arrays(real_data / "formats/meshio/insulated-4.1.msh") as arrays:
        assert arrays["weights"].sum() == pytest.approx(21 / 2 * 9 * np.sin(2 * np.pi / 21))
        _, rim = arrays.mesh.blocks
        assert (rim.name, rim.type, rim.n_cells) == ("convection", "patch", 21)
        assert np.linalg.norm(rim.points, axis=1) == pytest.approx(3)


def test_openfoam_against_its_text(real_data):
    cases, _ = read(real_data / "formats/openfoam", targets=["p", "U"])
    for case, time in zip(cases, (101, 90), strict=True):
        text = (real_data / f"formats/openfoam/{case.name}/{time}/p").read_text()
        stored = re.search(r"internalField[^(]*\(([^)]*)", text)[1].split()
        np.testing.assert_allclose(case.y[0, :, 0], np.array(stored, float), rtol=1e-6)
        assert case.tensors["pos"][0, :, 2].tolist() == pytest.approx([0.05] * len(stored))
        assert not case.y[..., 3].any()


def test_an_openfoam_wall_gives_the_solvers_own_force(real_data):
    names = {"targets": ["p", "wallShearStress"], "query_features": "normals"}
    wall = one(real_data / "formats/openfoam/case_000", **names)
    p, shear = wall.y[0].split([1, 3], dim=-1)
    force = wall.tensors["weights"][0] @ (p * wall.tensors["query_features"][0] - shear).double()
    assert force[:2].tolist() == pytest.approx([0.085107, 0.003837], abs=1e-6)
