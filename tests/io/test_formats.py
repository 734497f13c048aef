import os
from zipfile import ZipFile

import numpy as np
import pytest
import pyvista
import scipy.io
import torch
import xarray

from lno_plugin.io.arrays import reading
from lno_plugin.io.formats import open_arrays, write_arrays
from tests.helpers import counting, ramps, read_all


def save(path, binary=True):
    """A small file of any format."""
    mesh = pyvista.Plane(i_resolution=12, j_resolution=12).triangulate()
    mesh["p"] = np.random.default_rng(0).random(mesh.n_points)
    match path.suffix:
        case ".npy":
            np.save(path, ramps()["y"])
        case ".mat":
            scipy.io.savemat(path, ramps())
        case ".nc":
            data = xarray.Dataset({"y": (("s", "n", "c"), ramps()["y"])})
            data.to_netcdf(path, format="NETCDF4" if binary else "NETCDF3_CLASSIC")
        case ".vtu" | ".vtk":
            mesh.cast_to_unstructured_grid().save(path, binary=binary)
        case ".vtp" | ".stl":
            mesh.save(path, binary=binary)
        case _:
            write_arrays(path, ramps())
    return path


@pytest.mark.parametrize("suffix", [".npz", ".pt", ".h5", ".HDF5", ".NPZ"])
def test_containers_keep_their_arrays(tmp_path, suffix):
    arrays = ramps() | {"group/p": np.arange(3.0)}
    write_arrays(tmp_path / f"a{suffix}", arrays)
    np.testing.assert_equal(read_all(tmp_path / f"a{suffix}"), arrays)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_an_npz_file_is_read_as_numpy_reads_it(tmp_path, write):
    arrays = {
        "fortran": np.asfortranarray(counting(2, 3, 4)),
        "big_endian": counting(2, 3).astype(">f4"),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3)),
        "long": counting(100_000),
        "text": np.array(["a", "Größe"]),
    }
    write(tmp_path / "a.npz", **arrays)
    np.testing.assert_equal(read_all(tmp_path / "a.npz"), arrays)


def test_a_changed_byte_in_an_npz_file_is_noticed(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, y=np.arange(9000.0))
    path.write_bytes(path.read_bytes().replace(np.float64(8e3).tobytes(), bytes(8)))
    with pytest.raises(ValueError, match="CRC"), reading(path):
        read_all(path)


def test_an_npz_array_must_be_as_long_as_its_header_says(tmp_path):
    np.save(tmp_path / "y.npy", np.arange(9.0))
    with ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("y.npy", (tmp_path / "y.npy").read_bytes()[:-8])
    with pytest.raises(ValueError, match=r"expected \(9,\), got fewer values"):
        read_all(tmp_path / "a.npz")


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.95])
@pytest.mark.parametrize(
    ("suffix", "binary"),
    [(suffix, True) for suffix in (".npy", ".npz", ".pt", ".h5", ".mat")]
    + [(suffix, b) for suffix in (".nc", ".vtu", ".vtk", ".vtp", ".stl") for b in (True, False)],
)
def test_a_truncated_file_is_named(tmp_path, suffix, binary, share):
    path = save(tmp_path / f"cut{suffix}", binary)
    assert read_all(path)
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(ValueError, match=f"cut{suffix}: "):
        read_all(path)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pt"])
def test_pickled_objects_are_never_run(tmp_path, suffix):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / f"a{suffix}"
    if suffix == ".pt":
        torch.save({"x": Payload()}, path)
    else:
        (np.savez if suffix == ".npz" else np.save)(path, np.array([Payload()]))
    with pytest.raises(ValueError, match=r"[Oo]bject"):
        read_all(path)
    assert not (tmp_path / "ran").exists()


def test_mat_v5_keeps_shapes_and_opens_structs(tmp_path):
    scipy.io.savemat(
        tmp_path / "a.mat", {"u": counting(2, 1, 3), "s": {"v": counting(1, 2)}, "note": "x"}
    )
    np.testing.assert_equal(
        read_all(tmp_path / "a.mat"), {"u": counting(2, 1, 3), "s/v": counting(1, 2)}
    )


def test_weights_integrate_over_graded_cells_and_normals_point_outwards(tmp_path):
    axis = np.linspace(0, 1, 30) ** 2
    pyvista.RectilinearGrid(axis, 2 * axis, axis[::-1]).save(tmp_path / "box.vtr")
    with open_arrays(tmp_path / "box.vtr") as points:
        for arrays in (points, points.at_cells()):
            assert arrays["weights"] @ arrays["pos"] == pytest.approx([1, 2, 1], rel=1e-5)

    pyvista.Sphere(radius=2).flip_faces().save(tmp_path / "ball.stl")
    ball = read_all(tmp_path / "ball.stl")
    assert ball["weights"].sum() == pytest.approx(16 * np.pi, rel=0.01)
    np.testing.assert_allclose(ball["normals"], ball["pos"] / 2, atol=0.05)


def test_every_step_of_a_series_is_read(tmp_path):
    mesh, steps = pyvista.Plane(), ""
    for step in range(3):
        mesh["p"] = np.full(mesh.n_points, step)
        mesh.save(tmp_path / f"{step}.vtp")
        steps += f'<DataSet timestep="{step / 2}" file="{step}.vtp"/>'
    text = f'<VTKFile type="Collection"><Collection>{steps}</Collection></VTKFile>'
    (tmp_path / "a.pvd").write_text(text)
    arrays = read_all(tmp_path / "a.pvd")
    assert (arrays["p"][:, 0].tolist(), arrays["time"].tolist()) == ([0, 1, 2], [0, 0.5, 1])


def test_every_step_of_an_xdmf_series_is_read(tmp_path):
    def step(t):
        return f"""<Grid Name="m" GridType="Uniform"><Time Value="{t}"/>
          <Topology NumberOfElements="1" TopologyType="Triangle">
            <DataItem Dimensions="1 3" NumberType="Int" Format="XML">0 1 2</DataItem></Topology>
          <Geometry GeometryType="XY">
            <DataItem Dimensions="3 2" Format="XML">0 0 1 0 0 1</DataItem></Geometry>
          <Attribute Name="p" Center="Node">
            <DataItem Dimensions="3" Format="XML">{t} 7 8</DataItem></Attribute></Grid>"""

    series = f'<Grid GridType="Collection" CollectionType="Temporal">{step(1)}{step(4)}</Grid>'
    (tmp_path / "a.xdmf").write_text(f'<Xdmf Version="3.0"><Domain>{series}</Domain></Xdmf>')
    arrays = read_all(tmp_path / "a.xdmf")
    assert (arrays["p"].tolist(), arrays["time"].tolist()) == ([[1, 7, 8], [4, 7, 8]], [1, 4])


def test_xdmf_without_its_storage_is_refused(real_data, tmp_path):
    (tmp_path / "a.xdmf").write_bytes(
        (real_data / "formats/fenics-liver/sim_output.xdmf").read_bytes()
    )
    with pytest.raises(ValueError, match=r"a\.xdmf: expected a whole mesh"):
        read_all(tmp_path / "a.xdmf")


@pytest.mark.parametrize(("name", "binary", "cut"), [("a.stl", True, 50), ("a.stl", False, 9)])
def test_an_stl_that_ends_after_a_whole_facet_is_refused(tmp_path, name, binary, cut):
    path = save(tmp_path / name, binary)
    os.truncate(path, path.stat().st_size - cut)
    with pytest.raises(ValueError, match="expected a whole mesh"):
        read_all(path)


@pytest.mark.parametrize(
    "mesh", [pyvista.ImageData(dimensions=(3, 4, 2)), pyvista.Sphere(), pyvista.PolyData(np.eye(3))]
)
def test_whole_ascii_files_are_not_taken_for_truncated(tmp_path, mesh):
    mesh = mesh.copy()
    mesh.clear_data()
    for with_data in (False, True):
        if with_data:
            mesh["p"] = np.full((mesh.n_points, 3), np.nan)
            mesh["p"].VTKObject.SetComponentName(0, "first")
        mesh.save(tmp_path / "a.vtk", binary=False)
        np.testing.assert_allclose(read_all(tmp_path / "a.vtk")["pos"], mesh.points, atol=1e-6)
