import os
import shutil

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import torch
import xarray
import zarr
from torch_geometric.data import Data, InMemoryDataset

from lno_plugin.io.formats import containers, open_arrays, write_arrays
from lno_plugin.io.time_units import convert, units_of
from tests.helpers import counting, read_all

NAN = np.nan


@pytest.mark.parametrize("version", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
def test_what_netcdf_calls_missing_is_nan(tmp_path, version):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=version) as file:
        file.history = "a header that is longer than the values " * 9
        file.createDimension("n", 3)
        file.createVariable("default", "f4", "n")[:2] = [1, 2]
        ranged = file.createVariable("ranged", "f8", "n")
        ranged[:] = [1, 2, 77]
        ranged.valid_range = [0.0, 10.0]
        packed = file.createVariable("packed", "i2", "n", fill_value=-1)
        packed.scale_factor, packed.add_offset = 0.5, -3.0
        packed[:2] = [1, 2]
    expected = dict.fromkeys(["default", "ranged", "packed"], np.array([1, 2, NAN]))
    np.testing.assert_equal(read_all(tmp_path / "a.nc"), expected)

    os.truncate(tmp_path / "a.nc", (tmp_path / "a.nc").stat().st_size - 4)
    with pytest.raises(ValueError, match=r"a\.nc: "):
        read_all(tmp_path / "a.nc")


def test_netcdf_groups_bytes_and_text(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 2)
        file.createGroup("flow").createVariable("grey", "u1", "n")[:] = [0, 255]
        file.createVariable("name", str, "n")[:] = np.array(["a", "007"], dtype=object)
    with open_arrays(tmp_path / "a.nc") as arrays:
        assert (arrays["flow/grey"][:].tolist(), arrays["flow/grey"].dims) == ([0, 255], ("n",))
        assert arrays["name"][:].tolist() == ["a", "007"]


def test_the_real_netcdf_file_has_the_values_that_hdf5_holds(real_data):
    path = real_data / "formats/pydmd/mrcosts-real-data-example.nc"
    with h5py.File(path) as file:
        np.testing.assert_equal(read_all(path), {name: file[name][()] for name in file})
    with open_arrays(path) as arrays:
        units = units_of(arrays["time"])
    assert convert([29], units, "minutes since 2019-07-15 11:00") == pytest.approx([24])


@pytest.mark.parametrize(
    ("units", "wanted", "expected"),
    [
        ("days since 2000-01-01", "hours since 2000-01-01 00:00:00", [0, 48]),
        ("hours since 2000-03-01", "days since 2000-02-28", [2, 2 + 1 / 12]),
        ("days since 2000-03-01 (noleap)", "days since 2000-02-28 (365_day)", [1, 3]),
        ("ms", "Seconds", [0, 0.002]),
        ("1", "1", [0, 2]),
        (None, "s", [0, 2]),
    ],
)
def test_times_are_the_same_moments_in_other_units(units, wanted, expected):
    assert convert([0, 2], units, wanted) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ("days", "from a date"),
        ("steps", "not a unit"),
        ("days since 2000-1-1 (360_day)", "calendar"),
    ],
)
def test_times_that_cannot_agree_are_refused(units, message):
    with pytest.raises(ValueError, match=message):
        convert([0], units, "days since 2000-01-01")


def test_hdf5_fill_values_are_nan_only_if_declared(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("unwritten", (3,), "i4", fillvalue=-9999)[:2] = [0, 1]
        file["marked"] = np.array([0, 1, 1e20], "f4")
        file["marked"].attrs["_FillValue"] = 1e20
        file.create_dataset("ones", (3,), "f4", fillvalue=1)
        file["plain"] = [0, 1, -9999]
    expected = {"unwritten": [0, 1, NAN], "marked": [0, 1, NAN], "ones": 1, "plain": [0, 1, -9999]}
    np.testing.assert_equal(read_all(tmp_path / "a.h5"), expected)


def test_hdf5_links_lead_to_their_arrays(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["0/mesh/pos"] = [1, 2]
        file["1/mesh"] = file["0/mesh"]
        file["soft"], file["1/up"] = h5py.SoftLink("/0/mesh/pos"), h5py.SoftLink("/")
        file["broken"] = h5py.SoftLink("/nowhere")
    expected = {name: [1, 2] for name in ("0/mesh/pos", "1/mesh/pos", "soft")}
    np.testing.assert_equal(read_all(tmp_path / "a.h5"), expected)


def test_complex_arrays_stay_complex(tmp_path):
    u = counting(2, 3) * (1 + 2j)
    scipy.io.savemat(tmp_path / "5.mat", {"u": u})
    write_arrays(tmp_path / "a.h5", {"u": u})
    with h5py.File(tmp_path / "73.mat", "w") as file:
        file["u"] = np.rec.fromarrays([u.real.T, u.imag.T], names="real,imag")
    for name in ("5.mat", "a.h5", "73.mat"):
        np.testing.assert_equal(read_all(tmp_path / name), {"u": u})


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".pt"])
def test_names_are_written_and_read_as_text(tmp_path, suffix):
    write_arrays(tmp_path / f"a{suffix}", {"name": np.array(["007", "Größe"])})
    assert read_all(tmp_path / f"a{suffix}")["name"].tolist() == ["007", "Größe"]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("inside", [None, ".", "a.zarr"])
def test_zarr_stores_from_xarray(tmp_path, version, inside):
    values = np.array([[0, 1, NAN]])
    data = xarray.Dataset(dict.fromkeys(("filled", "packed"), (("run", "x"), values)))
    encoding = {
        "filled": {"_FillValue": -9999.0},
        "packed": {"dtype": "i2", "scale_factor": 0.5, "add_offset": 3, "_FillValue": -1},
    }
    path = tmp_path / "a.zarr"
    data.to_zarr(path, zarr_format=version, encoding=encoding, consolidated=False)
    if inside:
        shutil.make_archive(tmp_path / "a", "zip", path if inside == "." else tmp_path, inside)
        path = tmp_path / "a.zip"
    with open_arrays(path) as arrays:
        np.testing.assert_equal([arrays["filled"][:], arrays["packed"][:]], [values, values])
        assert (arrays["packed"].dims, arrays.has_gaps) == (("run", "x"), True)


def test_zeros_in_a_plain_zarr_store_are_values(tmp_path):
    zarr.open_group(tmp_path / "store", mode="w").create_array("flow/u", data=counting(2, 3))
    assert containers.is_zarr(tmp_path / "store")
    assert not containers.is_zarr(tmp_path)
    np.testing.assert_equal(read_all(tmp_path / "store"), {"flow/u": counting(2, 3)})


class Wing(Data):
    pass


@pytest.mark.parametrize("kind", [Data, Wing])
@pytest.mark.parametrize("save", [torch.save, InMemoryDataset.save])
def test_saved_graphs_are_samples(tmp_path, kind, save):
    graphs = [
        kind(pos=torch.rand(n, 2), edge_index=torch.randint(n, (2, 7)), name=f"g{n}", Re=10.0 * n)
        for n in (3, 4, 5)
    ]
    save(graphs, str(tmp_path / "a.pt"))
    with open_arrays(tmp_path / "a.pt") as arrays:
        for graph, sample in zip(graphs, arrays.parts(), strict=True):
            expected = {"pos": graph.pos.numpy(), "edge_index": graph.edge_index.numpy()}
            np.testing.assert_equal(dict(sample), expected | {"Re": [graph.Re]})
            assert sample.name == graph.name


def test_code_in_a_graph_is_never_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return shutil.copyfile, (str(tmp_path / "a.pt"), str(tmp_path / "ran"))

    torch.save([Data(pos=torch.ones(3, 2), x=Payload())], tmp_path / "a.pt")
    with open_arrays(tmp_path / "a.pt") as arrays:
        [graph] = arrays.parts()
    assert (graph["pos"].sum(), graph["x"].dtype) == (6, object)
    assert not (tmp_path / "ran").exists()
