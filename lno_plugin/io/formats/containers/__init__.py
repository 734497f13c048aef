"""Files that hold named arrays and know nothing of what they mean."""

from .hdf5 import open_hdf5, write_hdf5
from .matlab import open_mat
from .netcdf import open_netcdf
from .numpy_files import open_npy, open_npz, write_npz
from .torch_files import NOT_DATA, graph_as_arrays, open_pt, write_pt
from .zarr_stores import is_zarr, open_zarr

__all__ = [
    "NOT_DATA",
    "graph_as_arrays",
    "is_zarr",
    "open_hdf5",
    "open_mat",
    "open_netcdf",
    "open_npy",
    "open_npz",
    "open_pt",
    "open_zarr",
    "write_hdf5",
    "write_npz",
    "write_pt",
]
