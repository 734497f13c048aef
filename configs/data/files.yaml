# Your own files; `lno inspect` suggests these options, and docs/data.md explains them.
name: files
folder: null          # what the paths below are relative to
train: null           # a file, a folder, or a pattern such as 'cases/*/result.vtu'
val: null             # held out of train if not given
test: null            # likewise
extra_tests: null     # further test sets: {NAME:FILE,...}
table: null           # a table with a row for each sample's file; data.params= names its columns

split: random         # how to hold out: random, last, frames, or a JSON file of indices
split_seed: 0
val_size: 0.1         # a share if below 1, otherwise a count
test_size: 0.1
groups: null          # a table's column or an array; samples with the same label share a split and a fold

# The arrays for each role: a name or a list. null takes the standard name, if the data has it.
pos: null             # pos
axes: null            # in place of pos: an array for each axis of a grid
inputs: null          # x; [] for geometry alone
targets: null         # y
numbers: null         # the targets that are one number for each sample; by default found by their shape
query: null           # query: where the targets lie, if not at pos
query_features: null  # query_features
params: null          # params
weights: null         # weights, which a mesh's cells give; [] for none
mask: null            # mask: false for padding; [] if that array is something else
query_mask: null      # query_mask
times: null           # time
forcing: null         # inputs that vary in time; by default those that do in the first sample

cells: null           # true for a mesh's cell data; by default only if the targets are there alone
blocks: null          # a mesh's blocks or patches to learn on, by name or type; by default its interior
walls: null           # patches by name or type, or an array; by default those of the type wall, or
                      # else the boundary of the cells; [] for none
places: null          # {TARGET:wall,TARGET:volume} for those that exist only there; by default from
                      # the mesh's blocks
measured: null        # the blocks whose cells' sizes are read; quantities= sets it
gaps: null            # any: mask every NaN; by default only NaN that is the same in all samples
grid_dim: null        # without positions: the number of axes of a grid on the unit box
endpoint: null        # true if that grid is i/(n-1); by default it is i/n
# An axis is a number, a NetCDF dimension, or {ARRAY:AXIS,...}.
sample_axis: null     # by default the first; none if the data is a single sample
channel_axis: null    # by default the last, if there is one
time_axis: null       # of the targets, for a task in time; by default found by name or by the times
time_units: null      # such as hours since 2000-01-01; by default those of the first file

# What the physics is known to obey.
period: null          # a length or null for each axis in space, as in [1,null]
mirrors: null         # planes of symmetry to train on too: [[y,0]] for y = 0, [[x,y]] for x = y
vectors: null         # what a mirror turns: [U], or [[u,v]] for separate components
odd: null             # what changes its sign in any mirror, such as vorticity in 2-D
