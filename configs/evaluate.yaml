defaults:
  - data: darcy     # without data=, the run's own data, which data.OPTION= adjusts
  - _self_

run: ???            # a folder that `lno train` or `lno invert` wrote
output: null        # a JSON file for the errors
fields: null        # a file as for `lno predict`, with each test sample's truth, prediction and error
picture: null       # a .png, .pdf or .svg file for a picture of the worst test sample
parity: null        # likewise, for each quantity's prediction against its true value
overwrite: false    # replace existing files
device: auto        # auto, cpu or cuda
task:               # for a run with task=sensors, another pattern than in training
  share: null
  strides: null
  sensors: null
  probes: null
  dead: null
  noise: null
  dropout: null
  faces: null
  seed: null
