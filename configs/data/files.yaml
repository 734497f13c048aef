# Your own .npz, .pt or HDF5 arrays: samples first, channels last.
name: files
folder: null          # what the file names below are relative to
train: null
val: null             # held out of train if not given
test: null            # likewise
extra_tests: null     # further test sets: {NAME:FILE,...}

split: random         # how to hold out: random, last, or a JSON file of indices
split_seed: 0
val_size: 0.1         # a share if below 1, otherwise a count
test_size: 0.1

# The arrays for each role: a name or a list. null takes the standard name, if the file has it.
pos: null             # pos
inputs: null          # x; [] for geometry alone
targets: null         # y
query: null           # query: where the targets lie, if not at pos
query_features: null  # query_features
params: null          # params
weights: null         # weights
mask: null            # mask: false for padding
query_mask: null      # query_mask

sample_axis: null     # for arrays whose samples are not first: {NAME:AXIS,...}
grid_dim: null        # without positions: the number of axes of a grid on the unit box
endpoint: null        # true if that grid is i/(n-1); by default it is i/n
