defaults:
  - data: darcy     # without data=, the run's own data, which data.OPTION= adjusts
  - _self_

run: ???            # a folder that `lno train` wrote
output: null        # a JSON file for the errors
device: auto        # auto, cpu or cuda
