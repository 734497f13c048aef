run: ???            # a folder that `lno train` wrote
input: ???          # .npz, .pt or HDF5, with the arrays named as in training; no targets needed
query: null         # a file with an array `query` or `pos`; by default the input's own points
output: ???         # .npz, .pt or HDF5
overwrite: false    # replace an existing output
device: auto        # auto, cpu or cuda
