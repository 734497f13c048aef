run: ???            # a folder that `lno train` or `lno invert` wrote
input: ???          # a file, folder or pattern, with the arrays named as in training;
                    # for task=sensors, a table of coordinates and readings, or a logger's
table: null         # the parameters of each input file, as in training
probes: null        # the positions of those that a logger's table names; by default the run's own
query: null         # a mesh, table or arrays to answer at; by default the input's own points
grid: null          # or a regular grid over the training domain, such as [512,512]
steps: null         # for a task in time: frames to predict; by default as in training
output: null        # for the fields: .vtu, .vtp, .vtk, .npz, .pt, .h5 or .csv
summary: null       # a .csv file with each case's parameters, quantities, intervals and novelty
rank: null          # numbers so many cases in it, by what simulating them would teach
picture: null       # a .png, .pdf or .svg file for a picture of the first answer
overwrite: false    # replace existing output
device: auto        # auto, cpu or cuda
