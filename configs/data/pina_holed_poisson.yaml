# Poisson's equation on a square with a moving hole, from PINA. The geometry is the only input.
defaults:
  - files
  - _self_

folder: null  # where the files are
train: holed_poisson.pt
test_size: 25
pos: [x, y]
inputs: []
targets: [u]
sample_axis: {x: 1, y: 1, u: 1}
walls: [triang]
