defaults:
  - data: darcy     # without data=, the run's own data, which data.OPTION= adjusts
  - _self_

run: ???            # a folder that `lno train` wrote
output: null        # a JSON file for the errors
device: auto        # auto, cpu or cuda
task:               # for a run with task=sensors, another pattern than in training
  share: null
  strides: null
  sensors: null
  noise: null
  dropout: null
  faces: null
  seed: null
