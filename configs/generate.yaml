defaults:
  - data: darcy     # darcy, seepage, navier_stokes, burgers or elasticity
  - _self_

out: ???            # .npz, .pt or HDF5; for elasticity also a folder, which gets VTU files
