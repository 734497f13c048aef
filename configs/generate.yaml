defaults:
  - data: darcy     # darcy, seepage, navier_stokes, burgers, elasticity or potential_flow
  - _self_

out: ???            # .npz, .pt or HDF5; for the last two also a folder, which gets VTU files
