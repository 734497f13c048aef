run: ???            # a folder that `lno train` wrote
input: ???          # a file, folder or pattern, with the arrays named as in training
table: null         # the parameters of each input file, as in training
query: null         # a mesh, table or arrays to answer at; by default the input's own points
steps: null         # for a task in time: frames to predict; by default as in training
output: ???         # .vtu, .vtp, .vtk, .npz, .pt, .h5 or .csv
overwrite: false    # replace existing output
device: auto        # auto, cpu or cuda
