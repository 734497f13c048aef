"""Third-party files of every format, against values read off them by other means."""

import numpy as np
import pytest

from lno_plugin.io import Layout
from lno_plugin.io.assembly import assemble
from lno_plugin.io.formats import open_arrays
from tests.helpers import read_all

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


def sample(path, **layout):
    with open_arrays(path) as arrays:
        [only] = assemble(arrays, Layout(**layout).resolve(arrays))
    return only


def test_a_name_on_both_points_and_cells_means_the_points_unless_told(real_data):
    assert sample(real_data / OPENFOAM, targets="p").y.shape == (1, 882, 1)
    cells = sample(real_data / OPENFOAM, targets="p", cells=True)
    assert cells.y[0, :2, 0].tolist() == pytest.approx([0.975, 0.925])
    assert cells.tensors["pos"].shape == (1, 400, 3)


def test_tetrahedra_give_the_volume(real_data):
    liver = sample(real_data / "formats/fenics-liver/sim_output.xdmf", targets="f_18")
    assert liver.tensors["weights"].sum() == pytest.approx(365.171236, rel=1e-6)


def test_a_nan_counts_only_in_a_field_that_is_used(real_data):
    assert sample(real_data / PENN, targets="nodal_T_step25").y.isfinite().all()
    with pytest.raises(ValueError, match="boundary_T: expected finite values, got 220 NaN"):
        sample(real_data / PENN, targets="nodal_T_step25", inputs="boundary_T")


def test_scattered_sensors_in_time(real_data):
    axes = {"sample_axis": "none", "time_axis": "time"}
    sensors = sample(real_data / NETCDF, targets="Tperturb", pos=["x", "y", "z"], **axes)
    assert sensors.y[0, 3, 7, 0] == pytest.approx(-2.09355331)
    assert sensors.tensors["pos"][0, 3, 2] == pytest.approx(1.10377643)
    assert sensors.times[7] == 642996
